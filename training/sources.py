"""The labelled footage that the networks are fitted on: paths without pixels, and clips with several detectors."""

from __future__ import annotations

import configparser
import hashlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from parallel import mapped

from ultralytics_reid_plus.appearance import camera_motion
from ultralytics_reid_plus.common.arrays import Floats
from ultralytics_reid_plus.core.solver import choose
from ultralytics_reid_plus.detection.detector import Detector
from ultralytics_reid_plus.evaluation.pairing import overlapping
from ultralytics_reid_plus.formats.video import Video

# A kind is left out as a whole: its folders of paths, and its clips.
KINDS = {
    "pedestrians": (
        *("street", "indoor", "ETH-Sunnyday", "MOT17-09", "MOT20-01"),
        *("PETS09-S2L1", "terrace-c0", "terrace-c1", "MOT17-13-gt16"),
    ),
    "vehicles": ("driving", "traffic", "cityflow-c016", "MVI_40852", "KITTI-cars"),
    "sport": ("sport", "SNMOT-060"),
    "dance": ("dance",),
    "animals": ("pens", "koi", "idtracker-8fish", "mice"),
    "bees": ("bees",),
    "swarms": ("swarms",),
}
KIND_OF = {name: kind for kind, names in KINDS.items() for name in names}
DETECTORS = (("yolo26n.pt", 512), ("yolo11n.pt", 320))  # and their input sizes
DETECTED_FRAMES = 150  # of a clip, for each of those
CLIP_FILES = ("seqinfo.ini", "video.mp4", "gt/gt.txt", "det/det.txt")
PERSON, CAR, BIRD = 0, 2, 14
VEHICLES = [2, 5, 7]
PEOPLE_OF_MOT = [1, 2, 7, 8, 12]  # its labels' classes, with those that it doesn't score
OWNING_IOU = 0.3

# The columns of a table of boxes. Labels have the first six.
FRAME, OWNER, LEFT, TOP, WIDTH, HEIGHT, SCORE, FIT, SECOND = range(9)
BOX = slice(LEFT, SCORE)
LABEL = slice(9, 13)
COLUMNS = 13


@dataclass(frozen=True)
class Source:
    """`boxes` are detections, each with the id of its object or -1, its IoU with that `LABEL`, and a `SECOND` flag."""

    name: str  # of its clip, or of its folder of paths
    rate: float
    size: tuple[int, int]
    cls: int
    labels: Floats
    boxes: Floats
    real: bool = False  # a detector made its boxes
    warps: Floats | None = None  # [frame - 1, 3, 3]: from the first frame to each

    @property
    def kind(self) -> str:
        return KIND_OF.get(self.name, self.name)

    @property
    def length(self) -> int:
        return int(self.labels[:, FRAME].max())


def owned(labels: Floats, detections: Floats) -> Floats:
    """Detections of `[frame, left, top, width, height, score]` as a table of boxes."""
    boxes = np.zeros((len(detections), COLUMNS))
    boxes[:, FRAME] = detections[:, 0]
    boxes[:, LEFT : SCORE + 1] = detections[:, 1:]
    boxes[:, OWNER] = -1
    pairs = overlapping(labels, boxes)
    close = pairs.where(pairs.iou >= OWNING_IOU)
    merit = close.iou + boxes[close.tracks, SCORE] / 2 - 1e-8 * close.tracks  # of two equal boxes, the first
    best = close.where(choose(close.labels, close.tracks, merit))
    boxes[best.tracks, OWNER] = labels[best.labels, OWNER]
    boxes[best.tracks, FIT] = best.iou
    boxes[best.tracks, LABEL] = labels[best.labels, BOX]
    boxes[close.tracks, SECOND] = boxes[close.tracks, OWNER] < 0
    return boxes[np.argsort(boxes[:, FRAME], kind="stable")]


def paths(data: Path) -> Iterator[Source]:
    for file in sorted(data.glob("paths/*/*.npz")):
        with np.load(file) as stored:
            labels = stored["truth"].astype(float)
            boxes = owned(labels, stored["detections"])
            size = tuple(stored["size"].tolist())
            yield Source(
                file.parent.name, float(stored["fps"]), size, int(stored["cls"]), labels, boxes, bool(stored["real"])
            )


