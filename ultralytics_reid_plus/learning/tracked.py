"""A run of `reidplus track` as lessons: a piece of a track is one object, and pieces on screen together are not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ..common.arrays import Bools, Floats, Pixels, Records
from ..core.parameters import Parameters
from ..formats.video import Video
from ..recordings import plan, statements
from ..recordings.joining.groups import Group
from ..recordings.manifest import WORK
from ..recordings.second_pass import SecondPass
from ..recordings.tracking.reels import File, Reel
from ..recordings.tracking.rows import Labels, Rows
from . import picks
from .picks import FRAME, MOST_OWNERS, Picks, Take

USUAL_RUN = Path("runs/reidplus/track")
BLOCK_SECONDS = 60  # of footage that are taken together, where not all of it can be


def is_run(folder: Path) -> bool:
    return (folder / WORK / "run.json").is_file()


def run_of(videos: Sequence[Path]) -> Path | None:
    """The latest whole run on just these videos: in the default folder, or in one beside the videos or the user."""
    wanted = {video.resolve() for video in videos}
    beside = {Path.cwd(), *(video.parent for video in videos)}
    folders = [USUAL_RUN, *(work.parent for parent in beside for work in parent.glob(f"*/{WORK}"))]
    times = {folder: (folder / WORK / "run.json").stat().st_mtime for folder in folders if is_run(folder)}
    for folder in sorted(times, key=times.__getitem__, reverse=True):
        with suppress(ValueError):  # a run that is damaged is of no use, and may be of other videos
            files = [file for reel in plan.load(folder, None)[0].reels for file in reel.files]
            if {Path(file.video).resolve() for file in files} == wanted and all(map(File.is_unchanged, files)):
                return folder
    return None


def of_run(folder: Path, classes: Sequence[str], random: Generator) -> tuple[Picks, str]:
    """With the class that most of the crops are of."""
    run, _ = plan.load(folder, None)
    for file in (file for reel in run.reels for file in reel.files if not file.is_unchanged()):
        raise ValueError(f"{file.video} is gone, changed or tracked only in part. Run 'reidplus track' on it again.")
    second = SecondPass(folder, replace(run, count=None), None)
    second.amend(statements.read(folder))
    wanted = {cls.lower() for cls in classes if not cls.isdecimal()}
    owners = [group for group in second.constraints.sure_groups() if not wanted or group.cls.lower() in wanted]
    if not owners:
        raise ValueError(f"Nothing was tracked{' of that class' if wanted else ''}. Check --class and the detector.")
    owners = _some(owners, random)
    for number, group in enumerate(owners, 1):
        group.id = number

    boxes = np.array([sum(piece.boxes for piece in group.pieces) for group in owners])
    chance = picks.chances(boxes, np.array([group.seconds for group in owners]))
    labels = second.labels_of(owners)
    takes: list[Take] = []
    for reel, own in zip(run.reels, labels, strict=True):
        rows = Rows(folder / WORK / f"{reel.key}.rows")
        tables = [picks.thinned(_table(chunk, own, reel), chance, random) for chunk in rows.chunks()]
        takes += _by_file(np.concatenate([np.empty((0, 7)), *tables]), reel)
    names = [group.cls for group in owners]
    return picks.of_takes(takes, _apart(owners, second), labelled=False), max(sorted(set(names)), key=names.count)


def _some(groups: list[Group], random: Generator) -> list[Group]:
    """Whole blocks of time, so that objects stay with those that they were on screen with."""
    blocks = defaultdict(list)
    for group in groups:
        blocks[min(group.slots), group.period[0] // BLOCK_SECONDS].append(group)
    lots = list(blocks.values())
    return [group for place in random.permutation(len(lots)) for group in lots[place]][:MOST_OWNERS]


def _table(rows: Records, labels: Labels, reel: Reel) -> Floats:
    return np.column_stack([rows["frame"], reel.offset + rows["second"], labels.of(rows) - 1, rows["xyxy"]])


def _by_file(boxes: Floats, reel: Reel) -> Iterator[Take]:
    for file in reel.files:
        own = boxes[(boxes[:, FRAME] > file.frames_before) & (boxes[:, FRAME] <= file.frames_before + file.frames)]
        own[:, FRAME] -= file.frames_before
        yield Take(reel.camera, own, partial(_frames, Path(file.video)))


def _frames(video: Path) -> Iterator[tuple[int, Pixels]]:
    return ((frame.number, frame.image) for frame in Video(video).frames())


def _apart(owners: Sequence[Group], second: SecondPass) -> Bools:
    """For a moment, two pieces may be two boxes on one object."""
    firsts, lasts = np.array([group.period for group in owners]).T
    apart = np.zeros((len(owners), len(owners)), bool)
    for a, b in zip(*np.nonzero(np.triu((firsts[:, None] < lasts) & (firsts < lasts[:, None]), 1)), strict=True):
        shared = sum(min(before.last, after.last) - after.first for before, after in owners[a].together(owners[b]))
        apart[a, b] = shared > Parameters.same_seconds
    for a, b in second.constraints.stated_apart(owners):
        apart[a, b] = True
    return apart | apart.T
