"""Names in what Ultralytics makes of a result."""

import csv
import json

from galleries import enroll
from scenes import RATE, config, scripted_model, step, together, walk, write_video

from ultralytics_reid_plus import Tracker

SCENE = together(walk(0, 60, 160, 2), walk(1, 420, 320, 2))


def test_names_reach_the_summary_the_json_and_the_data_frames():
    enroll("home.db", Ann=0)
    result = scripted_model(SCENE).track(write_video(SCENE), tracker=config(gallery="home.db"))[-1]
    for rows in (result.summary(), json.loads(result.to_json()), result.to_df().to_dicts()):
        assert [(row["name"], row["reid_name"]) for row in rows] == [("person", "Ann"), ("person", None)]
    assert [row["reid_name"] for row in csv.DictReader(result.to_csv().splitlines())] == ["Ann", ""]
    assert result[[1] * 101 + [0]].to_df(normalize=True)["reid_name"][-1] == "Ann"
    assert result[:0].to_json() == "[]"
    assert "Ann" in repr(result.reid)
    assert "embeddings" not in repr(result.reid)


def test_a_printed_result_has_no_vectors():
    ours = Tracker({"model": "colour", "frame_rate": RATE})
    result = [step(ours, figures) for figures in SCENE][-1]
    assert result.embeddings[0] is not None
    assert "ids=array([1, 2])" in str(result)
    assert len(str(result)) < 500
