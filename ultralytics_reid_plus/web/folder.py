"""A folder of `reidplus track`'s results, as the page sees it.

A correction is in the log when `correct` returns, and the page shows it. In a large folder, and one with videos, the
files follow when the user pauses, or at the latest on `close`.
"""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..common import log, paths
from ..common.arrays import Floats, Pixels
from ..common.places import places_of
from ..corrections.commands import Command
from ..formats.tables import as_text
from ..gallery.store import queries
from ..gallery.store.identities import Store
from ..recordings import plan
from ..recordings.correct import Corrector
from ..recordings.joining.anchors import Footage
from ..recordings.joining.questions import is_worth_asking
from ..recordings.manifest import WORK
from ..recordings.output import digest
from ..recordings.output.digest import Digest, DigestSide, DigestVisit, PieceKey
from ..recordings.output.search import PassSearch
from ..recordings.tracking import boxes, passes
from ..recordings.tracking.pieces import Piece
from ..recordings.tracking.reels import File, Reel
from .base import CachedCollection, cached, first_frame, individuals_of, rows_in, subject_of
from .collection import (
    About,
    CameraView,
    Individual,
    LogEntry,
    OpenQuestion,
    PhotoObject,
    PlaceCount,
    QuestionSide,
    SearchHit,
    TableName,
    VisitFootage,
    VisitRecord,
)

FEW_BOXES = 20_000  # up to which the files are written at once
PAUSE_SECONDS = 3.0  # without a correction, after which the files of a larger folder are written
BREAK_SECONDS = 1.0  # without a box, at which a path is broken


class _SupersededError(Exception):
    """Another correction waits, so the files that are being written would be out of date at once."""


