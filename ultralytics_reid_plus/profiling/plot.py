"""Draws profiles: each run's stages over its frames, and the runs side by side."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .meter import OTHER, STAGES

MOST_POINTS = 600  # along a chart; a longer run is drawn as the means of several frames
_COLOURS = ["#b0b7c3", "#4e79a7", "#f28e2b", "#edc948", "#e15759", "#59a14f", "#b07aa1", "#76b7b2", "#9c755f"]
_AROUND_THE_TRACKER = ("between_frames", "detection", "rendering", OTHER)
Times = Mapping[str, Sequence[float]]  # by stage: its milliseconds on each frame


def draw(runs: Mapping[str, Times], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    present = list(dict.fromkeys(stage for times in runs.values() for stage in times))
    order = [*STAGES, OTHER] if set(present) <= {*STAGES, OTHER} else present
    colours = {stage: _COLOURS[order.index(stage) % len(_COLOURS)] for stage in present}
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(12, 2.3 * len(runs) + 1.8 + 0.4 * len(runs)), layout="constrained")
        grid = figure.add_gridspec(len(runs) + 1, 2, height_ratios=[2.3] * len(runs) + [0.6 + 0.4 * len(runs)])
        first_axes = None
        for row, (name, times) in enumerate(runs.items()):
            axes = figure.add_subplot(grid[row, :], sharey=first_axes)
            first_axes = first_axes or axes
            _over_frames(axes, f"{row + 1}. {name}", times, colours)
        _side_by_side(figure.add_subplot(grid[-1, 0]), "Whole frame", runs, colours)
        in_tracker = {
            stage: colour for stage, colour in colours.items() if stage in STAGES and stage not in _AROUND_THE_TRACKER
        }
        if in_tracker:
            _side_by_side(figure.add_subplot(grid[-1, 1]), "The tracker alone", runs, in_tracker)
        handles = [Patch(color=colour, label=stage) for stage, colour in colours.items()]
        figure.legend(handles=handles[::-1], loc="outside right upper", frameon=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=110, format="png")


def _over_frames(axes: Any, name: str, times: Times, colours: Mapping[str, str]) -> None:
    """A stacked chart of one run's stages."""
    table = np.array(list(times.values()))  # (stages, frames)
    frames = table.shape[1]
    frames_per_point = math.ceil(frames / MOST_POINTS)
    starts = np.arange(0, frames, frames_per_point)
    edges = np.append(starts, frames)
    means = np.add.reduceat(table, starts, axis=1) / np.diff(edges)  # (stages, points)
    heights = np.hstack([means, means[:, -1:]])  # a step chart needs a value at the last edge too
    axes.stackplot(edges, heights, colors=[colours[stage] for stage in times], step="post")
    label = "frame" if frames_per_point == 1 else f"frame (means of {frames_per_point})"
    axes.set(xlabel=label, ylabel="ms", xlim=(0, frames))
    axes.set_title(name, loc="left")


def _side_by_side(axes: Any, title: str, runs: Mapping[str, Times], colours: Mapping[str, str]) -> None:
    """A bar for each run, made of the mean times of the stages in `colours`."""
    left = np.zeros(len(runs))
    for stage, colour in colours.items():
        means = [np.mean(times.get(stage, [0])) for times in runs.values()]
        bars = axes.barh(
            [f"{number + 1}." for number in range(len(runs))],
            means,
            left=left,
            color=colour,
        )
        left = left + means
    axes.bar_label(bars, [f"{total:.1f}" for total in left], padding=3)
    axes.set(xlabel="mean ms a frame", xlim=(0, 1.15 * left.max() or 1))
    axes.set_title(title, loc="left")
    axes.invert_yaxis()
