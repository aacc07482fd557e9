"""Picks the frames of a recording that are tracked. Unlike a live stream, it can look ahead and go back."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.arrays import Floats
from .pace import SURE_SCORE, USUAL_STEP, Action, FrameChooser, PacedFrame

KEPT_FRAMES = 32  # the most that are held to go back over, and the most that are held ahead for a batch
LONGEST_JUMP = 0.5  # sizes from a box to the nearest on the frame before, beyond which the frames between are needed


@dataclass(eq=False)
class Sample:
    frame: Any  # a `DecodedFrame`
    number: int  # from 1, over all files that the tracker is given
    second: float  # likewise
    table: Floats | None = None  # [box, 6 or 7]: xywh or xywhr, score and class, once it is detected
    repeats: bool = False  # nothing has changed, so it is tracked with the last detections


class Sampler:
    """`stride` is None to choose by the footage. Then tell `observe` the result of each sample that was detected."""

    def __init__(self, detect: Callable[[Sequence[Any]], list[Floats]], stride: int | None, batch_size: int = 1):
        self._detect = detect
        self._stride = stride
        self._batch_size = batch_size
        self._chooser = FrameChooser()
        self._ahead = deque[Sample]()
        self._passed = deque[Sample](maxlen=KEPT_FRAMES)  # since the last one that was tracked
        self._last: Floats = np.empty((0, 6))  # the latest detections that were tracked
        self.detected = 0  # frames

    def pick(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        """Those of one file's frames that are to be tracked, in order."""
        if self._stride is None:
            return self._by_footage(samples)
        return self._all_of(sample for sample in samples if (sample.number - 1) % (self._stride or 1) == 0)

    def observe(self, sample: Sample, result: PacedFrame) -> None:
        if self._stride is None:
            height, width = sample.frame.image.shape[:2]
            self._chooser.observe(sample.second, result, sample.frame.thumbnail, (width, height))

    def _all_of(self, samples: Iterator[Sample]) -> Iterator[Sample]:
        while batch := list(itertools.islice(samples, self._batch_size)):
            self._fill(batch)
            yield from batch

    def _by_footage(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        repeat = None  # it waits for the next, since a change is noticed a little after it begins
        for sample in self._looking_ahead(samples):
            self._passed.append(sample)
            action = self._chooser.choose(sample.second, lambda: sample.frame.thumbnail)  # noqa: B023
            if action is Action.DETECT:
                yield from self._catch_up(repeat)
                repeat = None
            elif action is Action.REPEAT:
                if repeat:
                    yield self._repeated(repeat)
                repeat = sample
        if self._passed:  # objects keep their boxes to the file's last frame
            yield from self._catch_up(repeat)

    def _looking_ahead(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        for sample in samples:
            self._ahead.append(sample)
            if len(self._ahead) > (KEPT_FRAMES if self._batch_size > 1 else 0):
                yield self._ahead.popleft()
        while self._ahead:
            yield self._ahead.popleft()

    def _repeated(self, sample: Sample) -> Sample:
        while self._passed and self._passed[0].number <= sample.number:
            self._passed.popleft()
        sample.repeats = True
        return sample

    def _catch_up(self, repeat: Sample | None) -> Iterator[Sample]:
        """Detect the latest frame, and those before it that prove to be needed."""
        latest = self._passed[-1]
        if latest.table is None:
            stride = len(self._passed)
            likely = list(self._ahead)[stride - 1 :: stride] if self._chooser.busy and not repeat else []
            self._fill([latest, *likely][: self._batch_size])
        is_check = repeat is not latest and not self._chooser.busy
        if repeat and is_check and not _has_jumped(self._last, self._table(latest)):
            yield self._repeated(repeat)
        passed = list(self._passed)
        self._passed.clear()
        yield from self._halving(passed)

    def _halving(self, samples: Sequence[Sample]) -> Iterator[Sample]:
        """The last of consecutive frames, after as many of the others as it takes for no box to jump."""
        table = self._table(samples[-1])
        too_long = samples[-1].second - samples[0].second >= USUAL_STEP
        if len(samples) > 1 and (too_long or _has_jumped(self._last, table)):
            yield from self._halving(samples[: len(samples) // 2])
            yield from self._halving(samples[len(samples) // 2 :])
        else:
            self._last = table
            yield samples[-1]

    def _table(self, sample: Sample) -> Floats:
        self._fill([sample])
        assert sample.table is not None
        return sample.table

    def _fill(self, samples: Sequence[Sample]) -> None:
        if new := [sample for sample in samples if sample.table is None]:
            self.detected += len(new)
            for sample, table in zip(new, self._detect([sample.frame for sample in new]), strict=True):
                sample.table = table


def _has_jumped(before: Floats, after: Floats) -> bool:
    """Whether a confident box of either frame has none near it on the other: it came, went or moved far."""
    for own, others in ((before, after), (after, before)):
        sure = own[own[:, -2] >= SURE_SCORE]
        nearest = np.linalg.norm(sure[:, None, :2] - others[:, :2], axis=2).min(axis=1, initial=np.inf)
        if (nearest > LONGEST_JUMP * sure[:, 2:4].max(axis=1)).any():
            return True
    return False
