"""`reidplus correct`: turns what a user says of ids into statements on the footage, and writes the results again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..common import paths
from ..common.settings import suggestion
from ..gallery import corrections
from ..gallery.enrolment import clean_name
from ..gallery.store.identities import Store
from . import plan, statements
from .joining.anchors import Footage
from .manifest import WORK
from .output.folder import Outputs, locked
from .plan import Outcome
from .second_pass import SecondPass
from .statements import Anchor, Kind, Statement
from .tracking.rows import NEAR_SECONDS

ANSWERS: dict[str, Kind] = {"same": "same", "different": "different"}


@contextmanager
def correcting(folder: Path, gallery: str | None = None) -> Iterator[Corrector]:
    """A corrector that has the folder to itself, as any other command has left it."""
    paths.check(folder, "The folder's path")
    with ExitStack() as stack:
        if (folder.expanduser() / WORK).is_dir():  # or else there is no run, which the corrector says
            stack.enter_context(locked(folder.expanduser().absolute()))
        yield Corrector(folder, gallery)


class Corrector:
    """Each method that corrects returns what changed, as lines of text."""

    def __init__(self, folder: Path, gallery: str | None = None) -> None:
        paths.check(folder, "The folder's path")
        self._folder = folder.expanduser().absolute()
        self._plan, self._outcome = plan.load(self._folder, gallery)
        self.statements = statements.read(self._folder)
        self._footage = Footage(self._plan.reels, self._folder / WORK)

    def merge(self, id: int, into: int) -> list[str]:
        if id == into:
            raise ValueError(f"Both ids are {id}. Give two different ones.")
        return self._add([Statement(kind="merge", said=f"merge {id} {into}", a=self._anchor(id), b=self._anchor(into))])

    def split(self, id: int, frame: int, name: str | None) -> list[str]:
        """An id's boxes from a frame on are of another object."""
        reels = self._plan.reels
        boxes = list(self._boxes(id))
        files = {reels[reel].file_at(row).name: None for reel, rows in boxes for row in np.unique(rows["frame"])}
        if name is None and len(files) > 1:
            raise ValueError(f"Id {id} is in several files: {', '.join(files)}. Say with --file which the frame is of.")
        name = next(iter(files)) if name is None else name if name in files else Path(name).stem
        if name not in files:
            raise ValueError(f"Id {id} is not in '{name}', but in {', '.join(files)}.{suggestion(name, list(files))}")
        reel, file = next((n, file) for n, own in enumerate(reels) for file in own.files if file.name == name)
        times = [(reels[n].offset + rows["second"], n, rows) for n, rows in boxes]
        own = np.concatenate([rows for _, n, rows in times if n == reel])
        later = own[(own["frame"] >= file.frames_before + frame) & (own["frame"] <= file.frames_before + file.frames)]
        turn = reels[reel].offset + later[0]["second"] if len(later) else -np.inf
        # Some way before, so that the two are still different boxes under a stride.
        end = turn - NEAR_SECONDS if any(time[0] < turn - NEAR_SECONDS for time, _, _ in times) else turn
        earlier = [(time[time < end][-1], n, rows[time < end][-1]) for time, n, rows in times if time[0] < end]
        if not earlier:
            first, last = (own["frame"][[0, -1]] - file.frames_before).clip(1, file.frames).tolist()
            raise ValueError(f"Id {id} is in frames {first} to {last} of {name}. Give a frame after the first of them.")
        _, *before = max(earlier, key=lambda one: one[0])
        a, b = self._footage.anchor(*before), self._footage.anchor(reel, later[0])
        return self._add([Statement(kind="split", said=f"split {id} --frame {frame}", a=a, b=b)])

    def drop(self, ids: Sequence[int]) -> list[str]:
        return self._add([Statement(kind="drop", said=f"drop {id}", a=self._anchor(id)) for id in dict.fromkeys(ids)])

    def name(self, id: int, name: str) -> list[str]:
        name = clean_name(name)
        return self._add([Statement(kind="name", said=f"name {id} {name}", a=self._anchor(id), name=name)], id)

    def answer(self, answers: Sequence[str]) -> list[str]:
        questions = self._outcome.questions
        new = []
        for answer in answers:
            number, _, word = answer.partition("=")
            if word.lower() not in ANSWERS or not number.isdecimal():
                raise ValueError(f"The answer is {answer!r:.40}, but must be like 1=same or 2=different.")
            if not 1 <= int(number) <= len(questions):
                raise ValueError(f"There is no question {number}: the report has {len(questions)}. Open it again.")
            a, b = questions[int(number) - 1]
            new.append(Statement(kind=ANSWERS[word.lower()], said=word.lower(), a=a, b=b))
        return self._add(new)

    def undo(self, number: int | None) -> list[str]:
        number = len(self.statements) if number is None else number
        if not 1 <= number <= len(self.statements):
            raise ValueError(f"There is no correction {number or 'to take back'}. 'list' shows them.")
        undone = self.statements.pop(number - 1)
        with ExitStack() as stack:
            outputs = self._outputs(stack)
            store = self._store(stack)
            for taught in reversed(undone.taught) if store else ():
                if store and any(one.number == taught for one in corrections.listed(store)):
                    corrections.undo(store, taught)
            return [f"Took back {undone}.", *self._write(SecondPass(self._folder, self._plan, store), outputs)]

    def _add(self, new: list[Statement], named: int = 0) -> list[str]:
        """Nothing is written unless all can hold."""
        with ExitStack() as stack:
            outputs = self._outputs(stack)
            store = self._store(stack)
            second = SecondPass(self._folder, self._plan, store)
            if store and named and self._outcome.visits.get(named):
                second.amend(self.statements, new)
                new = [new[0].model_copy(update={"taught": self._teach(store, named, str(new[0].name))})]
                second = SecondPass(self._folder, self._plan, store)
            return self._write(second, outputs, new)

    def _teach(self, store: Store, id: int, name: str) -> tuple[int, ...]:
        """An id that has a name keeps it for its other visits."""
        before = {one.number for one in corrections.listed(store)}
        visits = [f"v{number}" for number in self._outcome.visits[id]]
        for who in visits if self._outcome.objects[id][0] else [str(id)]:
            corrections.name(store, who, name)
        return tuple(one.number for one in corrections.listed(store) if one.number not in before)

    def _write(self, second: SecondPass, outputs: Outputs, new: Sequence[Statement] = ()) -> list[str]:
        second.amend(self.statements, new)
        self.statements += new
        with statements.writing(self._folder, self.statements):
            outcome = second.write(outputs)
        second.finish(outputs, outcome)
        *changes, count = _changes(self._outcome, outcome)
        return [*changes, f"{count} {self._plan.caveat}".strip()]

    def _outputs(self, stack: ExitStack) -> Outputs:
        files = [file for reel in self._plan.reels for file in reel.files]
        names = [file.name for file in files]
        videos = [Path(file.video) for file in files]
        missing = [video for video in videos if self._plan.video and not video.is_file()]
        if missing:
            raise FileNotFoundError(f"{missing[0]} is gone, so its video can't be drawn again. Put it back.")
        outputs = Outputs(self._folder, names, videos, self._plan.video, bool(self._plan.places), overwrite=True)
        return stack.enter_context(closing(outputs))

    def _store(self, stack: ExitStack) -> Store | None:
        if not self._plan.settings.gallery:
            return None
        store = Store(self._plan.settings.gallery, create=False)
        stack.enter_context(closing(store.database))
        return store

    def _boxes(self, id: int) -> Iterator[tuple[int, Any]]:
        """An id's rows in lots, each with its reel."""
        if id not in self._outcome.objects:
            raise ValueError(f"The results have no id {id}. The report and visits.csv show those that there are.")
        for reel, (rows, labels) in enumerate(zip(self._footage.rows, self._outcome.labels, strict=True)):
            if id in labels.ids or any(cut[2] == id for cut in labels.cuts):
                lots = (chunk[labels.of(chunk) == id] for chunk in rows.chunks())
                yield from ((reel, lot) for lot in lots if len(lot))

    def _anchor(self, id: int) -> Anchor:
        """The middle of an id's longest stretch."""
        stretches = (
            (reel, rows[rows["stretch"] == np.bincount(rows["stretch"]).argmax()]) for reel, rows in self._boxes(id)
        )
        reel, rows = max(stretches, key=lambda one: len(one[1]))
        return self._footage.anchor(reel, rows[len(rows) // 2])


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
