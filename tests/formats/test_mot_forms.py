"""Label files whose boxes or scores are in another form than MOT's."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import refusal, reidplus
from labelled import footage, sequence
from runs import track
from scenes import walk

from ultralytics_reid_plus.evaluation.sequences import LabelledSequence, find_sequences
from ultralytics_reid_plus.formats.mot_forms import BoxForm, box_form, score_form
from ultralytics_reid_plus.recordings.tracking.detections import DetectionFile

SIZE = (480, 240)
FILE = Path("det.txt")
OURS = "botsort_reidplus.yaml,model=colour,hold=0"


def corners(boxes):
    return np.column_stack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def centres(boxes):
    return np.column_stack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]])


def fractions(boxes):
    return boxes / (SIZE * 2)


def rewrite(path, boxes=lambda same: same, score=None):
    table = np.loadtxt(path, delimiter=",")
    table[:, 2:6] = boxes(table[:, 2:6])
    if score is not None:
        table = np.column_stack([table[:, :6], np.full(len(table), score)])
    np.savetxt(path, table, "%.10g", ",")


def detected(count=300):
    """Boxes that are clipped to the picture."""
    random = np.random.default_rng(0)
    starts = random.uniform(-15, np.subtract(SIZE, 15), (count, 2))
    ends = (starts + random.uniform(30, 100, (count, 2))).clip(0, SIZE)
    return np.column_stack([starts.clip(0), ends - starts.clip(0)])


@pytest.mark.parametrize("in_fractions", [False, True])
@pytest.mark.parametrize("form", [np.copy, corners, centres])
def test_each_form_gives_the_same_boxes_and_is_said(form, in_fractions, said):
    boxes = detected(9000)
    given = fractions(form(boxes)) if in_fractions else form(boxes)
    np.savetxt(FILE, np.column_stack([np.ones((len(boxes), 2)), given]), "%.8g", ",")
    labels = DetectionFile(FILE, 0, Path(), SIZE)
    assert np.abs(labels.table(1)[:, :4] - centres(boxes)).max() < 0.01
    labels.close()
    assert len(said) == (in_fractions or form is not np.copy)


@pytest.mark.parametrize(
    "boxes",
    [
        [[10 + n, 20, 300, 200] for n in range(100)],
        [[10 + n / 5, 20 + n / 5, 50 + n / 5, 100 + n / 5] for n in range(100)],
        [[100 - n, 60 - n / 2, 120 + 2 * n, 100 + 2 * n] for n in range(100)],
        [[100, 50, 200, 220]] * 50,
        [[460, 70, 40, 100]] * 50,
        [[0, 0, 480, 240]],
    ],
    ids=["close-up", "growing", "approaching", "cut off below", "half outside", "whole picture"],
)
def test_sizes_that_could_be_corners_or_go_with_centres_are_left_alone(boxes, said):
    assert box_form(FILE, np.array(boxes, float), SIZE) == BoxForm((1, 1))
    assert not said


def test_boxes_of_a_larger_picture_are_refused():
    with pytest.raises(ValueError, match=r"det\.txt.*outside the picture of 480x240"):
        box_form(FILE, 3 * detected(), SIZE)


@pytest.mark.parametrize(
    ("given", "read", "message"),
    [
        ([-1, -1], [1, 1], "has none"),
        ([0, 0], [1, 1], "has none"),
        ([-1, 0.3], [1, 0.3], "no score but -1"),
        ([12, 90], [0.12, 0.9], "percentages"),
        ([-0.5, 0.4, 3.1], [0, 0.4, 1], "raw scores"),
        ([0.4, 3.1], [0.4, 1], "raw scores"),
        ([0.01, 0.05], [0.01, 0.05], "to start a track"),
    ],
)
def test_scores_in_other_forms(given, read, message, said):
    scores = np.array(given, float)
    assert score_form(FILE, scores).convert(scores).tolist() == pytest.approx(read)
    assert message in said[0]


def test_scores_that_are_all_negative_are_refused():
    with pytest.raises(ValueError, match="no box would count"):
        score_form(FILE, np.array([-3.0, -0.1]))


def test_a_run_counts_with_corners_in_fractions_and_no_scores():
    script = walk(0, 60, 200, 2)
    rewrite(footage("door", script)[1], lambda boxes: fractions(corners(boxes)), score=-1)
    assert track(door=script).count == 1
    assert np.loadtxt("out/door.txt", delimiter=",")[0, 2:6] == pytest.approx([40, 70, 40, 100], abs=0.1)


def test_a_sequence_is_scored_alike_in_any_form_and_confidences_in_its_truth_ignore_nothing():
    sequence("clip")
    rewrite("clip/gt/gt.txt", fractions, score=0.9)
    rewrite("clip/det/det.txt", corners, score=90)
    (row,) = json.loads(reidplus("eval", "mot", "clip", "--tracker", OURS, "--json"))
    assert row["IDF1"] == 100
    rewrite("clip/gt/gt.txt", score=0)
    assert not LabelledSequence(Path("clip")).truth[:, 6].any()
    assert "says to ignore it" in refusal("eval", "mot", "clip", "--tracker", OURS)


def test_real_label_files_are_read_as_they_are(data, said):
    for clip in find_sequences(Path(data("cameras")), None):
        plain = np.loadtxt(clip.folder / "det/det.txt", delimiter=",")
        assert (clip.detections()[:, :7] == plain[:, :7]).all()
    assert not said
