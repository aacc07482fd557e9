"""`reidplus correct`: adds to a folder's log of corrections or removes from it, and writes the results again.

With a gallery, an entry is in the gallery's log, under one number. `corrections.json` then has its boxes in the
footage, and follows the gallery in whether it holds.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common import paths, places
from ..corrections.commands import Command
from ..corrections.entries import Statement
from ..gallery import corrections, enrolment
from ..gallery.live import spool
from ..gallery.store.identities import Store
from . import plan, statements
from .joining.anchors import Footage
from .joining.pointing import Pointer
from .manifest import WORK
from .output.folder import Outputs, locked
from .plan import INTERRUPTED, Outcome
from .second_pass import Joined, SecondPass
from .statements import Numbers

BY_BOXES = ("split", "swap", "answer", "differ")  # the verbs that may cut a visit in two, as a gallery can't


class Corrector:
    """The results in a folder. `gallery` takes the place of the address that the run saved."""

    def __init__(self, folder: Path, gallery: str | None = None) -> None:
        paths.check(folder, "The folder's path")
        self._folder = folder.expanduser().absolute()
        self._gallery = gallery
        self._joined: Joined | None = None  # kept, since no correction changes it

    def correct(self, command: Command, *, files: bool = True) -> list[str]:
        """Carry it out whole, and return what changed as lines of text. After an error, nothing has changed.

        Without `files`, the tables, the report and the videos stay as they are until `refresh` or the next command.
        """
        if command.verb == "list":
            return [f"{number}. {text}" for number, text in self.listed().items()] or ["No corrections."]
        with self._editing() as edit:
            return edit.carry_out(command, files)

    def listed(self) -> dict[int, str]:
        """The corrections that hold, by number."""
        with self._editing(lock=False) as edit:
            return edit.listed()

    def prepare(self) -> None:
        """Do now what would slow the first correction down. No other method may run meanwhile."""
        with self._editing(lock=False) as edit:
            edit.prepare()

    def refresh(self, *, files: bool = True, before_each_file: Callable[[], None] | None = None) -> None:
        """Bring the results up to the folder's log and the gallery's. An error of the callback stops that."""
        with self._editing() as edit:
            edit.carry_out(None, files, before_each_file)

    def forget(self, id: int) -> list[str]:
        """Erase an object's pictures, vectors and rows for good, in the gallery too."""
        with self._editing() as edit:
            return edit.forget(id)

    def set_places(self, content: Mapping[str, Any]) -> Path:
        """Count again at other places, given as in a places file. Returns such a file, in the folder."""
        with self._editing() as edit:
            return edit.set_places(content)

    @contextmanager
    def _editing(self, lock: bool = True) -> Iterator[_Edit]:
        with ExitStack() as stack:
            if lock and (self._folder / WORK).is_dir():  # else loading says that there is no run
                stack.enter_context(locked(self._folder))
            run, outcome = plan.load(self._folder, self._gallery)
            store = Store(run.settings.gallery, create=False) if run.settings.gallery else None
            if store:
                stack.enter_context(closing(store.database))
                spool.deliver(store)
            yield _Edit(self._folder, run, outcome, store, self._joined_for)

    def _joined_for(self, run: plan.Plan) -> Joined:
        if self._joined is None or not self._joined.holds_for(self._folder, run):
            self._joined = Joined(self._folder, run)
        return self._joined


