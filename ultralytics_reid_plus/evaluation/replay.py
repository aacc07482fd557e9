"""Measures a clip's pixels once, so that the tracker can be run on it again in a moment, with other settings."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ultralytics.utils.ops import xyxy2xywh

from ..appearance.camera_motion import CameraMotion
from ..appearance.pool import Encoders, Request
from ..common import paths
from ..common.arrays import Floats, Pixels
from ..common.classes import Classes
from ..common.measurements import Embedded, Movement
from ..common.progress import progress
from ..common.settings import Settings
from ..core.geometry import corners
from ..core.motion.perceptron import Networks
from ..core.parameters import Parameters
from ..profiling.meter import OFF, Meter
from ..tracker.pipeline import Pipeline
from .sequences import LabelledSequence

_RECIPE = b"3"  # raise it when the boxes, the crops, the camera's motion or the file's layout change


class RecordedFrame(NamedTuple):
    number: int
    table: Floats  # [xywh, score, class]
    movement: Movement
    crops: Floats  # per box: [sharpness, grey, embedding]; zeros where there is none


@dataclass(frozen=True)
class Replay:
    rate: float
    shape: tuple[int, ...]
    names: Mapping[int, str]
    frames: list[RecordedFrame]

    def every(self, stride: int) -> Replay:
        """The clip as it would be with `vid_stride`."""
        frames = []
        for place in range(0, len(self.frames), stride):
            since_last = self.frames[max(place - stride + 1, 0) : place + 1]
            frames.append(self.frames[place]._replace(movement=combined([frame.movement for frame in since_last])))
        return replace(self, rate=self.rate / stride, frames=frames)

    def track(
        self,
        settings: Settings,
        params: Parameters | None = None,
        watch: Callable[[Pipeline, int], None] | None = None,
        networks: Networks | None = None,
    ) -> Floats:
        """Rows of `[frame, id, left, top, width, height, score]`, as the tracker shows them."""
        settings = settings.model_copy(update={"frame_rate": self.rate})
        camera, encoders = StoredCamera(None), _StoredEncoders(settings)
        pipeline = Pipeline(settings, params, encoders, camera, networks)
        blank = np.zeros(self.shape, np.uint8)
        pipeline.use_names(self.names)
        parts = [np.empty((0, 8), np.float32)]
        for frame in self.frames:
            camera.movement, encoders.crops = frame.movement, frame.crops
            parts.append(pipeline.step(frame.table, blank, None)[0].rows)
            if watch:
                watch(pipeline, frame.number)
        pipeline.close()
        numbers = np.repeat([frame.number for frame in self.frames], [len(part) for part in parts[1:]])
        rows = np.concatenate(parts)
        return np.column_stack([numbers, rows[:, 4], rows[:, :2], rows[:, 2:4] - rows[:, :2], rows[:, 5]])


def combined(movements: Sequence[Movement]) -> Movement:
    """The camera's motion over some consecutive frames."""
    warp = np.eye(3)
    for movement in movements:
        if movement.warp is not None:
            warp = np.vstack([movement.warp, [0, 0, 1]]) @ warp
    return Movement(None if (warp == np.eye(3)).all() else warp[:2], any(movement.cut for movement in movements))


class StoredCamera(CameraMotion):
    """Gives the `movement` that was last set, whatever the picture."""

    movement = Movement()

    def measure(self, image: Pixels | None, xyxy: Floats) -> Movement:
        return self.movement


class _StoredEncoders(Encoders):
    crops: Floats

    def encode(self, requests: Sequence[Request], meter: Meter) -> None:
        for request in requests:
            for column in request.wanted:
                if (crop := self.crops[request.index[column]])[2:].any():
                    request.embedded[column] = Embedded(crop[2:], float(crop[0]), bool(crop[1]))


def record(
    feed: Iterable[tuple[int, Pixels, Any]], rate: float, settings: Settings, names: Mapping[int, str], cls: int
) -> Replay:
    """Embed every box of a feed of one class, and measure the camera's motion."""
    encoders, camera, frames = _encoders(settings, names, cls), CameraMotion(settings.gmc_method), []
    space, shape = encoders.kind_of(cls)[0], tuple[int, ...]()
    width = encoders.signature(space).shape[1] if space.encoder else 0
    for number, image, boxes in feed:
        table = np.column_stack([xyxy2xywh(boxes.xyxy), boxes.conf, boxes.cls]).astype(np.float32)
        index, shape = np.arange(len(table)), image.shape
        request = Request(image, table[:, :4], index, dict.fromkeys(index.tolist() if width else (), space))
        encoders.encode([request], OFF)
        crops = np.zeros((len(table), 2 + width), np.float32)
        for column, crop in request.embedded.items():
            crops[column, :2], crops[column, 2:] = (crop.sharpness, crop.grey), crop.vector
        frames.append(RecordedFrame(number, table, camera.measure(image, corners(table)), crops))
    return Replay(rate, shape, names, frames)


def cached(
    sequence: LabelledSequence,
    feed: Iterable[tuple[int, Pixels, Any]],
    detector: str,
    settings: Settings,
    names: Mapping[int, str],
    cls: int,
) -> Replay:
    """`record`, done once for the same files, detector and encoder."""
    encoders = _encoders(settings, names, cls)
    space, own = encoders.kind_of(cls)[0], (path for path in sequence.folder.rglob("*") if path.parent.name != "gt")
    files = [
        (str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns)
        for p in [*sorted(own), Path(detector)]
        if p.is_file()
    ]
    key = hashlib.sha256(_RECIPE + repr((files, detector, cls, settings.gmc_method)).encode())
    key.update(encoders.signature(space).astype("<f2").tobytes() if space.encoder else b"")
    path = paths.cache_folder() / f"{key.hexdigest()[:32]}.replay.npz"
    if not path.is_file():
        save(record(progress(feed, sequence.name, sequence.length), sequence.rate, settings, names, cls), path)
    return load(path, sequence.rate, names)


def save(replay: Replay, path: Path) -> None:
    numbers, tables, movements, crops = zip(*replay.frames, strict=True)
    counts = [(number, len(table), move.cut) for number, table, move in zip(numbers, tables, movements, strict=True)]
    with paths.written_whole(path) as partial, partial.open("wb") as file:
        np.savez(
            file,
            shape=replay.shape,
            frames=counts,
            warps=[np.full((2, 3), np.nan) if move.warp is None else move.warp for move in movements],
            tables=np.concatenate(tables),
            crops=np.concatenate(crops),
        )


def load(path: Path, rate: float, names: Mapping[int, str]) -> Replay:
    with np.load(path) as file:
        shape, (numbers, counts, cuts), warps, tables, crops = (
            file[key].T if key == "frames" else file[key] for key in ("shape", "frames", "warps", "tables", "crops")
        )
    spans = itertools.pairwise([0, *np.cumsum(counts)])
    frames = [
        RecordedFrame(int(number), tables[a:b], Movement(None if np.isnan(warp).any() else warp, bool(cut)), crops[a:b])
        for number, cut, warp, (a, b) in zip(numbers, cuts, warps, spans, strict=True)
    ]
    return Replay(rate, tuple(shape.tolist()), names, frames)


def _encoders(settings: Settings, names: Mapping[int, str], cls: int) -> Encoders:
    encoders = Encoders(settings)
    encoders.use(Classes(names, settings.kinds))
    encoders.prepare([cls])
    return encoders
