"""The public tracker."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from ..common import limits
from ..common.arrays import Floats, Pixels
from ..common.settings import read_settings
from ..core.clock import Timestamp, in_seconds
from ..core.merges import Merges
from ..core.motion.detections import table_of
from ..core.result import Result, spread_rows
from ..core.visits import Event
from .pipeline import Given, Pipeline, step_together
from .report import TrackResult, fields_of

ENDED_STREAMS = 100  # the latest that were closed, whose ids can still be resolved


class Tracker:
    """Tracks the detections of any detector.

    Args:
        settings: Any keys of `botsort_reidplus.yaml`, as a mapping or the path of a YAML file.
        class_names: The detector's names, in the order of its class numbers or by number. The default is COCO's.
    """

    def __init__(
        self,
        settings: Mapping[str, Any] | str | os.PathLike[str] | None = None,
        class_names: Sequence[str] | Mapping[int, str] | None = None,
    ) -> None:
        names = class_names if class_names is None or isinstance(class_names, Mapping) else dict(enumerate(class_names))
        if isinstance(class_names, str) or not all(isinstance(name, str) for name in (names or {}).values()):
            raise TypeError(f"'class_names' is {class_names!r:.60}, but must be a list of names, such as ['worker'].")
        self._pipeline = Pipeline(read_settings(settings))
        self._names = self._pipeline.use_names(names).names
        self._streams: dict[str, Pipeline] = {}
        self._ended: dict[str, Merges] = {}  # by the name of a stream that was closed, the oldest first
        self._stepped = False  # whether `step` was called later than `step_many`

    def __enter__(self) -> Tracker:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def step(
        self,
        xyxy: ArrayLike,
        scores: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        image: Pixels | None = None,
        timestamp: Timestamp = None,
    ) -> TrackResult:
        """Track one frame. `classes` are numbers, by default 0. Without the BGR `image`, motion alone decides."""
        frame = _read(xyxy, scores, classes, image, timestamp)
        result, events = self._pipeline.step(*frame.given)
        self._stepped = True
        return _answer(frame, result, events, self._pipeline.merges)

    def step_many(self, frames: Mapping[str, Sequence[Any]]) -> dict[str, TrackResult]:
        """Track a frame of each of some streams, in one pass that costs each far less than `step`.

        Each value is `step`'s arguments, in their order. A stream begins when it is first named, and may skip calls.
        Its name is that of its camera. It gets the ids that it would get alone, unless there is a gallery.
        """
        if not isinstance(frames, Mapping):
            raise TypeError(f"'frames' is a {type(frames).__name__}, but must be a mapping from the streams' names.")
        read = {name: _read_stream(name, arguments) for name, arguments in frames.items()}
        if not read:
            return {}
        self._pipeline.use_names(None)  # which opens the gallery again after `close`, for `resolve`
        self._stepped = False
        run = self._pipeline.own_run()
        outputs = step_together([self._stream(name) for name in read], [one.given for one in read.values()], run)
        if run is not None:
            run.end_frames(list(read), more_open=True)
        return {
            name: _answer(frame, *output, self._streams[name].merges)
            for (name, frame), output in zip(read.items(), outputs, strict=True)
        }

    def resolve(self, id: SupportsFloat, stream: str | None = None) -> int:
        """The id that an id has turned out to be by now, or else itself. It still answers after `close`.

        Without a gallery each stream of `step_many` has ids of its own, so if there are several, name the `stream`.
        """
        by_stream = self._ended | {name: pipeline.merges for name, pipeline in self._streams.items()}
        if self._pipeline.session or (stream is None and (self._stepped or not by_stream)):
            return self._pipeline.merges.resolve(id)
        if stream is None and len(by_stream) == 1:
            (stream,) = by_stream
        if stream is None or stream not in by_stream:
            fault = "Each stream has ids of its own" if stream is None else f"There is no stream {stream!r:.60}"
            raise ValueError(f"{fault}. Call resolve(id, stream) with one of {list(by_stream)!r:.200}.")
        return by_stream[stream].resolve(id)

    def reset(self) -> None:
        """Forget every track and identity, and count ids from 1 again. What a gallery has stays, and its ids go on."""
        for pipeline in (self._pipeline, *self._streams.values()):
            pipeline.reset()
            pipeline.forget_merges()
        self._ended.clear()

    def close(self, stream: str | None = None) -> list[Event]:
        """End one `stream` of `step_many`, or else the run, and return the events of the open visits.

        The gallery gets the sightings that it still lacks, and the end of a run prints its profile. A stream or a
        tracker that is used again starts afresh.
        """
        if stream is None:
            return [event for name in list(self._streams) for event in self.close(name)] + self._pipeline.close()
        if stream not in self._streams:
            return []
        pipeline = self._streams.pop(stream)
        self._ended[stream] = pipeline.merges
        if len(self._ended) > ENDED_STREAMS:
            del self._ended[next(iter(self._ended))]
        return pipeline.close()

    def _stream(self, name: str) -> Pipeline:
        if name not in self._streams:
            settings = self._pipeline.settings.model_copy(update={"camera": name, "profile": False, "dev": False})
            pipeline = Pipeline(settings)
            pipeline.use_names(self._names)
            self._streams[name] = pipeline
            self._ended.pop(name, None)
        return self._streams[name]


class _Frame(NamedTuple):
    given: Given
    xyxy: Floats  # (detections, 4)


def _read_stream(name: str, arguments: Sequence[Any]) -> _Frame:
    """Bad arguments raise here, before any stream has tracked its frame."""
    if not isinstance(name, str) or not 0 < len(name) <= limits.NAME:
        raise ValueError(f"A stream is called {name!r:.60}, but must have a name of 1 to {limits.NAME} characters.")
    if not isinstance(arguments, (tuple, list)) or not 2 <= len(arguments) <= 5:
        raise TypeError(f"The stream '{name}' must have (xyxy, scores, classes, image, timestamp), or the first two.")
    try:
        return _read(*arguments)
    except (TypeError, ValueError) as error:
        raise type(error)(f"In the stream '{name}': {error}") from None


def _read(
    xyxy: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike | None = None,
    image: Pixels | None = None,
    timestamp: Timestamp = None,
) -> _Frame:
    boxes = _array(xyxy)
    scores = _array(scores)
    numbers = np.zeros(scores.shape, np.float32) if classes is None else _array(classes)
    boxes = boxes if boxes.size else boxes.reshape(0, 4)
    if boxes.shape[1:] != (4,) or not scores.shape == numbers.shape == boxes.shape[:1]:
        raise ValueError(
            f"'xyxy', 'scores' and 'classes' have the shapes {boxes.shape}, {scores.shape} and {numbers.shape}, "
            "but must have (N, 4), (N,) and (N,)."
        )
    seconds = None if timestamp is None else in_seconds(timestamp)
    return _Frame(Given(table_of(boxes, scores, numbers), image, seconds), boxes)


def _array(values: Any) -> Any:
    return np.array(np.asarray(values.detach().cpu() if hasattr(values, "detach") else values), np.float32, order="C")


def _answer(frame: _Frame, result: Result, events: list[Event], merges: Merges) -> TrackResult:
    """The result of a frame, with an entry for each detection in the order given."""
    ids, places = spread_rows(result.rows, frame.xyxy)
    tracks = [result.shown[place] if place >= 0 else None for place in places.tolist()]
    return TrackResult(*fields_of(tracks, result.changes.merged, events, merges), ids, frame.xyxy)
