"""Tiny scripted scenes: figures in coloured clothes on a textured background."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
import yaml
from ultralytics import YOLO
from ultralytics.engine.results import Boxes

from ultralytics_reid_plus import BOTSORTReIDPlus

WIDTH, HEIGHT, RATE = 480, 240, 10
PERSON, CAR, TRUCK, CAT, DOG, COUCH = 0, 2, 7, 15, 16, 57
TINY = str(Path(__file__).with_name("tiny.yaml"))
COLOURS = [(30, 30, 220), (30, 190, 30), (220, 60, 30), (20, 220, 230), (200, 40, 200), (20, 20, 20), (235, 235, 235)]


@dataclass(frozen=True)
class Figure:
    who: int
    x: float
    y: float = 120
    cls: int = PERSON
    score: float = 0.9
    width: int = 40
    height: int = 100

    @property
    def row(self):
        w, h = self.width / 2, self.height / 2
        return [self.x - w, self.y - h, self.x + w, self.y + h, self.score, self.cls]


@cache
def background(seed=0, width=WIDTH, height=HEIGHT):
    tiles = np.random.default_rng(seed).integers(70, 170, (height // 20, width // 20, 1), dtype=np.uint8).repeat(3, 2)
    return cv2.resize(tiles, (width, height), interpolation=cv2.INTER_NEAREST)


@cache
def clothes(who, width=40, height=100):
    """Three bands of colour, of which any two of the first 49 figures share at most one."""
    a, b = who % 7, who // 7 % 7
    bands = np.array([COLOURS[a], COLOURS[(a + b + 1) % 7], COLOURS[(a + 2 * b + 3) % 7]], np.int16)
    weave = np.random.default_rng(who).integers(-15, 15, (height, width, 1))
    return np.clip(bands[np.arange(height) * 3 // height][:, None] + weave, 0, 255).astype(np.uint8)


def draw(figures, ground=None):
    image = (background() if ground is None else ground).copy()
    for figure in figures:
        left, top = round(figure.row[0]), round(figure.row[1])
        area = image[max(top, 0) : max(top + figure.height, 0), max(left, 0) : max(left + figure.width, 0)]
        picture = clothes(figure.who, figure.width, figure.height)[max(-top, 0) :, max(-left, 0) :]
        area[:] = picture[: area.shape[0], : area.shape[1]]
    return image


def boxes(figures):
    return Boxes(np.array([f.row for f in figures], np.float32).reshape(-1, 6), (HEIGHT, WIDTH))


def walk(who, start, end, seconds, **more):
    """Frames of one figure going from one x to another."""
    return [[Figure(who, x, **more)] for x in np.linspace(start, end, round(seconds * RATE))]


def empty(seconds):
    return [[] for _ in range(round(seconds * RATE))]


def together(*scripts):
    return [[f for script in scripts if n < len(script) for f in script[n]] for n in range(max(map(len, scripts)))]


def tracker(**settings):
    return BOTSORTReIDPlus({"model": "colour", "frame_rate": RATE} | settings)


def in_order(ids):
    return [id for n, id in enumerate(ids) if n == 0 or id != ids[n - 1]]


def step(using, figures, timestamp=None):
    """One frame through `Tracker.step`."""
    table = boxes(figures).data
    return using.step(table[:, :4], table[:, 4], table[:, 5], image=draw(figures), timestamp=timestamp)


def play(script, using=None, paint=draw):
    """The ids that each figure was shown with, in order, through `update`."""
    using, ids = using or tracker(), defaultdict(list)
    for figures in script:
        for row in using.update(boxes(figures), paint(figures)):
            ids[figures[int(row[-1])].who].append(int(row[4]))
    return {who: in_order(shown) for who, shown in ids.items()}


def config(name="ours.yaml", **settings):
    Path(name).write_text(yaml.safe_dump({"tracker_type": "botsort_reidplus", "model": "colour"} | settings))
    return str(Path(name).absolute())


def write_video(script, name="clip.avi", paint=draw, rate=RATE):
    frames = [paint(figures) for figures in script]
    writer = cv2.VideoWriter(str(name), cv2.VideoWriter_fourcc(*"MJPG"), rate, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return str(name)


def scripted_model(script, architecture=TINY):
    """A real, untrained Ultralytics model whose detections are replaced by the script's, a frame after another."""
    from ultralytics.utils import ROOT, YAML

    model, frames = YOLO(architecture), iter(script)
    model.overrides.update(imgsz=32, verbose=False)
    model.model.names = YAML.load(ROOT / "cfg/datasets/coco.yaml")["names"]

    model.model.kpt_shape = [17, 3]

    def detect(predictor):
        for result in predictor.results:
            rows = [f.row if isinstance(f, Figure) else f for f in next(frames, [])]
            if model.task == "obb":
                result.update(obb=torch.tensor(rows, dtype=torch.float32).reshape(-1, 7))
                continue
            result.boxes = Boxes(torch.tensor(rows, dtype=torch.float32).reshape(-1, 6), result.orig_shape)
            left = result.boxes.xyxy[:, 0, None, None]  # so that a mask or pose tells which box it came with
            if model.task == "segment":
                result.update(masks=left * torch.ones(len(rows), 8, 8))
            if model.task == "pose":
                result.update(keypoints=left * torch.ones(len(rows), 17, 3))

    model.add_callback("on_predict_postprocess_end", detect)
    return model


def figure_finder():
    """The same, whose detections are the patches of colour in each picture. The ground is grey."""

    def find(predictor):
        for result in predictor.results:
            coloured = (np.ptp(result.orig_img, axis=2) > 60).astype(np.uint8)
            patches = cv2.connectedComponentsWithStats(cv2.morphologyEx(coloured, cv2.MORPH_CLOSE, np.ones((9, 9))))[2]
            rows = [[x, y, x + w, y + h, 0.9, PERSON] for x, y, w, h, area in patches[1:].tolist() if area > 500]
            result.boxes = Boxes(torch.tensor(rows, dtype=torch.float32).reshape(-1, 6), result.orig_shape)

    model = scripted_model([])
    model.add_callback("on_predict_postprocess_end", find)
    return model


def ids_of(results, script):
    """The ids that each figure was shown with, in order, in the results of `model.track`."""
    ids = defaultdict(list)
    for result, figures in zip(results, script, strict=True):
        if result.boxes.is_track:
            for x, id in zip(result.boxes.xywhn[:, 0].tolist(), result.boxes.id.int().tolist(), strict=True):
                ids[min(figures, key=lambda f, x=x: abs(f.x - x * WIDTH)).who].append(id)
    return {who: in_order(shown) for who, shown in ids.items()}


def track(script, paint=draw, **settings):
    """`play`, through real `model.track` in a per-frame loop."""
    model, file = scripted_model(script), config(**{"frame_rate": RATE} | settings)
    return ids_of([model.track(paint(figures), tracker=file, persist=True)[0] for figures in script], script)


RETURN = walk(0, 60, 300, 2) + empty(5) + together(walk(0, 400, 300, 2), walk(1, 60, 160, 2))
