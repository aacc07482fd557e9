import json

import baseline
import door
import final
import names
import pytest
from footage import KINDS

BASELINE = json.loads(baseline.FILE.read_text())
MEANS = BASELINE["means"]
DOOR = BASELINE["door"]
NAMES = BASELINE["names"]
FINAL = BASELINE["final"]
SLACK = 1.0  # another processor's rounding can tip one decision


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_of_footage_keeps_its_means(kind, data, intel, request, monkeypatch):
    if kind == "animals":
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(request.getfixturevalue("dinov2")))
    fallen = [
        f"{condition} {figure}: {mean} for {MEANS[kind][condition][figure]}"
        for condition, means in baseline.measure(data(""), kind).items()
        for figure, mean in means.items()
        if round(MEANS[kind][condition][figure] - mean, 1) > SLACK
    ]
    assert not fallen


def test_a_short_day_at_a_door_keeps_its_scores(data, intel):
    (row,) = door.measure(data("photos/door"), ["botsort_reidplus.yaml"], people=120)
    assert row["returns"] >= DOOR["returns with their own id"] - 4  # one visit each
    assert 100 - row["strangers"] >= DOOR["strangers with a new id"] - SLACK


def test_lookalikes_do_not_run_together_with_an_encoder_that_has_many(data, osnet):
    """Each wrong match takes a pair of lookalikes out of the cohort, which makes the next likelier."""
    (row,) = door.measure(data("photos/door"), [f"botsort_reidplus.yaml,model={osnet}"], people=60)
    assert row["strangers"] <= 2 * 4  # the default rate, and as much again for so few


def test_households_keep_their_names(data, intel):
    row = names.measure(data("photos/market1501"), "auto", households=8)
    assert row["named right"] >= NAMES["named right"] - 4.2  # one visit each
    assert 100 - row["strangers named"] >= NAMES["strangers with no name"] - 2.1
    assert row["identified right"] >= NAMES["identified right"] - 4.2
    assert row["strangers identified"] <= 15


@pytest.mark.parametrize("clip", FINAL)
def test_a_real_clip_keeps_its_final_scores(clip, data):
    figures = final.measure(data(""), clip)
    for run, least in FINAL[clip].items():
        assert figures[run]["IDF1"] >= least - SLACK, run
