"""Ultralytics' `Results`, with a `reid` that follows it through indexing and moves between devices."""

from __future__ import annotations

from typing import Any, cast

import torch
from ultralytics.engine.results import Results

from ..tracking.report import Report


class ReIDResults(Results):
    reid: Report

    def __getitem__(self, index: Any) -> ReIDResults:
        picked = index.cpu() if isinstance(index, torch.Tensor) else index
        rows = torch.arange(len(self.reid.names))[picked].reshape(-1).tolist()
        return with_report(super().__getitem__(index), self.reid._select(rows))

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
