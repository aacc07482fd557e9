import json
from pathlib import Path

import door
import pytest
import tracking

BASELINE = json.loads(Path(__file__).with_name("baseline.json").read_text())
DOOR = BASELINE.pop("door")
SLACK = 1.0  # another processor's rounding can tip one decision


@pytest.mark.parametrize(("condition", "clip"), [(key, clip) for key, clips in BASELINE.items() for clip in clips])
def test_a_real_clip_keeps_its_scores(condition, clip, data, osnet, request, monkeypatch):
    if clip == "koi":
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(request.getfixturevalue("dinov2")))
    model = "auto" if clip == "koi" else osnet
    (row,) = tracking.measure(data(f"sequences/{clip}"), [f"botsort_reidplus.yaml,model={model}"], condition)
    for figure, least in BASELINE[condition][clip].items():
        assert row[figure] >= least - SLACK, figure


def test_a_short_day_at_a_door_keeps_its_scores(data, osnet):
    (row,) = door.measure(data("photos/door"), [f"botsort_reidplus.yaml,model={osnet}"], people=120)
    assert row["returns"] >= DOOR["returns with their own id"] - 4  # one visit each
    assert 100 - row["strangers"] >= DOOR["strangers with a new id"] - SLACK
