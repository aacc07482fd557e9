"""`reidplus correct`: adds to a folder's log of corrections or removes from it, and writes the results again.

With a gallery, an entry is in the gallery's log, under one number. `corrections.json` then has its boxes in the
footage, and follows the gallery in whether it holds.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path

from ..common import paths
from ..corrections.commands import Command
from ..corrections.entries import Statement
from ..gallery import corrections
from ..gallery.live import spool
from ..gallery.store.identities import Store
from . import plan, statements
from .joining.anchors import Footage
from .joining.pointing import Pointer
from .manifest import WORK
from .output.folder import Outputs, locked
from .plan import INTERRUPTED, Outcome
from .second_pass import SecondPass
from .statements import Numbers

BY_BOXES = ("split", "swap", "answer")  # the verbs that may cut a visit in two, which a gallery alone can't


class Corrector:
    """The results in a folder. `gallery` takes the place of the address that the run saved."""

    def __init__(self, folder: Path, gallery: str | None = None) -> None:
        paths.check(folder, "The folder's path")
        self._folder = folder.expanduser().absolute()
        self._gallery = gallery

    def correct(self, command: Command) -> list[str]:
        """Carry it out whole, and return what changed as lines of text. After an error, nothing has changed."""
        with ExitStack() as stack:
            if command.verb != "list" and (self._folder / WORK).is_dir():  # else loading says that there is no run
                stack.enter_context(locked(self._folder))
            run, outcome = plan.load(self._folder, self._gallery)
            store = Store(run.settings.gallery, create=False) if run.settings.gallery else None
            if store:
                stack.enter_context(closing(store.database))
                spool.deliver(store)
            edit = _Edit(self._folder, run, outcome, store)
            if command.verb == "list":
                return [f"{number}. {text}" for number, text in edit.listed().items()] or ["No corrections."]
            return edit.carry_out(command)


class _Edit:
    """One command, on a folder that is locked."""

    def __init__(self, folder: Path, run: plan.Plan, outcome: Outcome, store: Store | None) -> None:
        self._folder = folder
        self._plan = run
        self._outcome = outcome
        self._store = store
        self._entries = statements.read(folder, store)
        self._numbers = Numbers.read(folder)
        self._numbers.last_entry = max([self._numbers.last_entry, *(entry.number for entry in self._entries)])
        names = {id: name for id, (name, _) in outcome.objects.items()}
        footage = Footage(run.reels, folder / WORK)
        self._pointer = Pointer(footage, outcome.labels, names, outcome.visits, self._numbers.questions)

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

    def carry_out(self, command: Command) -> list[str]:
        """All is written aside first. Only then do the results, the gallery and the log change, in that order."""
        store = self._store
        transaction = store.database.transaction(write=True) if store else nullcontext()
        with closing(self._outputs()) as outputs, ExitStack() as saved, transaction:
            if store:
                store.database.allow_idling()
            lines = [self._undo(command.number)] if command.verb == "undo" else []
            new = [] if lines else self._new_entries(command)
            second = SecondPass(self._folder, self._plan, store, self._numbers)
            second.amend(self._entries, new)
            if store and command.verb in BY_BOXES:
                new = second.share(new, self._numbers.last_entry)
            elif store and new:
                new = self._share(store, command, new)
                second = SecondPass(self._folder, self._plan, store, self._numbers)
                second.amend([*self._entries, *new])
            self._numbers.last_entry = max([self._numbers.last_entry, *(entry.number for entry in new)])
            outcome = second.stage(outputs)
            second.stage_videos(outputs, outcome)
            saved.enter_context(second.saving(outcome))
            saved.enter_context(statements.saving(self._folder, [*self._entries, *new]))
            outputs.publish(finished=INTERRUPTED not in self._plan.notes)
        *changes, count = _changes(self._outcome, outcome)
        return [*lines, *changes, f"{count} {self._plan.caveat}".strip()]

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

    def _outputs(self) -> Outputs:
        files = [file for reel in self._plan.reels for file in reel.files]
        names = [file.name for file in files]
        videos = [Path(file.video) for file in files]
        missing = [video for video in videos if self._plan.video and not video.is_file()]
        if missing:
            raise FileNotFoundError(f"{missing[0]} is gone, so its video can't be drawn again. Put it back.")
        return Outputs(self._folder, names, videos, self._plan.video, bool(self._plan.places), overwrite=True)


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
