import json
from pathlib import Path

import pytest
import tracking

BASELINE = json.loads(Path(__file__).with_name("baseline.json").read_text())
SLACK = 1.0  # another processor's rounding can tip one decision


@pytest.mark.parametrize(("condition", "clip"), [(key, clip) for key, clips in BASELINE.items() for clip in clips])
def test_a_real_clip_keeps_its_scores(condition, clip, data, osnet):
    (row,) = tracking.measure(data(f"sequences/{clip}"), [f"botsort_reidplus.yaml,model={osnet}"], condition)
    for figure, least in BASELINE[condition][clip].items():
        assert row[figure] >= least - SLACK, figure
