"""What a file of motion networks was fitted from, kept beside it: the seed, the data, and the features' fingerprint."""

from __future__ import annotations

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import sources
import teacher
from episodes import Episode
from sources import CAR, OWNER, PERSON

from ultralytics_reid_plus.common.settings import read_settings

FRAMES, RATE, SIZE = 120, 10, (640, 360)  # of the scene
TOLERANCE = 0.002  # of a fingerprint's figures. Another processor's rounding moves them by far less
OBJECTS = (  # each one's first left, top, width and height, its pixels a frame along x and y, and when it is unseen
    ((20, 100, 40, 100), (4.5, 0.2), range(0)),
    ((560, 110, 42, 104), (-4, 0), range(58, 66)),
    ((590, 130, 30, 70), (-4, 0.3), range(90, FRAMES)),
    ((300, 260, 120, 60), (0, 0), range(30, 75)),
    ((-200, 10, 24, 22), (13, 0.5), range(0)),
    ((100, 200, 50, 130), (0.5, 0.8), range(40)),
)


def write(networks: Path, seed: int, data: Path) -> None:
    record = {
        "sha256": sources.checksum(networks),
        "seed": seed,
        "versions": {name: version(name) for name in ("numpy", "torch", "ultralytics")},
        "inputs": {file.relative_to(data).as_posix(): sources.checksum(file) for file in sources.files(data)},
        "features": fingerprint(),
    }
    networks.with_suffix(".json").write_text(json.dumps(record, indent=1) + "\n")


def read(networks: Path) -> dict:
    return json.loads(networks.with_suffix(".json").read_text())


def fingerprint() -> dict[str, dict[str, list[float]]]:
    """The mean and deviation of each network's inputs on a fixed scene, which is tracked without any network."""
    lessons = teacher.lessons(_scene(), None, read_settings({}), np.random.default_rng(0))
    found = {}
    for name, frames in {"pair": lessons.pairs, "box": lessons.boxes, "gone": lessons.gone}.items():
        inputs = np.concatenate([frame.inputs for frame in frames]).astype(float)  # [case, feature]
        found[name] = {"mean": inputs.mean(axis=0).round(4).tolist(), "deviation": inputs.std(axis=0).round(4).tolist()}
    return found


def changed_features(recorded: dict[str, dict[str, list[float]]]) -> list[str]:
    """Those that no longer have the `recorded` fingerprint, each as its network and column."""
    changed = []
    for name, figures in fingerprint().items():
        now, then = (np.array([own["mean"], own["deviation"]]) for own in (figures, recorded[name]))
        if now.shape != then.shape:
            changed.append(f"the number of {name}'s features")
        else:
            changed += [f"{name} {column}" for column in np.flatnonzero(np.abs(now - then).max(axis=0) > TOLERANCE)]
    return changed


def _scene() -> Episode:
    """Objects cross, hide, come and go before a swaying camera, with misses, second boxes and mistaken classes."""
    random = np.random.RandomState(0)  # whose numbers are the same in every NumPy
    shifts = 12 * np.sin(np.arange(FRAMES)[:, None] * [0.2, 0.13])  # [frame, xy]
    labels, detections = [], []
    for frame in range(FRAMES):
        for id, (first, speed, unseen) in enumerate(OBJECTS):
            box = np.concatenate([first[:2] + frame * np.array(speed) + shifts[frame], first[2:]])
            if frame in unseen or not 0 < box[0] + box[2] / 2 < SIZE[0]:
                continue
            labels.append([frame, id, *box])
            count = random.choice([0, 1, 2], p=[0.08, 0.84, 0.08])
            for noise, best_score in ((0.03, 0.95), (0.15, 0.5))[:count]:
                found = box + noise * np.tile(box[2:], 2) * random.normal(size=4)
                detections.append([frame, *found, best_score * random.uniform(0.4, 1)])
    boxes = sources.owned(np.array(labels), np.array(detections))
    classes = np.where(boxes[:, OWNER] == 3, CAR, PERSON)
    classes[::17] = 15  # a cat
    classes[::23] = 7  # a truck
    warps = np.tile(np.eye(3), (FRAMES, 1, 1))
    warps[:, :2, 2] = shifts
    seconds = np.arange(FRAMES) / RATE + 0.4 * (np.arange(FRAMES) > 80)  # with one gap in the footage
    return Episode("fixed", SIZE, seconds, boxes, classes, warps)
