"""Profiles several trackers on one source, for `reidplus profile`."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from ..common.progress import progress
from ..detection.detector import load_yolo
from ..formats.video import Video, is_video
from ..profiling import csv_log, plot
from . import profiling
from .specs import read_tracker_spec

LIVE_FRAMES = 300


def profile_trackers(
    source: str, trackers: Sequence[str], detector: str, frames: int | None, folder: Path, options: dict[str, Any]
) -> tuple[dict[str, plot.Times], Path]:
    """Print each tracker's table and keep its CSV. Returns their times and the last CSV. `options` go to `track`."""
    specs = {tracker: read_tracker_spec(tracker) for tracker in trackers}
    if frames is None and (source.isdigit() or "://" in source or source.endswith(".streams")):
        frames = LIVE_FRAMES
    length = Video(Path(source)).length if is_video(Path(source)) and Path(source).is_file() else None
    expected = min(filter(None, [frames, length]), default=None)
    runs: dict[str, plot.Times] = {}
    for tracker, keys in specs.items():
        model = load_yolo(detector)
        run = profiling.watch(model, folder, tracker)
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "tracker.yaml")
            file.write_text(yaml.safe_dump(keys), encoding="utf-8")
            with closing(
                model.track(source, tracker=str(file), stream=True, save=False, verbose=False, **options)
            ) as results:
                for _ in progress(islice(results, frames), tracker, expected):
                    pass
        run.finish()
        if not run.files:
            raise OSError(f"No profile of {source} could be written under {folder}. Choose another with --results.")
        runs[tracker] = csv_log.read_times(run.files[0])
    return runs, run.files[0]
