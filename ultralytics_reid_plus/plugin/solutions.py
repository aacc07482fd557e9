"""Keeps the counts of `ultralytics.solutions` right, which take an id for one unbroken trail from its first box."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any

from ..tracker.pipeline import Pipeline
from .hooks import pipelines

# The dicts and sets in which solutions keep something for each id. Their `forget_tracks` methods name them all.
KEPT_BY_ID = (
    "track_history",
    "counted_ids",
    "trk_hist",
    "trk_frame_ids",
    "spd",
    "locked_ids",
    "states",
    "selected_boxes",
)


def install() -> None:
    """Hook into `ultralytics.solutions` if it is loaded, as it is by the time a solution builds a tracker."""
    if module := sys.modules.get("ultralytics.solutions.solutions"):
        _wrap(module.BaseSolution)


@contextmanager
def following(solution: Any, pipeline: Pipeline) -> Iterator[None]:
    """Around one frame's tracking: no box waits for its id, and what a solution knows of a track follows its id."""
    pipeline.stream.prompt = True
    before = _ids_by_track(pipeline)
    kept = {name: copy.copy(getattr(solution, name)) for name in KEPT_BY_ID if hasattr(solution, name)}
    yield
    after = _ids_by_track(pipeline)
    reentered = pipeline.stream.reentered()
    changed = {key: id for key, id in before.items() if after.get(key) != id or key in reentered}
    moves = {id: after[key] for key, id in changed.items() if key in after and key not in reentered}
    solution.forget_tracks([*changed.values(), *(after[key] for key in changed if key in after)])
    for name, earlier in kept.items():
        moved = {new: old for old, new in moves.items() if old in earlier}
        entries = moved if isinstance(earlier, set) else {new: earlier[old] for new, old in moved.items()}
        getattr(solution, name).update(entries)


@cache
def _wrap(base: Any) -> None:
    extract_tracks = base.extract_tracks

    @wraps(extract_tracks)
    def extract_and_follow(solution: Any, *args: Any, **kwargs: Any) -> Any:
        ours = pipelines(solution.model.predictor)
        if not ours:
            return extract_tracks(solution, *args, **kwargs)
        with following(solution, ours[0]):
            return extract_tracks(solution, *args, **kwargs)

    base.extract_tracks = extract_and_follow


def _ids_by_track(pipeline: Pipeline) -> dict[int, int]:
    return {track.key: track.id for track in pipeline.last.tracks if track.id} if pipeline.last else {}
