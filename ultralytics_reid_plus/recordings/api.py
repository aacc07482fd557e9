"""The public call."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

from ..common import detector, log, paths
from ..common.settings import DETECTOR, read_settings
from ..gallery.store import Store
from . import running, times, visits
from .files import File, find_sources, listed
from .first_pass import Job
from .outputs import Outputs
from .report import INTERRUPTED
from .second_pass import SecondPass


@dataclass(frozen=True)
class Summary:
    count: int  # of different objects
    visits: list[visits.Visit]
    skipped: dict[str, str]  # each file that could not be used, with the reason


def track_recordings(
    videos: File | Iterable[File],
    output: File,
    *,
    model: File | None = None,
    detections: File | Iterable[File] | None = None,
    tracker: Mapping[str, Any] | File | None = None,
    classes: str | Iterable[str] | None = None,
    start: datetime | str | Iterable[datetime | str] | None = None,
    timezone: str | tzinfo | None = None,
    video: bool = False,
    overwrite: bool = False,
    imgsz: int | None = None,
    stride: int = 1,
    executor: Executor | None = None,
) -> Summary:
    """Write final ids, `visits.csv` and `report.html` for video files. Ctrl-C writes what there is, and is raised.

    Args:
        videos: Files, or folders of them.
        output: A folder.
        model: The detector. The default is yolo11n.pt, unless there are `detections`: a MOT `det.txt` for each video.
        tracker: Any keys of `botsort_reidplus.yaml`, as a mapping or a file, such as `camera` and `visit_gap`.
        classes: Those to track, by default all; or the one that `detections` are of, by default person.
        start: When each file began. With one time, a camera's files follow each other.
        timezone: That of the cameras' clocks, such as "Europe/Paris". A file's creation time is then read as local.
        video: Whether to draw the footage too.
        overwrite: Whether to replace an earlier run's results. No other file is ever replaced.
        stride: Track every so many frames. The boxes between are interpolated.
        executor: Runs each file's first pass. Its workers must see the inputs and `output` under the same paths.
    """
    settings = read_settings(tracker)
    wanted = tuple(map(str, listed(classes)))
    labels = listed(detections)
    if labels and (model or len(wanted) > 1):
        raise ValueError("Files of detections take the detector's place, and are of one class. Give no more than that.")
    if DETECTOR in [choice.model for choice in settings.models.values()]:
        raise ValueError("The detector's features can't join tracks across files. Use another 'model' in the YAML.")
    if stride < 1:
        raise ValueError(f"'stride' is {stride}, but must be 1 or more.")
    if labels and not wanted:
        wanted = ("person",)
    videos = listed(videos)
    for path in (*videos, *labels, *listed(model), output):
        paths.check(path, "A path")
    zone = times.read_zone(timezone)
    starts = [times.read_start(one, zone) for one in listed(start)]
    sources, notes = find_sources(videos, labels, listed(settings.camera), starts)
    for note in notes:
        log.warn(note)

    with ExitStack() as stack:
        outputs = stack.enter_context(closing(Outputs(Path(output).expanduser().absolute(), sources, video, overwrite)))
        store = Store(settings.gallery) if settings.gallery else None
        recorded = {}
        if store:
            with stack.enter_context(closing(store.database)).transaction():
                recorded = store.encoders()
        weights = None if labels else _located(os.fspath(model or detector.DEFAULT))
        jobs = [Job(source, settings, weights, wanted, imgsz, stride, recorded, outputs.work) for source in sources]

        run = running.run_all(jobs, executor or stack.enter_context(ThreadPoolExecutor(1)))
        for reason in run.skipped.values():
            log.warn(f"skipped a file: {reason}")
            notes.append(f"Skipped: {reason}")
        if not run.passes:
            raise run.stopped_by or ValueError(f"No file could be tracked. {next(iter(run.skipped.values()))}")
        if run.stopped_by:
            notes.append(INTERRUPTED)

        second = SecondPass(sources, run.passes, settings, store, zone)
        second.write_tables(outputs, notes)
        if run.stopped_by:
            log.warn(f"what was tracked so far is written to {output}.")
            raise run.stopped_by
        if video:
            second.draw(outputs)
        outputs.finish()
    return Summary(len(second.groups), second.visits, run.skipped)


def _located(model: str) -> str:
    """Loading a detector here downloads it once, and gives the workers a path."""
    return str(Path(getattr(detector.load_detector(model), "ckpt_path", None) or model).absolute())
