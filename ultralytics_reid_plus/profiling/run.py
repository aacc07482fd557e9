"""One profiled run of a tracker, whose summary is printed exactly once, however it ends."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from pathlib import Path

from .csv_log import CsvLog
from .meter import COUNTERS, STAGES
from .profiler import PipelineProfiler


class Run:
    def __init__(self, folder: Path | None, device: object = None, title: str = "") -> None:
        """With a `folder`, each source's frames also go to a CSV in it."""
        self.profiler = PipelineProfiler(device=device)
        self.profiler._declare(STAGES, COUNTERS)
        self._folder = folder
        self._logs: dict[str, CsvLog] = {}
        self._frames: dict[str, int] = {}
        self.files: list[Path] = []
        self._ending = weakref.finalize(self, _end, self.profiler, title, self._logs)  # also runs at exit

    @property
    def finished(self) -> bool:
        return not self._ending.alive

    def commit(self, sources: Sequence[str]) -> None:
        """End a batch that had one frame from each of `sources`."""
        rows = self.profiler._commit(len(sources))
        if self._folder is None:
            return
        for gone in self._logs.keys() - set(sources):  # the last video of a folder
            self._logs.pop(gone).close()
            del self._frames[gone]
        for source, row in zip(sources, rows, strict=True):
            if source not in self._logs:
                self._logs[source] = CsvLog(self._folder, source, STAGES, COUNTERS)
                self.files += filter(None, [self._logs[source].path])
            self._frames[source] = self._frames.get(source, 0) + 1
            self._logs[source].write(row._replace(frame=self._frames[source]))

    def finish(self) -> None:
        self._ending()


def _end(profiler: PipelineProfiler, title: str, logs: dict[str, CsvLog]) -> None:
    if profiler._frames:
        print(profiler._summary.table(title), flush=True)
    for one in logs.values():
        one.close()