def files(data: Path) -> list[Path]:
    """All that `load` reads."""
    clips = [folder / name for folder in sorted(data.glob("sequences/*")) for name in CLIP_FILES]
    return [*sorted(data.glob("paths/*/*.npz")), *clips, *(data / "models" / model for model, _ in DETECTORS)]


def checksum(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def load(data: Path, cache: Path) -> list[Source]:
    folders = sorted(data.glob("sequences/*"))
    found = list(paths(data))
    if not found or not folders:
        raise SystemExit(f"{data} must have the folders paths/, sequences/ and models/. docs/training.md lists them.")
    return found + [source for own in mapped(partial(clip, data, cache), folders) for source in own]


def clip(data: Path, cache: Path, folder: Path) -> list[Source]:
    """With its own detections, and where a detector knows its objects, with those of `DETECTORS`."""
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini")
    facts = info["Sequence"]
    cls = {"person": PERSON, "car": CAR}.get(facts.get("class", "person"), BIRD)
    labels = np.loadtxt(folder / "gt/gt.txt", delimiter=",")
    if folder.name.startswith("MOT"):
        labels = labels[np.isin(labels[:, 7], PEOPLE_OF_MOT)]
    labels = labels[:, :6]
    given = np.loadtxt(folder / "det/det.txt", delimiter=",")[:, :7]
    boxes = owned(labels, np.delete(given, 1, axis=1))
    size = int(facts["imWidth"]), int(facts["imHeight"])
    version = checksum(*(folder / name for name in CLIP_FILES), Path(camera_motion.__file__))[:12]
    warps = _cached(cache / f"{folder.name}.warps.{version}.npy", _warps, folder, boxes)
    own = [Source(folder.name, float(facts["frameRate"]), size, cls, labels, boxes, cls != BIRD, warps)]
    for model, side in DETECTORS if cls != BIRD else ():
        weights = data / "models" / model
        version = checksum(folder / "video.mp4", weights)[:12]
        found = _cached(cache / f"{folder.name}.{model}.{side}.{version}.npy", _detections, folder, weights, side, cls)
        own.append(_with_detections(own[0], found))
    return own


def _with_detections(source: Source, detections: Floats) -> Source:
    """A box where the clip has neither a label nor a box of its own may be in a region that its labels ignore."""
    labels = source.labels[source.labels[:, FRAME] <= DETECTED_FRAMES]
    boxes = owned(labels, detections)
    known = overlapping(np.concatenate([labels, source.boxes[:, :6]]), boxes).tracks
    return replace(source, labels=labels, boxes=boxes[np.unique(known)])


def _cached(file: Path, make: Callable[..., Floats], *arguments: object) -> Floats:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, make(*arguments))
    return np.load(file)


def _warps(folder: Path, boxes: Floats) -> Floats:
    camera = camera_motion.CameraMotion("sparseOptFlow")
    whole = np.eye(3)
    warps = []
    for number, image in enumerate(Video(folder / "video.mp4"), 1):
        own = boxes[boxes[:, FRAME] == number, BOX]
        warp = camera.measure(image, np.column_stack([own[:, :2], own[:, :2] + own[:, 2:]])).warp
        if warp is not None:
            whole = np.vstack([warp, [0, 0, 1]]) @ whole
        warps.append(whole)
    return np.array(warps)


def _detections(folder: Path, model: Path, side: int, cls: int) -> Floats:
    detector = Detector(model, side, "cpu", optimize=False)
    classes = VEHICLES if cls == CAR else [cls]
    rows = []
    for number, image in enumerate(itertools.islice(Video(folder / "video.mp4"), DETECTED_FRAMES), 1):
        found = detector.detect(image, classes)
        rows.append(np.column_stack([np.full(len(found), number), found.xyxy[:, :2], found.xywh[:, 2:], found.conf]))
    return np.concatenate(rows)
