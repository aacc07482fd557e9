"""`track_recordings`: tracks video files, and writes their final ids, tables and report."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from ..common import log, paths
from ..common.places import read_places
from ..common.settings import read_settings
from ..detection import detector
from ..formats.recording import LAST_CHANGE, Start
from ..gallery.live import spool
from ..gallery.store.identities import Store
from . import statements
from .manifest import WORK
from .output import visits
from .output.folder import Outputs, locked
from .places import fitted_places
from .plan import INTERRUPTED, Plan, caveat_of
from .second_pass import SecondPass
from .tracking import reels, scheduler, times
from .tracking.files import File, find_sources, listed
from .tracking.first_pass import Job
from .tracking.passes import Pass, remove_passes
from .tracking.times import Source


@dataclass(frozen=True)
class Summary:
    count: int  # of different objects
    visits: list[visits.VisitRow]
    skipped: dict[str, str]  # each file that could not be used, with the reason
    unread: dict[str, float] = field(default_factory=dict)  # each damaged file, with the seconds that can't be read
    stand_ins: list[str] = field(default_factory=list)  # such as "the colour descriptor in place of OSNet"
    frames: int = 0  # of all the footage
    detected: int = 0  # how many of those were detected and tracked
    seconds: float = 0.0  # of footage

    @property
    def caveat(self) -> str:
        """Those three in a line, which is empty if they are."""
        return caveat_of(self.skipped, self.unread, self.stand_ins)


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
    count: int | None = None,
    places: File | None = None,
    video: bool = False,
    overwrite: bool = False,
    imgsz: int | None = None,
    stride: int | Literal["auto"] = "auto",
    executor: Executor | None = None,
) -> Summary:
    """Write final ids, tables and `report.html` for video files. Ctrl-C writes what there is, and is raised.

    Args:
        videos: Files, or folders of them.
        output: A folder.
        model: The detector. The default is yolo11n.pt, unless there are `detections`: a MOT `det.txt` for each video.
        tracker: Any keys of `botsort_reidplus.yaml`, as a mapping or a file, such as `camera` and `visit_gap`.
        classes: Those to track, by default all; or the one that `detections` are of, by default person.
        start: When each file began. With one time, a camera's files follow each other.
        timezone: That of the cameras' clocks, such as "Europe/Paris". A file's creation time is then read as local.
        count: How many objects there are, as in a tank. At most so many ids come out.
        places: A YAML file of lines and zones for each camera.
        video: Whether to draw the footage too.
        overwrite: Whether to replace an earlier run's results. No other file is ever replaced.
        stride: Track every so many frames, or with "auto" those that matter. The boxes between are interpolated.
        executor: Runs the first passes. Its workers must see the inputs and `output` under the same paths.
    """
    settings = read_settings(tracker)
    wanted = tuple(map(str, listed(classes)))
    labels = listed(detections)
    if labels and (model or len(wanted) > 1):
        raise ValueError("Files of detections take the detector's place, and are of one class. Give no more than that.")
    if settings.uses_detector_features:
        raise ValueError("The detector's features can't join tracks across files. Use another 'model' in the YAML.")
    if stride != "auto" and (not isinstance(stride, Integral) or int(stride) < 1):
        raise ValueError(f"'stride' is {stride!r}, but must be 1 or more, or 'auto'.")
    if count is not None and (isinstance(count, bool) or not isinstance(count, int) or count < 1):
        raise ValueError(f"'count' is {count!r}, but must be a whole number, 1 or more.")
    if labels and not wanted:
        wanted = ("person",)
    videos = listed(videos)
    for path in (*videos, *labels, *listed(model), output):
        paths.check(path, "A path")
    zone = times.read_zone(timezone)
    starts = [times.read_start(one, zone) for one in listed(start)]
    drawn = read_places(Path(places)) if places else {}
    sources, notes = find_sources(videos, labels, listed(settings.camera), starts, zone, drawn.keys())
    for note in notes:
        log.warn(note)

    shapes = fitted_places(drawn, sources)
    folder = Path(output).expanduser().absolute()
    work = folder / WORK

    with ExitStack() as stack:
        stack.enter_context(locked(folder))
        statements.read(folder)  # so that a damaged file is an error before hours of tracking
        numbers = statements.Numbers.read(folder)
        inputs = [path for source in sources for path in (source.video, source.detections) if path]
        outputs = Outputs(folder, [source.name for source in sources], inputs, video, bool(shapes), overwrite)
        stack.enter_context(closing(outputs))
        store = Store(settings.gallery) if settings.gallery else None
        recorded = {}
        if store:
            with stack.enter_context(closing(store.database)).transaction():
                recorded = store.encoders()
        weights = None if labels else detector.locate(os.fspath(model or detector.DEFAULT))
        chains = reels.chains(sources, zone)
        every = None if stride == "auto" else int(stride)
        jobs = [Job(chain, settings, weights, wanted, imgsz, every, recorded, work) for chain in chains]

        run = scheduler.run_all(jobs, executor or stack.enter_context(ThreadPoolExecutor(1)))
        for reason in run.skipped.values():
            log.warn(f"skipped a file: {reason}")
            notes.append(f"Skipped: {reason}")
        if not run.passes:
            raise run.stopped_by or ValueError(f"No file could be tracked. {next(iter(run.skipped.values()))}")
        if run.stopped_by:
            notes.append(INTERRUPTED)

        began, doubts = _starts(sources, run.passes, zone)
        made = reels.reels_of({job.name: (job.sources, done.parts) for job, done in run.passes.items()}, began)
        stand_ins = list(dict.fromkeys(phrase for done in run.passes.values() for phrase in done.stand_ins))
        caveat = caveat_of(run.skipped, run.unread, stand_ins)
        outputs.check_replaceable()  # again, before the gallery is changed: the first passes may have taken hours
        if store:
            spool.deliver(store)
            if settings.retention_days is not None:
                store.retain(settings.retention_days)
        plan = Plan(made, settings, zone, count, shapes, video, notes + doubts, caveat)
        second = SecondPass(folder, plan, store, numbers)
        second.amend(statements.read(folder, store))
        outcome = second.write(outputs)
        for job in jobs if not stand_ins else ():  # a pass with the real encoder is of use once that is back
            remove_passes(work, f"{job.key}-*", [reel.key for reel in made])
        second.finish(outputs, outcome)
        if run.stopped_by:
            log.warn(f"what was tracked so far is written to {output}.")
            raise run.stopped_by
    parts = [part for done in run.passes.values() for part in done.parts if not part.skipped]
    return Summary(
        second.count,
        second.visits,
        run.skipped,
        run.unread,
        stand_ins,
        frames=sum(part.frames for part in parts),
        detected=sum(part.detected for part in parts),
        seconds=sum(part.seconds for part in parts),
    )


def _starts(
    sources: Sequence[Source], passes: Mapping[Job, Pass], zone: tzinfo | None
) -> tuple[dict[Source, Start], list[str]]:
    """Tell when each file starts, and what was wrong with it. Those without a pass take their time too."""
    parts = {
        source: part for job, done in passes.items() for source, part in zip(job.sources, done.parts, strict=False)
    }
    lengths = {source: part.seconds for source, part in parts.items() if part.whole and not part.skipped}
    starts, notes = times.starts_of(sources, lengths, zone)
    for job in passes:
        for before, source in itertools.pairwise(job.sources):
            if starts[source].origin == LAST_CHANGE and before in parts:
                starts[source] = Start(starts[before].time + parts[before].seconds, f"the end of {before.video.name}")
    for source in (source for source, part in parts.items() if not part.skipped):
        text = datetime.fromtimestamp(starts[source].time).astimezone(zone).isoformat(timespec="seconds")
        log.info(f"{source.video} starts at {text}, by {starts[source].origin}.")
    notes += [note for done in passes.values() for note in done.notes]
    for note in notes:
        log.warn(note)
    return starts, notes
