"""Ultralytics' `Results`, with a `reid` that follows it through indexing and moves between devices."""

from __future__ import annotations

import copy
from typing import Any, cast

import torch
from ultralytics.engine.results import Results
from ultralytics.utils.plotting import colors

from ..tracker.report import Report, select


class ReIDResults(Results):
    reid: Report

    def __getitem__(self, index: Any) -> ReIDResults:
        picked = index.cpu() if isinstance(index, torch.Tensor) else index
        rows = torch.arange(len(self.reid.names))[picked].reshape(-1).tolist()
        return with_report(super().__getitem__(index), select(self.reid, rows))

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        """As `Results.plot`, with the gallery's name in place of the class where there is one."""
        if not any(self.reid.names):
            return super().plot(*args, **kwargs)
        named = copy.copy(self)
        named.names = dict(self.names)
        boxes = self.boxes if self.obb is None else self.obb
        assert boxes is not None
        data = torch.as_tensor(boxes.data).clone()
        # Each named box gets a class of its own, a whole number of palettes on, so that it keeps its class's colour.
        for row, name in enumerate(self.reid.names):
            if name is not None:
                data[row, -1] += colors.n * (max(self.names) + 1) * (row + 1)
                named.names[int(data[row, -1])] = name
        setattr(named, "boxes" if self.obb is None else "obb", type(boxes)(data, self.orig_shape))
        return Results.plot(named, *args, **kwargs)

    def cpu(self) -> ReIDResults:
        return with_report(super().cpu(), self.reid)

    def numpy(self) -> ReIDResults:
        return with_report(super().numpy(), self.reid)

    def cuda(self) -> ReIDResults:
        return with_report(super().cuda(), self.reid)

    def to(self, *args: Any, **kwargs: Any) -> ReIDResults:
        return with_report(super().to(*args, **kwargs), self.reid)


def with_report(result: Results, report: Report) -> ReIDResults:
    result.__class__ = ReIDResults
    extended = cast(ReIDResults, result)
    extended.reid = report
    return extended
