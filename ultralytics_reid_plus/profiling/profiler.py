"""`PipelineProfiler`, with which users time their own loops, and its subclass that times a tracker."""

from __future__ import annotations

import os
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..common import log
from .csv_log import CsvLog, ProfileRow
from .meter import COUNTERS, OTHER, STAGES, TOTAL, Meter
from .statistics import Series
from .summary import ProfileSummary

KEPT_ROWS = 5000  # of the latest frames, for a `save_csv` that is called after them


class PipelineProfiler(Meter):
    """Times the stages of a frame loop, in constant memory. Use one per thread.

    Args:
        warmup: How many first frames to show apart, because they load and compile things.
        device: The CUDA device to wait for at each stage's edge. By default, the current one if CUDA is in use.
        clock: Gives seconds; `time.perf_counter` by default.
    """

    def __init__(self, *, warmup: int = 1, device: object = None, clock: Callable[[], float] | None = None) -> None:
        self._clock = clock or time.perf_counter
        self._device = device
        self._warmup = warmup
        self._summary = ProfileSummary()
        self._running = [OTHER]  # the nested stages that are running; time goes to the innermost, which is last
        self._charged_until: float | None = None
        self._times: dict[str, float] = {}  # each stage's seconds in the present frame
        self._counts: dict[str, float] = {}
        self._frames = 0
        self._recent: deque[ProfileRow] = deque(maxlen=KEPT_ROWS)
        self._csv: CsvLog | None = None

    @contextmanager
    def profile(self, stage: str) -> Iterator[None]:
        """Time a block. While another stage runs inside it, the time goes to that one alone."""
        if stage == TOTAL:
            raise ValueError(f"'{TOTAL}' is the sum of the stages. Give this one another name.")
        self._charge()
        self._running.append(stage)
        try:
            yield
        finally:
            self._charge()
            self._running.pop()

    def count(self, counter: str, amount: float = 1) -> None:
        """Add to one of this frame's counters."""
        self._counts[counter] = self._counts.get(counter, 0) + amount

    def commit_frame(self, frames: int = 1) -> None:
        """End a frame, or a batch of `frames` that share its time and counts evenly. Time in no stage is `other`."""
        for row in self._commit(frames):
            self._recent.append(row)
            if self._csv is not None:
                self._csv.write(row)

    def stage_seconds(self) -> dict[str, float]:
        """The time that each stage has taken since the warm-up."""
        return {stage: series.mean * series.count / 1000 for stage, series in self._summary.stages.items()}

    def print_summary(self) -> None:
        print(self._summary.table(), flush=True)

    def save_csv(self, source_name: str, folder: str | os.PathLike[str] = "results") -> Path | None:
        """Write the frames so far to `<folder>/<source_name>/<date_time>.csv`, and each later one as it is committed.

        Returns the file, or None, after a warning, if it can't be written.
        """
        if self._frames > len(self._recent):
            log.warn(f"only the last {KEPT_ROWS} frames are kept for the CSV. Call save_csv() first to get them all.")
        self._csv = CsvLog(Path(folder), source_name, self._summary.stages, self._summary.counts)
        for row in self._recent:
            self._csv.write(row)
        return self._csv.path

    def _commit(self, frames: int) -> list[ProfileRow]:
        if frames < 1:
            raise ValueError(f"'frames' is {frames}, but must be 1 or more.")
        self._charge()
        times = {stage: 1000 * seconds / frames for stage, seconds in self._times.items()}
        times[TOTAL] = sum(times.values())
        counts = {counter: amount / frames for counter, amount in self._counts.items()}
        first = self._frames + 1
        warmup = self._frames < self._warmup
        self._times = {}
        self._counts = {}
        self._frames += frames
        self._summary.add(times, counts, frames, warmup)
        return [ProfileRow(first + number, warmup, times, counts) for number in range(frames)]

    def _charge(self) -> None:
        """Add the time since the last call to the innermost running stage."""
        torch = sys.modules.get("torch")
        if torch is not None and torch.cuda.is_initialized() and str(self._device or "cuda").startswith("cuda"):
            torch.cuda.synchronize(self._device)  # kernels run on after their launch, and are this stage's work
        now = self._clock()
        stage = self._running[-1]
        if self._charged_until is not None:
            self._times[stage] = self._times.get(stage, 0.0) + now - self._charged_until
        self._charged_until = now


class Run(PipelineProfiler):
    """One profiled run of a tracker, whose summary is printed exactly once, however it ends."""

    def __init__(self, folder: Path | None, device: object = None, title: str = "") -> None:
        """With a `folder`, each source's frames also go to a CSV in it."""
        super().__init__(device=device)
        self._summary.stages = {stage: Series() for stage in STAGES}
        self._summary.counts = dict.fromkeys(COUNTERS, 0.0)
        self._folder = folder
        self._logs: dict[str, CsvLog] = {}  # by source
        self._notes: dict[str, list[Sequence[object]]] = {}  # by source: the lines for each of its frames in the batch
        self.files: list[Path] = []
        self.finish = weakref.finalize(self, _end, self._summary, title, self._logs)  # also runs at exit

    @property
    def finished(self) -> bool:
        return not self.finish.alive

    def switch(self, stage: str) -> None:
        """Give the time outside any block to `stage` from now on: for stages that begin and end in callbacks."""
        self._charge()
        self._running[0] = stage

    def note(self, source: str, lines: Sequence[object]) -> None:
        """Give the source's next frame these lines, for the log beside its CSV."""
        self._notes.setdefault(source, []).append(lines)

    def end_frames(self, sources: Sequence[str], more_open: bool = False) -> None:
        """End a batch that had one frame from each of `sources`.

        A source that is not among them has ended, as a folder's previous video has, and its CSV is closed.
        With `more_open` none is closed, since a live stream may only have missed this batch.
        """
        self.switch(OTHER)
        rows = self._commit(len(sources))
        if not more_open:
            for ended in self._logs.keys() - set(sources):
                self._logs.pop(ended).close()
        for source, row in zip(sources, rows, strict=True):
            if self._folder is not None and source not in self._logs:
                self._logs[source] = CsvLog(self._folder, source, STAGES, COUNTERS)
                if path := self._logs[source].path:
                    self.files.append(path)
            if csv := self._logs.get(source):
                notes = self._notes.get(source)
                csv.write(row._replace(frame=csv.frames + 1), notes.pop(0) if notes else ())
        self._notes.clear()
        self.switch("between_frames")


def _end(summary: ProfileSummary, title: str, logs: dict[str, CsvLog]) -> None:
    if summary.frames:
        print(summary.table(title), flush=True)
    for csv in logs.values():
        csv.close()
