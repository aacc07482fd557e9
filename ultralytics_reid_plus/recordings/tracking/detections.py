"""A `det.txt` frame by frame, without holding it in memory."""

from __future__ import annotations

import math
import tempfile
from array import array
from pathlib import Path

import numpy as np

from ...common.arrays import Floats
from ...formats.mot import label_rows
from ...formats.mot_forms import BoxForm, ScoreForm, box_form, score_form

_WIDTH = 6  # doubles in a row of the temporary file: frame, left, top, width, height and score
_CHUNK = 4096  # rows that are read at a time
_SAMPLE = 8192  # rows, spread over the file, from which the form of its boxes and scores is told


class DetectionFile:
    """Every line is checked at once. Only a file that is not in the order of its frames is read whole, to sort it."""

    def __init__(self, path: Path, cls: int, folder: Path, size: tuple[int, int]) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._rows: Floats = np.empty((0, _WIDTH))
        self._cls = cls
        self.last_frame = 0
        ordered = True
        for frame, _, left, top, width, height, score, _ in label_rows(path, math.inf, truth=False):
            self._file.write(array("d", (frame, left, top, width, height, score)))
            ordered = ordered and frame >= self.last_frame
            self.last_frame = max(self.last_frame, int(frame))
        self._boxes = BoxForm((1, 1))
        self._scores = ScoreForm()
        if self.last_frame:
            sample = self._sample()
            self._boxes = box_form(path, sample[:, 1:5], size)
            self._scores = score_form(path, sample[:, 5])
        self._file.seek(0)
        if not ordered:
            rows = self._read(-1)
            self._rows = rows[np.argsort(rows[:, 0], kind="stable")]

    def table(self, frame: int) -> Floats:
        """Rows of `[xywh, score, class]`. Frames must be asked for in order."""
        while not (len(self._rows) and self._rows[-1, 0] > frame) and len(more := self._read(8 * _WIDTH * _CHUNK)):
            self._rows = np.concatenate([self._rows, more])
        start, stop = np.searchsorted(self._rows[:, 0], [frame, frame + 1])
        own = self._rows[start:stop, 1:]
        self._rows = self._rows[stop:]
        with np.errstate(over="ignore"):
            boxes = self._boxes.convert(own[:, :4])
            boxes[:, :2] += boxes[:, 2:] / 2
            scores = self._scores.convert(own[:, 4])
            return np.column_stack([boxes, scores, np.full(len(own), self._cls)]).astype(np.float32)

    def close(self) -> None:
        self._file.close()

    def _sample(self) -> Floats:
        step = math.ceil(self._file.tell() / (8 * _WIDTH * _SAMPLE))
        self._file.seek(0)
        parts = []
        while len(rows := self._read(8 * _WIDTH * _CHUNK)):
            parts.append(rows[::step].copy())
        return np.concatenate(parts)

    def _read(self, size: int) -> Floats:
        return np.frombuffer(self._file.read(size)).reshape(-1, _WIDTH)
