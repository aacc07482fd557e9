import json
from pathlib import Path

import door
import final
import names
import pytest
import tracking

BASELINE = json.loads(Path(__file__).with_name("baseline.json").read_text())
DOOR = BASELINE.pop("door")
NAMES = BASELINE.pop("names")
FINAL = BASELINE.pop("final")
SLACK = 1.0  # another processor's rounding can tip one decision


@pytest.mark.parametrize(("condition", "clip"), [(key, clip) for key, clips in BASELINE.items() for clip in clips])
def test_a_real_clip_keeps_its_scores(condition, clip, data, osnet, request, monkeypatch):
    animals = clip in final.CLOSED
    if animals:
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(request.getfixturevalue("dinov2")))
    model = "auto" if animals else osnet
    (row,) = tracking.measure(data(f"sequences/{clip}"), [f"botsort_reidplus.yaml,model={model}"], condition)
    for figure, least in BASELINE[condition][clip].items():
        assert row[figure] >= least - SLACK, figure


def test_a_short_day_at_a_door_keeps_its_scores(data, osnet):
    (row,) = door.measure(data("photos/door"), [f"botsort_reidplus.yaml,model={osnet}"], people=120)
    assert row["returns"] >= DOOR["returns with their own id"] - 4  # one visit each
    assert 100 - row["strangers"] >= DOOR["strangers with a new id"] - SLACK


def test_households_keep_their_names(data, osnet):
    row = names.measure(data("photos/market1501"), osnet, households=8)
    assert row["named right"] >= NAMES["named right"] - 4.2  # one visit each
    assert 100 - row["strangers named"] >= NAMES["strangers with no name"] - 2.1
    assert row["identified right"] >= NAMES["identified right"] - 4.2
    assert row["strangers identified"] <= 15


@pytest.mark.parametrize("clip", FINAL)
def test_a_real_clip_keeps_its_final_scores(clip, data):
    figures = final.measure(data(""), clip)
    for run, least in FINAL[clip].items():
        assert figures[run]["IDF1"] >= least - SLACK, run
