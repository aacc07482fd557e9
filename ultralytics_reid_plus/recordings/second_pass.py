"""From all first passes to objects and their visits, and from those to the outputs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

from ..common import log
from ..common.classes import Classes
from ..common.places import places_of
from ..gallery.store import Store
from . import drawing, final, passes, plan, report
from .amending import Amender, ConflictError
from .boxes import final_boxes
from .filing import Filing
from .groups import Group
from .joining import Joiner
from .outputs import Outputs
from .plan import WORK, Outcome, Plan
from .questions import questions_of, write_questions
from .rows import Labels
from .spots import Footage
from .statements import Statement
from .tables import write_boxes, write_passages
from .visits import VisitRow, visits_of, write_visits


class SecondPass:
    def __init__(self, folder: Path, plan: Plan, store: Store | None) -> None:
        """Join the pieces. `amend` and then `write` go on from there."""
        self._folder = folder
        self._plan = plan
        self._notes = list(plan.notes)
        done = [_pass_of(folder / WORK, reel.key) for reel in plan.reels]
        self._stretches = [one.stretches for one in done]
        self._classes = Classes(dict(done[0].names))
        self._footage = Footage(plan.reels, folder / WORK)
        lines = [reel.line for reel in plan.reels]
        pieces, spaces = final.pooled(done, lines)
        self._joiner = Joiner(lines, spaces, plan.settings)
        self.amender = Amender(final.visitors(pieces, self._joiner, plan.count), self._joiner, self._footage)
        self._filing = store and Filing(store, plan.settings, spaces, self._footage, self._joiner, self.amender)
        self.count = 0
        self.visits: list[VisitRow] = []

    def amend(self, earlier: Sequence[Statement], new: Sequence[Statement] = ()) -> None:
        """An `earlier` statement that can't hold in this run gets a warning, and a `new` one an error."""
        notes = self._filing.amend() if self._filing else []
        for number, statement in enumerate([*earlier, *new], 1):
            if statement.taught and self._filing:
                continue
            try:
                self.amender.apply(statement, f"correction {number}")
            except ConflictError as error:
                if number > len(earlier):
                    raise ValueError(f"'{statement}' can't hold: {error}. Nothing was changed.") from None
                notes.append(f"Correction {number}, {statement}, is kept but not applied: {error}.")
        if self._plan.count:
            self.amender.limit(self._plan.count)
        for note in notes:
            log.warn(note)
        self._notes += notes

    def write(self, outputs: Outputs, whole: bool = True) -> Outcome:
        """The drawn videos are left out unless the run is `whole`."""
        settings = self._plan.settings
        reels = self._plan.reels
        groups = sorted((group for group in self.amender.groups if group.id), key=lambda group: group.id)
        if self._filing:
            groups = self._filing.file(groups, self._classes.chosen(settings.always_name, "always_name"))
        labels = self.labels_of(groups)
        numbers = self._filing.numbers if self._filing else None
        visits = visits_of(groups, reels, settings.visit_gap, self._plan.zone, numbers)
        questions = questions_of(groups, self._joiner.missed(groups), self._footage, self.amender.is_stated)
        self.count = len(groups)
        self.visits = [visit for _, visit in visits]

        with outputs.file("visits.csv") as path:
            write_visits(path, visits)
        with outputs.file("questions.csv") as path:
            write_questions(path, questions)
        places = places_of(self._plan.places)
        passages = write_boxes(outputs, self._footage, labels, groups, places, settings.visit_gap, self._plan.zone)
        if places:
            with outputs.file("places.csv") as path:
                write_passages(path, passages, groups, self._plan.zone)
        page = report.page(self._plan, groups, self.visits, questions, places, passages, self._notes)
        with outputs.file("report.html") as path:
            path.write_text(page, "utf-8", "replace")
        outputs.publish()

        outcome = Outcome(labels, questions=[(question.a.anchor, question.b.anchor) for question in questions])
        outcome.objects = {group.id: (group.name, sum(piece.boxes for piece in group.pieces)) for group in groups}
        for (id, *_), number in (numbers or {}).items():
            outcome.visits.setdefault(id, []).append(number)
        plan.save(self._folder, self._plan, outcome)
        if whole and self._plan.video:
            self._draw(outputs, outcome, {group.id: f"{group.id} {group.name or group.cls}" for group in groups})
        if whole:
            outputs.finish()
        return outcome

    def labels_of(self, groups: Sequence[Group]) -> list[Labels]:
        """For each reel. The pieces of no such group get 0."""
        ids = {piece: 0 for group in self.amender.groups for piece in group.pieces}
        ids |= {piece: group.id for group in groups for piece in group.pieces}
        return final.labels_of(ids, self._stretches)

    def _draw(self, outputs: Outputs, outcome: Outcome, texts: dict[int, str]) -> None:
        for reel, rows, labels in zip(self._plan.reels, self._footage.rows, outcome.labels, strict=True):
            lots = reel.by_file(final_boxes(rows, labels, reel.stride))
            for file, own in itertools.groupby(lots, key=lambda one: one[0]):
                with outputs.file(f"{file.name}.mp4") as path:
                    drawing.draw(Path(file.video), (lot for _, lot in own), texts, path)
                outputs.publish()


def _pass_of(work: Path, key: str) -> passes.Pass:
    done = passes.load(work / f"{key}.done", work / f"{key}.rows")
    if done is None:
        raise ValueError(f"{work} is not whole. Run 'reidplus track' again with --overwrite; corrections are kept.")
    return done