class _Edit:
    """One command, on a folder that is locked."""

    def __init__(
        self,
        folder: Path,
        run: plan.Plan,
        outcome: Outcome,
        store: Store | None,
        joined_for: Callable[[plan.Plan], Joined],
    ) -> None:
        self._folder = folder
        self._joined_for = joined_for
        self._plan = run
        self._outcome = outcome
        self._store = store
        self._entries = statements.read(folder, store)
        self._numbers = Numbers.read(folder)
        self._numbers.last_entry = max([self._numbers.last_entry, *(entry.number for entry in self._entries)])
        names = {id: name for id, (name, _) in outcome.objects.items()}
        self._footage = Footage(run.reels, folder / WORK)
        self._pointer = Pointer(self._footage, outcome.labels, names, outcome.visits, self._numbers.questions)

    def listed(self) -> dict[int, str]:
        """By number: the folder's entries, and those that were made in its gallery of this run's visits."""
        texts = {entry.number: str(entry) for entry in self._entries}
        if self._store:
            shared = {n for entry in self._entries if statements.is_shared(entry, self._store) for n in entry.taught}
            visits = {visit for own in self._outcome.sightings.values() for visit in own}
            for one in corrections.listed(self._store):
                if one.number not in shared and not visits.isdisjoint(one.visits):
                    texts.setdefault(one.number, str(one))
        return dict(sorted(texts.items()))

    def carry_out(
        self, command: Command | None, files: bool = True, before_each_file: Callable[[], None] | None = None
    ) -> list[str]:
        """All is written aside first. Only then do the results, the gallery and the log change, in that order."""
        store = self._store
        transaction = store.database.transaction(write=True) if store else nullcontext()
        outputs = self._outputs(before_each_file) if files else None
        with closing(outputs) if outputs else nullcontext(), ExitStack() as saved, transaction:
            if store:
                store.database.allow_idling()
            lines = [self._undo(command.number)] if command and command.verb == "undo" else []
            new = [] if lines or not command else self._new_entries(command)
            second = self._second_pass()
            second.amend(self._entries, new)
            if store and command and command.verb in BY_BOXES:
                new = second.share(new, self._numbers.last_entry)
            elif store and command and new:
                new = self._share(store, command, new)
                second = self._second_pass()
                second.amend([*self._entries, *new])
            self._numbers.last_entry = max([self._numbers.last_entry, *(entry.number for entry in new)])
            outcome = second.decide(thorough=files)
            if outputs:
                second.stage_tables(outputs, outcome)
                second.stage_videos(outputs, outcome)
            saved.enter_context(second.saving(outcome))
            saved.enter_context(statements.saving(self._folder, [*self._entries, *new]))
            if outputs:
                outputs.publish(finished=INTERRUPTED not in self._plan.notes)
        *changes, count = _changes(self._outcome, outcome)
        return [*lines, *changes, f"{count} {self._plan.caveat}".strip()]

    def prepare(self) -> None:
        joined = self._joined_for(self._plan)
        SecondPass(self._folder, self._plan, self._store, self._numbers, joined)  # it finds the gallery's visits
        joined.missed = joined.joiner.missed([group for group in joined.groups if group.id])

    def forget(self, id: int) -> list[str]:
        self._pointer.id_of(str(id))
        self._outputs().close()  # so that what would stop the writing does so before anything is erased
        second = self._second_pass()
        second.amend(self._entries)
        second.mark_forgotten(id, self._outcome)
        if self._store and self._outcome.sightings.get(id):
            enrolment.forget(self._store, [str(id)])
        self._entries = [kept for entry in self._entries if (kept := self._without_name_of(id, entry))]
        *_, count = self.carry_out(None)
        videos = ["The videos still show everyone who was filmed."] if self._plan.video else []
        return [f"Id {id} is forgotten.", *videos, count]

    def set_places(self, content: Mapping[str, Any]) -> Path:
        shapes = places.shapes_of({camera: own for camera, own in content.items() if own != {}})
        sizes = {reel.camera: reel.files[0].size for reel in reversed(self._plan.reels)}
        places.check_cameras(shapes, sizes)
        for camera, own in shapes.items():
            places.check_fit(camera, own, sizes[camera])
        names = (f"places{number or ''}.yaml" for number in itertools.count())
        path = next(path for name in names if self._may_hold_places(path := self._folder / name))
        self._plan.places = places.content_of(shapes)
        self.carry_out(None)
        if shapes:
            places.write_places(path, shapes)
        else:
            path.unlink(missing_ok=True)
        return path

    def _may_hold_places(self, path: Path) -> bool:
        """A file may be replaced only if it has the very places that are being changed."""
        with suppress(OSError, ValueError):
            stored, own = (places.shapes_of(one) for one in (places.read_places(path), self._plan.places))
            return places.content_of(stored) == places.content_of(own)
        return not path.exists()

    def _without_name_of(self, id: int, entry: Statement) -> Statement | None:
        """An entry that named the object goes. If it set a visit apart, that part stays, so that later ids do too."""
        spot = self._footage.find(entry.a) if entry.a and entry.kind == "name" else None
        if spot is None:
            return entry
        row = np.array([(spot.frame, spot.stretch)], [("frame", int), ("stretch", int)])
        if self._outcome.labels[spot.reel].of(row)[0] != id:
            return entry
        return entry.model_copy(update={"kind": "drop", "said": "drop", "name": None}) if entry.stay else None

    def _second_pass(self) -> SecondPass:
        return SecondPass(self._folder, self._plan, self._store, self._numbers, self._joined_for(self._plan))

    def _undo(self, number: int | None) -> str:
        texts = self.listed()
        number = max(texts, default=0) if number is None else number
        if number not in texts:
            raise ValueError(f"There is no correction {number or 'to take back'}. 'list' shows them.")
        entry = next((entry for entry in self._entries if entry.number == number), None)
        if entry is not None:
            self._entries.remove(entry)
        if self._store and (entry is None or statements.is_shared(entry, self._store)):
            logged = {one.number for one in corrections.listed(self._store)}
            for shared in sorted(logged.intersection(entry.taught if entry else [number]), reverse=True):
                corrections.undo(self._store, shared)
        return f"Took back {texts[number]}."

    def _new_entries(self, command: Command) -> list[Statement]:
        """Numbered, and without those that say again what holds already."""
        known = {_meaning(entry) for entry in self._entries if entry.kind in ("same", "different", "drop")}
        known |= set(map(_meaning, self._entries[-1:]))
        entries = [entry for entry in self._pointer.entries(command) if _meaning(entry) not in known]
        first = self._numbers.last_entry + 1
        return [entry.model_copy(update={"number": number}) for number, entry in enumerate(entries, first)]

    def _share(self, store: Store, command: Command, new: Sequence[Statement]) -> list[Statement]:
        """Log the entries in the gallery, and return them with their numbers there."""
        shared = []
        last = self._numbers.last_entry
        for entry in new:
            whom = (entry.said.removeprefix("drop "),) if command.verb == "drop" else command.whom
            number = self._log(store, replace(command, whom=whom, name=entry.name), last)
            last = number or last + 1
            link = {"gallery": store.serial, "taught": (number,)} if number else {}
            shared.append(entry.model_copy(update={"number": last, **link}))
        return shared

    def _log(self, store: Store, command: Command, after: int) -> int:
        """Returns the entry's number, or 0 if the gallery has nothing to change, as for a file that is not whole."""
        ids = [self._pointer.id_of(who) for who in command.whom]
        if not all(map(self._outcome.sightings.get, ids)):
            return 0
        who = command.whom[0]
        has_name = self._outcome.objects[ids[0]][0] is not None
        # Visits in other footage are not dropped, and keep the name that they have.
        narrowed = command.verb == "drop" or (has_name and command.verb != "merge")
        only = self._outcome.sightings[ids[0]] if narrowed and not self._pointer.visit_of(who) else []
        (done,) = corrections.add(store, command, only, after)
        return done.number if done.number > after else 0

    def _outputs(self, before_each_file: Callable[[], None] | None = None) -> Outputs:
        files = [file for reel in self._plan.reels for file in reel.files]
        names = [file.name for file in files]
        videos = [Path(file.video) for file in files]
        missing = [video for video in videos if self._plan.video and not video.is_file()]
        if missing:
            raise FileNotFoundError(f"{missing[0]} is gone, so its video can't be drawn again. Put it back.")
        outputs = Outputs(self._folder, names, videos, self._plan.video, bool(self._plan.places), overwrite=True)
        outputs.before_each_file = before_each_file
        return outputs


def _meaning(entry: Statement) -> tuple[object, ...]:
    return entry.kind, entry.name, entry.a, entry.b, entry.later, entry.stay


def _changes(old: Outcome, new: Outcome) -> list[str]:
    lines = []
    for id in sorted(old.objects.keys() | new.objects.keys()):
        name, boxes = new.objects.get(id, (None, 0))
        former, before = old.objects.get(id, (None, 0))
        if not boxes or not before:
            lines.append(f"Id {id} is new, with {boxes} boxes." if boxes else f"Id {id} is gone.")
        elif boxes != before:
            lines.append(f"Id {id} has {boxes} boxes, where it had {before}.")
        if boxes and name != former:
            lines.append(f"Id {id} is called {name}." if name else f"Id {id} has no name now.")
    return [*(lines or ["No id changed."]), f"Counted {len(new.objects)}, where it was {len(old.objects)}."]
