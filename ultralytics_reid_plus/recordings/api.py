"""The public call."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common import detector, log
from ..common.classes import Classes
from ..common.labels import append_tracks
from ..common.settings import DETECTOR, Settings, read_settings
from ..gallery.store import Store
from . import drawing, final, passes, report, running, visits
from .boxes import final_boxes
from .files import File, Start, find_sources, listed, recordings_of
from .filing import Filing
from .first_pass import Job
from .outputs import Outputs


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
    start: Start | Iterable[Start] | None = None,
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
        video: Whether to draw the footage too.
        stride: Track every so many frames. The boxes between are interpolated.
        executor: Runs each file's first pass. Its workers must see the inputs and `output` under the same paths.
    """
    settings, wanted, labels = read_settings(tracker), tuple(map(str, listed(classes))), listed(detections)
    if labels and (model or len(wanted) > 1):
        raise ValueError("Files of detections take the detector's place, and are of one class. Give no more than that.")
    if DETECTOR in [choice.model for choice in settings.models.values()]:
        raise ValueError("The detector's features can't join tracks across files. Use another 'model' in the YAML.")
    if stride < 1:
        raise ValueError(f"'stride' is {stride}, but must be 1 or more.")
    sources = find_sources(listed(videos), labels, listed(settings.camera), listed(start))
    name = None if labels else os.fspath(model or detector.DEFAULT)
    with ExitStack() as stack:
        outputs = Outputs(Path(output).expanduser().absolute(), sources, video, overwrite)
        store, recorded = Store(settings.gallery) if settings.gallery else None, {}
        if store:
            with stack.enter_context(closing(store.database)).transaction():
                recorded = store.encoders()
        # Loading it here downloads it once, and gives the workers a path.
        name = name and str(Path(getattr(detector.load_detector(name), "ckpt_path", None) or name).absolute())
        options = name, wanted or ("person",) * bool(labels), imgsz, stride, recorded, outputs.work
        jobs = [Job(source, settings, *options) for source in sources]
        skipped, interrupted = running.run_all(jobs, executor or stack.enter_context(ThreadPoolExecutor(1)))
        for reason in skipped.values():
            log.warn(f"skipped a file: {reason}")
        found = {job: path for job in jobs for kind in ("stopped", "done") if (path := job.file(kind)).is_file()}
        notes = [f"Skipped: {reason}" for reason in skipped.values()]
        notes += ["The run was interrupted, so this is only part of the footage."] * interrupted
        if found:
            count, rows = _second_pass(found, settings, store, outputs, notes, video and not interrupted)
    if interrupted:
        raise KeyboardInterrupt
    if not found:
        raise ValueError(f"No file could be tracked. {next(iter(skipped.values()))}")
    outputs.finish()
    return Summary(count, rows, skipped)


def _second_pass(
    found: Mapping[Job, Path], settings: Settings, store: Store | None, outputs: Outputs, notes: list[str], draw: bool
) -> tuple[int, list[visits.Visit]]:
    jobs, done = list(found), [passes.load(path) for path in found.values()]
    cameras, names = [job.source.camera for job in jobs], [job.source.name for job in jobs]
    for note in (f"{job.source.video}: {note}" for job, one in zip(jobs, done, strict=True) for note in one.notes):
        log.warn(note)
        notes.append(note)
    recordings = recordings_of([job.source for job in jobs], [one.seconds for one in done])
    pieces, spaces = final.pooled(done)
    priors = {space: prior for space, (_, prior) in spaces.items()}
    groups = final.visitors(pieces, cameras, priors, [recording.began for recording in recordings])
    if store:
        groups = Filing(store, settings, spaces, cameras, recordings).file(
            groups, _always_named(settings, done[0].names)
        )
    rows = [visit for group in groups for visit in visits.visits_of(group, cameras, recordings, settings.visit_gap)]
    rows.sort(key=lambda visit: (visit.start, visit.id))
    with outputs.file("visits.csv") as path:
        visits.write_visits(path, rows)
    with outputs.file("report.html") as path:
        times = [
            t for one, (_, _, began, _) in zip(done, recordings, strict=True) for t in (began, began + one.seconds)
        ]
        path.write_text(report.page(groups, rows, names, min(times), max(times), notes), "utf-8", "replace")
    tables = final.stretch_ids(groups, [one.stretches for one in done])
    for job, ids in zip(jobs, tables, strict=True):
        with outputs.file(f"{job.source.name}.txt") as path, path.open("w") as file:
            for lot in final_boxes(job.file("rows"), ids):
                append_tracks(file, lot)
    labels = {group.id: f"{group.id} {group.name or group.cls}" for group in groups}
    for job, ids in zip(jobs, tables, strict=True) if draw else ():
        with outputs.file(f"{job.source.name}.mp4") as path:
            drawing.draw(job.source.video, final_boxes(job.file("rows"), ids), labels, path)
    return len(groups), rows


def _always_named(settings: Settings, names: list[tuple[int, str]]) -> set[str]:
    return Classes(dict(names)).chosen(settings.always_name, "always_name")
