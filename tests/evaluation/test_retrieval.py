import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from commands import refusal, reidplus
from PIL import Image
from scenes import clothes

from ultralytics_reid_plus.evaluation.crop_sets import Crop
from ultralytics_reid_plus.evaluation.retrieval import retrieve


def save(path, who, size=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(path, clothes(who, 40 + size, 100 + size))


def scores(folder):
    (row,) = json.loads(reidplus("eval", "reid", folder, "--model", "colour", "--json"))
    return row


def test_against_roboflows_metrics():
    from reid.eval.metrics import _compute_reid_metrics

    random = np.random.default_rng(0)
    labels = random.integers(0, [12, 3], (400, 2))
    vectors = random.normal(size=(12, 16))[labels[:, 0]] + 1.5 * random.normal(size=(400, 16))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    crops = [Crop(Path(), *label) for label in labels]
    ours = retrieve(vectors[:150], crops[:150], vectors[150:], crops[150:])
    (asked, asked_on), (known, known_on) = labels[:150].T, labels[150:].T
    theirs = _compute_reid_metrics(1 - vectors[:150] @ vectors[150:].T, asked, known, asked_on, known_on)
    assert 100 * np.mean(ours.precisions) == pytest.approx(theirs.mean_average_precision, abs=0.01)
    assert 100 * np.mean(np.array(ours.first_ranks) <= 5) == pytest.approx(theirs.rank5, abs=0.01)


def test_a_folder_per_identity():
    for who in range(4):
        for size in range(3):
            save(f"set/name {who}/{size}.png", who, size)
    row = scores("set")
    assert (row["mAP"], row["rank-1"]) == (100, 100)
    assert 0 < row["threshold"] < 0.1  # these figures share no colour
    assert Image.open("runs/reidplus/similarity.png").format == "PNG"


def test_market_leaves_out_junk_and_the_querys_own_camera():
    save("set/query/0001_c1s1_000001_00.jpg", 0)
    for name, who in {"0001_c1s1_2": 0, "-1_c2s1_3": 0, "0000_c2s1_4": 0, "0001_c2s1_5": 7}.items():
        save(f"set/bounding_box_test/{name}_00.jpg", who)
    row = scores("set")
    assert (row["mAP"], row["rank-1"], row["rank-5"]) == (50, 0, 100)


def test_msmt():
    for listing, camera in (("query", 1), ("gallery", 2)):
        names = [f"000{who}/000{who}_000_0{camera}_0303morning_0015_0.jpg" for who in range(3)]
        for who, name in enumerate(names):
            save(f"set/test/{name}", who)
        Path(f"set/list_{listing}.txt").write_text("".join(f"{name} {who}\r\n" for who, name in enumerate(names)))
    assert scores("set")["mAP"] == 100


def test_refusals():
    save("set/a/1.png", 0), save("set/b/1.png", 1)
    assert "at least two" in refusal("eval", "reid", "set")
    Path("set/b/2.png").write_text("junk")
    assert "2.png can't be read" in refusal("eval", "reid", "set", "--model", "colour")
