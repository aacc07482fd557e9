"""Writes and reads the CSV of a profiled run. It has a row per frame, each flushed as it is written."""

from __future__ import annotations

import csv
import itertools
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, TextIO

from pathvalidate import sanitize_filename

from ..common import log
from ..formats.tables import as_text, read_table, to_number
from .meter import OTHER, TOTAL


class ProfileRow(NamedTuple):
    frame: int
    warmup: bool
    times: Mapping[str, float]  # milliseconds, by stage
    counts: Mapping[str, float]


def file_name(text: str) -> str:
    """`text` as one harmless part of a path. Of a URL, only the host and path are kept."""
    if "://" in text:
        text = text.partition("://")[2].rpartition("@")[2].partition("?")[0]
    return sanitize_filename(text, "_", max_len=120, fs_encoding="utf-8").strip(". ") or "_"


def new_file(folder: Path, suffix: str) -> Path:
    """An empty file named by the date and time, which no other run can have claimed."""
    folder.mkdir(parents=True, exist_ok=True)
    stamp = datetime.now().strftime("%Y%m%d_%H%M%S")
    for number in itertools.count(1):
        path = folder / f"{stamp}{f'_{number}' if number > 1 else ''}{suffix}"
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path


class CsvLog:
    """Its columns are the stages and counters that are known when the first row is written."""

    def __init__(self, folder: Path, source: str, stages: Iterable[str], counters: Iterable[str]) -> None:
        self._stages = stages
        self._counters = counters
        self.frames = 0
        self._file: TextIO | None = None
        self.path: Path | None = None
        try:
            self.path = new_file(folder / file_name(source), ".csv")
            self._file = self.path.open("w", encoding="utf-8", newline="")
        except OSError as error:
            self._give_up(error)
        self.close = weakref.finalize(self, _close, self._file)

    def write(self, row: ProfileRow, notes: Sequence[object] = ()) -> None:
        """`notes` go to a `.log` file beside the CSV, a line each."""
        if self._file is None:
            return
        writer = csv.writer(self._file)
        try:
            if not self.frames:
                self._stages = list(self._stages)
                self._counters = list(self._counters)
                names = [*(f"{stage}_ms" for stage in (*self._stages, OTHER, TOTAL)), *self._counters]
                writer.writerow(["frame", "warmup", *map(as_text, names)])
            self.frames += 1
            late = [stage for stage in row.times if stage not in self._stages and stage not in (OTHER, TOTAL)]
            if late:
                log.warn_once(f"the stage '{late[0]}' began after the CSV's header was written, so it counts as other.")
            other = sum(row.times.get(stage, 0.0) for stage in (OTHER, *late))
            times = [*(row.times.get(stage, 0.0) for stage in self._stages), other, row.times[TOTAL]]
            counts = (f"{row.counts.get(counter, 0):.10g}" for counter in self._counters)
            writer.writerow([row.frame, int(row.warmup), *(f"{value:.4f}" for value in times), *counts])
            self._file.flush()
            if notes and self.path:
                with self.path.with_suffix(".log").open("a", encoding="utf-8") as file:
                    file.writelines(f"frame {row.frame}: {note}\n" for note in notes)
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        log.warn(f"the profile's CSV can't be written, so tracking goes on without it: {error}")
        _close(self._file)
        self._file = None


def _close(file: TextIO | None) -> None:
    if file is not None:
        with suppress(OSError):  # a full disk was reported when the row was written
            file.close()


def read_times(path: Path) -> dict[str, list[float]]:
    """Each stage's milliseconds per frame, without the warm-up or the total."""
    lines = read_table(path)
    header_index = next((n for n, line in enumerate(lines) if f"{TOTAL}_ms" in map(str.lower, line.cells)), None)
    if header_index is None:
        raise ValueError(f"{path} has no '{TOTAL}_ms' column. Give a CSV that was written with 'dev: true'.")
    header = [cell.lower() for cell in lines[header_index].cells]
    body = lines[header_index + 1 :]
    cells_needed = max(index + 1 for index, name in enumerate(header) if name.endswith("_ms") or name == "warmup")
    if body and len(body[-1].cells) < cells_needed:
        cut_short = body.pop()
        log.warn(f"{path}, line {cut_short.number}: the last row is cut short, and is left out.")
    stages = [name.removesuffix("_ms") for name in header if name.endswith("_ms")]
    times: dict[str, list[float]] = {stage: [] for stage in stages if stage != TOTAL}
    for line in body:
        if not cells_needed <= len(line.cells) <= len(header):
            raise ValueError(f"{path}, line {line.number}: {len(line.cells)} values under {len(header)} headings.")
        if "warmup" not in header or not to_number(line, header.index("warmup")):
            for stage, values in times.items():
                values.append(to_number(line, header.index(f"{stage}_ms")))
    if not any(times.values()):
        raise ValueError(f"{path} has no frames after the warm-up. Profile a longer run.")
    return times
