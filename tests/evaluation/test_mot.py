import json
from pathlib import Path

import numpy as np
import pytest
from commands import refusal, reidplus
from labelled import sequence
from scenes import TINY

from ultralytics_reid_plus.formats.mot import read_labels

OURS = "botsort_reidplus.yaml,model=colour,hold=0"
CLEAN = "1,1,10.5,20,30,40,1,1\n2,1,11.5,20,30,40,0,1\n"


def test_scores_of_a_scene_whose_answer_is_known():
    sequence("all/video"), sequence("all/images", images=True)
    rows = json.loads(
        reidplus("eval", "mot", "all", "--tracker", OURS, "--tracker", f"{OURS},with_reid=false", "--json")
    )
    assert [row["sequence"] for row in rows] == ["images", "images", "video", "video", "MEAN", "MEAN"]
    assert [(round(row["IDF1"], 1), round(row["MOTA"], 1), row["IDSW"]) for row in rows] == [
        (100, 100, 0),
        (66.7, 98.3, 1),
    ] * 3
    tracks = np.loadtxt("runs/reidplus/mot/1_botsort_reidplus/video.txt", delimiter=",")
    assert tracks.shape == (60, 10)
    assert tracks[0, :6].tolist() == pytest.approx([1, 1, 40, 70, 40, 100])


def test_a_table_with_a_stock_tracker_and_a_detector_that_finds_nothing():
    table = reidplus("eval", "mot", sequence("one"), "--tracker", "bytetrack.yaml").splitlines()
    assert table[0].split() == ["tracker", "sequence", "HOTA", "IDF1", "MOTA", "AssPr", "IDSW", "ms"]
    assert 20 < float(table[2].split()[2]) < 90
    Path("one/det/det.txt").unlink()
    assert "Give a detector with --model" in refusal("eval", "mot", "one", "--tracker", OURS)
    Path("one/seqinfo.ini").write_text("[Sequence]\nseqLength=2\n")
    Path("one/gt/gt.txt").write_text(CLEAN)
    output = reidplus("eval", "mot", "one", "--tracker", OURS, "--model", TINY, "--class", "0", "--json")
    assert json.loads(output)[0]["HOTA"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My labels\n\nframe,id,bb_left,bb_top,bb_width,bb_height,conf,class\n" + CLEAN,
        "# made today\n" + CLEAN.replace("\n", ",\n\n,,,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("10.5", '"1.05e1"').strip(),
    ],
)
def test_labels_as_people_save_them(text):
    Path("gt.txt").write_bytes(text.encode())
    assert read_labels(Path("gt.txt"), 2, True).tolist() == [
        [1, 1, 10.5, 20, 30, 40, 1, 1],
        [2, 1, 11.5, 20, 30, 40, 0, 1],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("11.5", "abc").encode(), "line 2: value 3 is 'abc'"),
        (CLEAN.replace("11.5", "nan").encode(), "line 2: value 3"),
        (CLEAN.replace("11.5", "11,5").encode(), "line 2: 9 values"),
        (("x" + CLEAN).encode(), "line 1"),
        (CLEAN.replace("2,1,", "0,1,").encode(), "line 2: the frame is 0"),
        (CLEAN.replace("2,1,", "1,1,").encode(), "line 2: the id is 1"),
        (("id,frame,x,y,w,h,conf,class\n" + CLEAN).encode(), "line 1: column 1 is 'id'"),
        (("frame,id,x1,y1,x2,y2,conf,class\n" + CLEAN).encode(), "line 1: column 5 is 'x2'"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (b"", "has no boxes"),
    ],
)
def test_labels_that_cannot_be_trusted_name_file_and_line(content, message):
    Path("gt.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"gt.txt.*{message}"):
        read_labels(Path("gt.txt"), 2, True)


def test_refusals():
    assert "has no gt/gt.txt" in refusal("eval", "mot", "nowhere")
    assert "detector's features" in refusal("eval", "mot", sequence("one"), "--tracker", "botsort.yaml,with_reid=true")


def test_stock_botsorts_score_on_real_footage(data):
    folder = data("sequences/ETH-Sunnyday")
    (row,) = json.loads(reidplus("eval", "mot", folder, "--tracker", "botsort.yaml", "--json"))
    assert (row["HOTA"], row["IDF1"]) == pytest.approx((61.6, 77.1), abs=0.1)
