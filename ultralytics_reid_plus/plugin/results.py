"""Ultralytics' `Results`, with a `reid` that follows its boxes."""

from __future__ import annotations

import copy
from typing import Any, cast

import torch
from ultralytics.engine.results import Results
from ultralytics.utils.plotting import colors

from ..common.classes import Classes
from ..tracker.report import Report, select


class ReIDResults(Results):
    reid_source: tuple[Report, list[tuple[float, ...]]]  # the tracker's report, and the box and id of each entry

    @property
    def reid(self) -> Report:
        """Looked up anew, so that it fits the boxes however they were picked, ordered or changed since."""
        report, keys = self.reid_source
        known = {part: row for row, key in enumerate(keys) for part in (key, key[:-1], key[-1:])}
        rows = [known.get(key, known.get(key[:-1], known.get(key[-1:], -1))) for key in _keys(self)]
        return select(report, rows)

    def new(self) -> ReIDResults:
        """Ultralytics makes every picked or moved copy through this."""
        made = super().new()
        made.__class__ = ReIDResults
        vars(made)["reid_source"] = self.reid_source
        return cast(ReIDResults, made)

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(list(range(len(self))[index]) if isinstance(index, slice) and index.step else index)

    def summary(self, *args: Any, **kwargs: Any) -> list[dict[str, Any]]:
        """As `Results.summary`, with the gallery's name as `reid_name`. The JSON and the data frames are made of it."""
        rows = super().summary(*args, **kwargs)
        return [row | {"reid_name": name} for row, name in zip(rows, self.reid.names, strict=True)]

    def to_df(self, *args: Any, **kwargs: Any) -> Any:
        """`reid_name` is text even if the first hundred boxes, from which Polars tells a type, have no name."""
        import polars

        rows = self.summary(*args, **kwargs)
        return polars.DataFrame(rows, schema_overrides={"reid_name": polars.String}) if rows else polars.DataFrame()

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        """As `Results.plot`, with the gallery's name in place of the class where there is one."""
        if not any(names := self.reid.names):
            return super().plot(*args, **kwargs)
        named = copy.copy(self)
        named.names = dict(self.names)
        boxes = self.boxes if self.obb is None else self.obb
        assert boxes is not None
        data = torch.as_tensor(boxes.data).clone()
        # Each named box gets a class of its own, a whole number of palettes on, so that it keeps its class's colour.
        for row, name in enumerate(names):
            if name is not None:
                data[row, -1] += colors.n * (max(self.names) + 1) * (row + 1)
                named.names[int(data[row, -1])] = name
        setattr(named, "boxes" if self.obb is None else "obb", type(boxes)(data, self.orig_shape))
        return Results.plot(named, *args, **kwargs)


def with_report(result: Results, report: Report) -> None:
    result.__class__ = ReIDResults
    vars(result)["reid_source"] = report, _keys(result)


def apply_aliases(result: Results, classes: Classes) -> None:
    """Give the detector's own boxes the classes that they count as."""
    boxes = result.boxes if result.obb is None else result.obb
    if classes.aliases and boxes is not None:
        data = torch.as_tensor(boxes.data).clone()
        data[:, -1] = data.new_tensor([classes.counted_as(int(number)) for number in data[:, -1].tolist()])
        boxes.data = data


def _keys(result: Results) -> list[tuple[float, ...]]:
    boxes: Any = result.boxes if result.obb is None else result.obb
    return [] if boxes is None else [(*row[:4], row[-3] if boxes.is_track else 0) for row in boxes.data.tolist()]
