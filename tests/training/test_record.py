"""The shipped networks are the recorded ones, and get the features that were recorded with them."""

import hashlib

import numpy as np
import pytest
import record
import sources

from ultralytics_reid_plus.core.motion import features, perceptron

RECORD = record.read(perceptron.FILE)


def test_the_shipped_networks_are_the_recorded_ones():
    assert sources.checksum(perceptron.FILE) == RECORD["sha256"], "Only training/fit.py may write the networks."


def test_the_features_are_the_recorded_ones():
    assert not record.changed_features(RECORD["features"]), "Run training/fit.py, since these have changed."


def test_a_fit_records_its_seed_and_the_checksums_of_its_data(tmp_path):
    names = ["paths/bees/hive.npz", "models/yolo26n.pt", "models/yolo11n.pt"]
    names += [f"sequences/koi/{name}" for name in sources.CLIP_FILES]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    networks = tmp_path / "fitted.npz"
    perceptron.shipped().save(networks)
    record.write(networks, 7, tmp_path)
    written = record.read(networks)
    assert written["seed"] == 7
    assert written["sha256"] == hashlib.sha256(networks.read_bytes()).hexdigest()
    assert written["inputs"] == {name: hashlib.sha256(name.encode()).hexdigest() for name in names}
    assert not record.changed_features(written["features"])


def test_every_feature_varies_in_the_fingerprints_scene():
    assert min(RECORD["features"]["pair"]["deviation"] + RECORD["features"]["box"]["deviation"]) > 0


@pytest.mark.parametrize(("factor", "noticed"), [(1.05, True), (1 + 1e-6, False)])
def test_a_change_of_features_is_noticed_and_rounding_is_not(factor, noticed, monkeypatch):
    of_tracks = features.of_tracks
    monkeypatch.setattr(features, "of_tracks", lambda *arguments: of_tracks(*arguments) * np.float32(factor))
    assert bool(record.changed_features(RECORD["features"])) == noticed