class FolderCollection(CachedCollection):
    """A `Collection`. `gallery` takes the place of the address that the run saved."""

    def __init__(self, folder: str | Path, gallery: str | None = None, detector: Any = None) -> None:
        super().__init__(detector)
        self._corrector = Corrector(Path(folder), gallery)
        self._folder = Path(folder).expanduser().absolute()
        self._work = self._folder / WORK
        self._gallery = gallery
        self._changing = threading.RLock()  # held while the corrector works
        self._waiting: set[int] = set()  # the threads that wait for it, or hold it, for a user
        self._writer: threading.Timer | None = None
        self._failures: dict[str, str] = {}  # by task: why it could not be done
        self._followed = ""  # the stamp of the gallery's log that the results were last brought up to
        address = self._run()[0].settings.gallery
        self._store = Store(address, create=False) if address else None
        try:
            is_written = self._digest().written
        except (FileNotFoundError, ValueError):
            self._corrector.refresh(files=False)
            is_written = False
        if not is_written:
            self._write_later()
        self.prepared = threading.Event()  # set once the pieces are joined, for which a correction would wait
        threading.Thread(target=self._prepare, daemon=True).start()

    def version(self) -> str:
        self._follow_gallery()
        return f"{self._stamp()}-{len(self._failures)}"

    def about(self) -> About:
        self.version()
        notes = [*self._digest().notes, *self._failures.values()]
        if not self._digest().written and not self._failures:
            notes.append("The tables and charts don't have the latest corrections yet. They follow in a moment.")
        return About("folder", self._folder.name, self._run()[0].zone, notes)

    @cached
    def individuals(self) -> Mapping[int, Individual]:
        return individuals_of(self._digest().objects, self.visits().values(), {})

    @cached
    def visits(self) -> Mapping[str, VisitRecord]:
        reels = self._run()[0].reels
        visits = {}
        for key, one in self._visits().items():
            pictures = [_picture_key(reels, piece) for piece in one.pictures]
            footage = one.file, one.first_frame, one.last_frame
            visits[key] = VisitRecord(key, one.id, one.camera, one.start, one.end, *footage, pictures)
        return visits

    def rows(self, table: TableName) -> list[dict[str, str]]:
        """They never wait for the files to be written, and `about` says when they lag."""
        self.version()
        return self._rows(f"{table}.csv")

    def csv(self, table: TableName) -> bytes:
        self.version()
        if not self._digest().written:
            with self._changing:
                self._write_now()
        return (self._folder / f"{table}.csv").read_bytes()

    def picture(self, key: str) -> bytes | None:
        reels = self._run()[0].reels
        kind, _, rest = key.partition("-")
        if kind == "name" and self._store and rest.isdecimal() and len(rest) < 10:
            return queries.thumbnails(self._store, [int(rest)]).get(int(rest))
        reel_key, _, stretch = rest.rpartition("-")
        reel = next((number for number, one in enumerate(reels) if one.key == reel_key), None)
        if reel is None or not stretch.isdecimal() or len(stretch) > 9:
            return None
        if kind == "camera":
            is_shown = any(camera.picture == key for camera in self.cameras())
            return first_frame(Path(reels[reel].files[0].video)) if is_shown else None
        piece = self._pass(reel_key)[1].get(int(stretch))
        return piece.picture if piece and kind == "piece" else None

    def footage(self, visit: str) -> list[VisitFootage]:
        one = self._visits().get(visit)
        parts = []
        for file, table in self._boxes(one) if one else ():
            if file.is_unchanged():
                frames = table[:, boxes.FRAME].astype(np.int64)
                seconds = table[:, boxes.SECOND]
                ends = int(frames[0]), int(frames[-1]), float(seconds[0]), float(seconds[-1])
                began = file.recording.began
                parts.append(VisitFootage(Path(file.video), file.name, began, *ends, frames, seconds, table[:, 2:6]))
        return parts

    def paths(self, id: int) -> dict[str, list[Floats]]:
        sizes = {reel.camera: reel.files[0].size for reel in reversed(self._run()[0].reels)}
        found: dict[str, list[Floats]] = defaultdict(list)
        for visit in (one for one in self._visits().values() if one.id == id):
            for file, table in self._boxes(visit):
                feet = (table[:, 2:4] + table[:, 4:6] * (0.5, 1)) * np.divide(sizes[visit.camera], file.size)
                breaks = np.flatnonzero(np.diff(table[:, boxes.SECOND]) > BREAK_SECONDS) + 1
                found[visit.camera] += np.split(feet, breaks)
        return dict(found)

    @cached
    def questions(self) -> list[OpenQuestion]:
        results = self._digest()
        questions = []
        for number, a, b, joined, doubt, seconds in results.questions:
            answers = Command("answer", answers={number: True}), Command("answer", answers={number: False})
            stakes = doubt, seconds, is_worth_asking(doubt, seconds)
            questions.append(OpenQuestion(f"q{number}", self._side(a), self._side(b), joined, *stakes, *answers))
        for number, side, name, given, doubt in results.names:
            key = f"v{number}"
            answers = Command("name", (key,), name=name), Command("reject", (key,), name=name)
            seconds = self.visits()[key].seconds
            stakes = doubt, seconds, is_worth_asking(doubt, seconds)
            named = self._side_of_name(name)
            questions.append(OpenQuestion(f"{key}-{named.id}", self._side(side), named, given, *stakes, *answers))
        return sorted(questions, key=lambda one: (not one.worth_asking, -one.value))

    @cached
    def log(self) -> list[LogEntry]:
        return [LogEntry(*entry) for entry in self._corrector.listed().items()]

    def correct(self, command: Command) -> list[str]:
        with self._turn():
            at_once = self._is_small()
            lines = self._corrector.correct(command, files=at_once)
            if not at_once:
                self._write_later()
            return lines

    def forget(self, id: int) -> list[str]:
        with self._turn():
            lines = self._corrector.forget(id)
            self._values.clear()  # which hold its pictures and vectors too
            return lines

    def search(self, photo: Pixels, found: PhotoObject | None = None, top: int = 5) -> list[SearchHit]:
        run = self._run()[0]
        visits = self._visits()
        done = [self._pass(reel.key) for reel in run.reels]
        classes = Counter(cls for _, cls in self._digest().objects.values())
        crop, cls = subject_of(photo, found, [cls for cls, _ in classes.most_common()])
        with self._searching:
            keys = [reel.key for reel in run.reels]
            search = self.remembered("search", keys, lambda: PassSearch(run, [one for one, _ in done]))
            hits = search.search(crop, cls, visits, [own for _, own in done], top)
        return [SearchHit(*hit) for hit in hits]

    @cached
    def cameras(self) -> list[CameraView]:
        views = []
        for name, reel in sorted({reel.camera: reel for reel in reversed(self._run()[0].reels)}.items()):
            is_shown = self._digest().with_stills and reel.files[0].is_unchanged()
            views.append(CameraView(name, reel.files[0].size, f"camera-{reel.key}-0" if is_shown else None))
        return views

    def places(self) -> dict[str, Any]:
        return self._run()[0].places

    @cached
    def place_counts(self) -> list[PlaceCount]:
        passages = defaultdict(list)
        for row in self._rows("places.csv"):
            passages[row["camera"], row["place"]].append(row)
        counts = []
        for camera, places in places_of(self.places()).items():
            for place in places:
                own = passages[as_text(camera), as_text(place.name)]
                stays = [float(row["seconds"]) for row in own if row["kind"] == "stay"]
                crossings = Counter(row["direction"] for row in own if row["kind"] == "crossing")
                visitors = len({row["id"] for row in own})
                totals = visitors, dict(sorted(crossings.items())), len(stays), sum(stays)
                counts.append(PlaceCount(camera, place.name, place.kind, *totals))
        return counts

    def save_places(self, places: Mapping[str, Any]) -> Path:
        with self._turn():
            return self._corrector.set_places(places)

    def close(self) -> None:
        with self._changing:
            if self._writer:
                self._writer.cancel()
                with self._reporting("written"):
                    self._write_now()
        if self._store:
            self._store.database.close()

    # Reading.

    def _stamp(self) -> str:
        return "-".join(paths.stamp(self._work / name) for name in ("run.json", digest.FILE))

    def _run(self) -> tuple[plan.Plan, plan.Outcome]:
        return self.remembered(
            "run", paths.stamp(self._work / "run.json"), lambda: plan.load(self._folder, self._gallery)
        )

    def _digest(self) -> Digest:
        return self.remembered("digest", paths.stamp(self._work / digest.FILE), lambda: digest.load(self._folder))

    @cached
    def _visits(self) -> dict[str, DigestVisit]:
        """One that a gallery has not stored has no number, and so a key that no command knows."""
        visits = self._digest().visits
        return {f"v{one.number}" if one.number else f"unstored{place}": one for place, one in enumerate(visits, 1)}

    def _rows(self, name: str) -> list[dict[str, str]]:
        path = self._folder / name
        return self.remembered(name, paths.stamp(path), lambda: rows_in(path.read_bytes()) if path.exists() else [])

    def _pass(self, key: str) -> tuple[passes.Pass, dict[int, Piece]]:
        """With its pieces, by their first stretch."""

        def load() -> tuple[passes.Pass, dict[int, Piece]]:
            done = passes.load(self._work, key)
            if done is None:
                raise ValueError(f"{self._work} is not whole. Run 'reidplus track' again with --overwrite.")
            return done, {piece.stretches[0]: piece for piece in done.pieces}

        return self.remembered(f"pass {key}", passes.stamps(self._work, [key]), load)

    def _boxes(self, visit: DigestVisit) -> Iterator[tuple[File, Floats]]:
        """For each file that has any: the visit's rows of `boxes.final_boxes`, in that file's frames and seconds."""
        run, outcome = self._run()
        rows = Footage(run.reels, self._work).rows
        for number, reel in sorted(enumerate(run.reels), key=lambda one: one[1].offset):
            for file in reel.files if reel.camera == visit.camera else ():
                first = max(visit.start - file.recording.began, 0) + file.seconds_before - 1e-3
                last = min(visit.end - file.recording.began, file.seconds) + file.seconds_before + 1e-3
                if first > last:
                    continue
                table = boxes.boxes_between(rows[number], outcome.labels[number], visit.id, first, last, reel.stride)
                table[:, boxes.FRAME] -= file.frames_before
                table[:, boxes.SECOND] -= file.seconds_before
                table = table[(table[:, boxes.FRAME] > 0) & (table[:, boxes.FRAME] <= file.frames)]
                if len(table):
                    yield file, table

    def _side(self, side: DigestSide) -> QuestionSide:
        reel, file = next(
            (reel, file) for reel in self._run()[0].reels for file in reel.files if file.name == side.file
        )
        time = file.recording.began + side.second
        one = self.individuals()[side.id]
        own = [visit for visit in one.visits if visit.camera == reel.camera]
        visit = min(own, key=lambda visit: max(visit.start - time, time - visit.end))
        picture = _picture_key(self._run()[0].reels, side.picture) if side.picture else None
        return QuestionSide(side.id, one.name, picture, visit.key, time, side.file, side.frame, side.second)

    def _side_of_name(self, name: str) -> QuestionSide:
        """The picture that the gallery has of a name, which is of its photos if it has any."""
        assert self._store
        with self._store.database.transaction():
            row = self._store.named(name)
        return QuestionSide(row.id if row else 0, name, f"name-{row.id}" if row and row.thumbnail else None, None, None)

    # Changing.

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """The corrector, for a user. Files that are being written in the background give way."""
        self._waiting.add(threading.get_ident())
        try:
            with self._changing:
                yield
        finally:
            self._waiting.discard(threading.get_ident())

    @contextmanager
    def _reporting(self, task: str) -> Iterator[None]:
        """For work that no request waits for: an error goes to the log and the page."""
        try:
            yield
            self._failures.pop(task, None)
        except (OSError, ValueError) as error:
            self._failures[task] = f"The folder's results could not be {task}: {error}"
            log.warn(self._failures[task])

    def _is_small(self) -> bool:
        run, outcome = self._run()
        count = sum(own for _, own in outcome.objects.values()) * max(reel.stride for reel in run.reels)
        return not run.video and count <= FEW_BOXES

    def _prepare(self) -> None:
        with self._changing, suppress(OSError, ValueError):  # the first correction meets the same error, and tells it
            self._corrector.prepare()
        self.prepared.set()

    def _follow_gallery(self) -> None:
        """Take in what was corrected or forgotten in the gallery itself."""
        stamp = queries.log_stamp(self._store) if self._store else ""
        if stamp in (self._followed, self._digest().gallery_log) or not self._changing.acquire(blocking=False):
            return
        try:
            self._followed = stamp
            with self._reporting("brought up to the gallery"):
                self._corrector.refresh(files=False)
                self._write_later()
        finally:
            self._changing.release()

    def _write_later(self) -> None:
        if self._writer:
            self._writer.cancel()
        self._writer = threading.Timer(PAUSE_SECONDS, self._write_in_a_pause)
        self._writer.daemon = True
        self._writer.start()

    def _write_in_a_pause(self) -> None:
        with self._changing:
            if self._writer is not threading.current_thread() or self._writer.finished.is_set():
                return
            try:
                with self._reporting("written"):
                    self._write_now(give_way=True)
            except _SupersededError:
                self._write_later()

    def _write_now(self, give_way: bool = False) -> None:
        def check() -> None:
            if give_way and self._waiting:
                raise _SupersededError

        if not self._digest().written:
            self._corrector.refresh(before_each_file=check)


def _picture_key(reels: list[Reel], piece: PieceKey) -> str:
    reel, stretch = piece
    return f"piece-{reels[reel].key}-{stretch}"
