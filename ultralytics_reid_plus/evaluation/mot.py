"""Feeds the same frames and detections to each tracker, and scores the ids as they were shown."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from ultralytics.engine.results import Boxes
from ultralytics.trackers.track import TRACKER_MAP
from ultralytics.utils import IterableSimpleNamespace
from ultralytics.utils.files import increment_path

from ..appearance.models.loading import choose_device
from ..common.arrays import Floats, Pixels
from ..common.classes import Classes
from ..common.progress import progress
from ..common.settings import DETECTOR, TRACKER_TYPE
from ..core.identity.decisions import Decision
from ..detection.detector import LOWEST_SCORE, Detector, names_with
from ..formats.mot import write_tracks
from ..plugin.specs import read_tracker_spec
from ..profiling.csv_log import file_name
from ..recordings.joining.hindsight import Hindsight
from ..tracker.api import Tracker
from ..tracker.pipeline import Pipeline
from . import mistakes, scores
from .sequences import LabelledSequence, find_sequences

Fed = tuple[int, Pixels, Any]  # a frame's number, image and boxes


class _Open(Tracker):
    @property
    def pipeline(self) -> Pipeline:
        return self._pipeline


@dataclass
class Played:
    decisions: dict[int, list[Decision]] = field(default_factory=dict)  # by frame
    rows: list[list[float]] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    @property
    def tracks(self) -> Floats:
        return np.array(self.rows).reshape(-1, 7)

    @property
    def milliseconds(self) -> Floats:
        """Without the first frame, which may load a model."""
        return np.array([1000 * seconds for seconds in self.seconds[1:] or self.seconds])


def evaluate(
    folder: Path,
    specs: Sequence[str],
    model: str | None,
    cls: str,
    rate: float | None,
    device: str | None,
    output: Path,
    with_mistakes: bool = False,
    with_final: bool = False,
) -> tuple[list[dict[str, Any]], Path]:
    """A row of scores per tracker and sequence, and the folder that the tracks were written to."""
    scores.require_trackeval()
    keys = {spec: read_tracker_spec(spec) for spec in specs}
    sequences = find_sequences(folder, rate)
    feeds, names, _ = open_feeds(sequences, model, cls, device)
    output, rows = increment_path(output, sep="-"), []
    for sequence, feed in zip(sequences, feeds, strict=True):
        trackers = {spec: build(own, sequence.rate, device, names) for spec, own in keys.items()}
        with tempfile.TemporaryDirectory() as scratch:
            ours = [spec for spec, tracker in trackers.items() if with_final and isinstance(tracker, _Open)]
            final = {spec: Hindsight(Path(scratch, str(n)), sequence.rate) for n, spec in enumerate(ours)}
            played = play(trackers, progress(feed, sequence.name, sequence.length), final)
            final_tracks = {spec: hindsight.tracks() for spec, hindsight in final.items()}
        for place, (spec, run) in enumerate(played.items(), 1):
            folder = output / f"{place}_{file_name(Path(spec.split(',')[0]).stem)}"
            results = [(spec, folder, run.tracks)]
            results += [(f"{spec} (final)", folder / "final", final_tracks[spec])] if spec in final else []
            for label, where, tracks in results:
                write_tracks(where / f"{sequence.name}.txt", tracks)
                figures = scores.score(sequence.truth, tracks, sequence.length, sequence.benchmark)
                rows.append(
                    {"tracker": label, "sequence": sequence.name, **figures, "ms": float(run.milliseconds.mean())}
                )
            if with_mistakes:
                page = mistakes.page(sequence, spec, run.tracks, run.decisions)
                (folder / f"{sequence.name}.html").write_text(page, "utf-8")
    return rows + (means(rows) if len(sequences) > 1 else []), output


def open_feeds(
    sequences: Sequence[LabelledSequence], model: str | None, cls: str, device: str | None
) -> tuple[list[Iterator[Fed]], dict[int, str], int]:
    """Each sequence's frames with their boxes, the class names, and the number of `cls` among those."""
    for sequence in sequences:
        if not sequence.truth[:, 6].any():
            raise ValueError(
                f"Every labelled box of {sequence.folder} has a 0 in its seventh column, which says to ignore it. "
                "Put a 1 there."
            )
    detector = Detector(model, device=device) if model else None
    names = detector.names if detector else names_with(cls)
    number = Classes(names).number(cls, "--class")
    feeds = [from_detector(s, detector, number) if detector else from_file(s, number) for s in sequences]
    return feeds, names, number


def means(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each tracker's plain mean over the sequences."""
    figures = list(rows[0])[2:]
    by_tracker = {row["tracker"]: [other for other in rows if other["tracker"] == row["tracker"]] for row in rows}
    return [
        {"tracker": tracker, "sequence": "MEAN", **{key: float(np.mean([row[key] for row in own])) for key in figures}}
        for tracker, own in by_tracker.items()
    ]


def build(keys: Mapping[str, Any], rate: float, device: str | None, names: Mapping[int, str]) -> Any:
    ours = keys["tracker_type"] == TRACKER_TYPE
    if keys.get("model", "auto") == (DETECTOR if ours else "auto") and keys.get("with_reid", ours):
        raise ValueError("A tracker that takes the detector's features can't be scored here. Name a ReID 'model'.")
    keys = {**keys, "device": choose_device(device), "frame_rate": rate}
    return _Open(keys, names) if ours else TRACKER_MAP[keys["tracker_type"]](args=IterableSimpleNamespace(**keys))


def from_file(sequence: LabelledSequence, cls: int) -> Iterator[Fed]:
    table = sequence.detections().astype(np.float32)  # read now, so that a bad line stops the run before it begins
    table = table[table[:, 6] >= LOWEST_SCORE]
    if not len(table):
        raise ValueError(f"No detection of {sequence.folder} has a score of {LOWEST_SCORE} or more. Give --model.")
    table[:, 4:6] += table[:, 2:4]
    table[:, 7] = cls
    frames = enumerate(sequence.frames(), 1)
    return ((number, image, Boxes(table[table[:, 0] == number, 2:8], image.shape[:2])) for number, image in frames)


def from_detector(sequence: LabelledSequence, detector: Detector, cls: int) -> Iterator[Fed]:
    for number, image in enumerate(sequence.frames(), 1):
        found = detector.detect(image, [cls])
        yield number, image, Boxes(np.column_stack([found.xyxy, found.conf, found.cls]), image.shape[:2])


def play(
    trackers: Mapping[str, Any], feed: Iterable[Fed], final: Mapping[str, Hindsight] | None = None
) -> dict[str, Played]:
    """Each frame goes to every tracker in turn, so that the machine's noise falls on all alike."""
    played = {spec: Played() for spec in trackers}
    for number, image, boxes in feed:
        for spec, tracker in trackers.items():
            start = time.perf_counter()
            if isinstance(tracker, _Open):
                result = tracker.step(boxes.xyxy, boxes.conf, boxes.cls, image=image)
                played[spec].decisions[number] = (
                    tracker.pipeline.last.changes.decisions if tracker.pipeline.last else []
                )
                rows = np.column_stack([result.boxes, result.ids, boxes.conf])[result.ids > 0]
            else:
                rows = tracker.update(boxes, image)
            played[spec].seconds.append(time.perf_counter() - start)
            if final and spec in final:
                final[spec].observe(tracker.pipeline, number)
            played[spec].rows += [[number, r[4], r[0], r[1], r[2] - r[0], r[3] - r[1], r[5]] for r in rows]
    for tracker in trackers.values():
        getattr(tracker, "close", lambda: None)()
    return played
