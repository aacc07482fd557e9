"""Joins the tracks of all first passes into objects, applies the corrections, and writes the results."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common import log
from ..common.classes import Classes
from ..common.places import places_of
from ..corrections.entries import Statement
from ..gallery.export import known_before
from ..gallery.store import corrections, queries
from ..gallery.store.identities import Store
from . import forgetting, plan, statements
from .filing import Filing
from .joining import numbering
from .joining.anchors import Footage
from .joining.constraints import ConflictError, Constraints
from .joining.groups import Group, Join
from .joining.joiner import Joiner
from .joining.pointing import VisitFrames
from .joining.questions import doubtful_names, questions_of, write_questions
from .manifest import WORK
from .output import digest, report
from .output.folder import Outputs
from .output.tables import write_boxes, write_passages, write_totals
from .output.visits import VisitRow, visits_of, write_visits
from .plan import INTERRUPTED, Outcome, Plan
from .statements import Numbers
from .tracking import passes
from .tracking.boxes import final_boxes
from .tracking.rows import Labels


class Joined:
    """The pieces of a run's passes, joined as they are before any correction. Second passes may share it in turn."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        work = folder / WORK
        self._basis = self._basis_of(folder, plan)
        done = [_pass_of(work, reel.key) for reel in plan.reels]
        self.stretches = [one.stretches for one in done]
        self.classes = Classes(dict(done[0].names))
        lines = [reel.line for reel in plan.reels]
        pieces, self.spaces = numbering.pooled(done, lines)
        self.joiner = Joiner(lines, self.spaces, plan.settings)
        self.groups = forgetting.joined(pieces, self.joiner, plan, work)
        self.footage = Footage(plan.reels, work)
        self.missed: list[Join] | None = None  # the joins that were not made, as they were last weighed

    def holds_for(self, folder: Path, plan: Plan) -> bool:
        return self._basis == self._basis_of(folder, plan)

    @staticmethod
    def _basis_of(folder: Path, plan: Plan) -> object:
        return plan.reels, plan.settings, plan.count, passes.stamps(folder / WORK, [reel.key for reel in plan.reels])


class SecondPass:
    def __init__(
        self,
        folder: Path,
        plan: Plan,
        store: Store | None,
        numbers: Numbers | None = None,
        joined: Joined | None = None,
    ) -> None:
        """Join the pieces, unless they are `joined`. `amend`, `write` and `finish` go on from there."""
        self._folder = folder
        self._plan = plan
        self._store = store
        self._numbers = numbers or Numbers()
        self._notes = list(plan.notes)
        self._captions: dict[int, str] = {}  # for the videos, by id
        self._unapplied: list[str] = []  # a note on each earlier statement that can't hold
        self._begin(joined or Joined(folder, plan))
        self.count = 0
        self.visits: list[VisitRow] = []

    def amend(self, earlier: Sequence[Statement], new: Sequence[Statement] = ()) -> None:
        """An `earlier` statement that can't hold in this run gets a warning, and a `new` one an error."""
        notes = self._amend(earlier, new)
        if self._forgotten.erase(self._joined.groups, self.constraints.groups):
            self._begin(Joined(self._folder, self._plan))  # so that nothing erased reaches the results or the gallery
            notes = self._amend(earlier, new)
        self._unapplied = notes

    def share(self, new: Sequence[Statement], after: int) -> list[Statement]:
        """Log in the gallery the entries that were just applied. Returns them with numbers there, from `after` on."""
        assert self._filing
        shared: list[Statement] = []
        for entry in new:
            shared.append(self._filing.share(entry, shared[-1].number if shared else after))
        return shared

    def mark_forgotten(self, id: int, outcome: Outcome) -> None:
        """Have the next second pass erase the object that has this id in the `outcome`."""
        pieces = [piece for group in self.constraints.groups for piece in group.pieces]
        middles = ((piece, np.array([self._footage.middle(piece)])) for piece in pieces)
        own = [piece for piece, row in middles if outcome.labels[piece.reel].of(row)[0] == id]
        forgetting.mark(self._folder, own, self._footage)

    def _begin(self, joined: Joined) -> None:
        plan, store = self._plan, self._store
        work = self._folder / WORK
        self._joined = joined
        self._joiner = joined.joiner
        self._footage = joined.footage
        self.constraints = Constraints([replace(group) for group in joined.groups], self._joiner, self._footage)
        self._forgotten = forgetting.Forgotten(store, self._footage, plan, work)
        self._filing = store and Filing(
            store, plan.settings, joined.spaces, self._footage, self._joiner, self.constraints
        )

    def _amend(self, earlier: Sequence[Statement], new: Sequence[Statement]) -> list[str]:
        self._forgotten.set_apart(self.constraints)
        notes = self._filing.amend() if self._filing else []
        for statement in [*self._by_boxes(earlier), *new]:
            try:
                self.constraints.apply(statement, f"correction {statement.number}")
            except ConflictError as error:
                if statement in new:
                    raise ValueError(f"'{statement}' can't hold: {error}. Nothing was changed.") from None
                notes.append(f"Correction {statement.number}, {statement}, is kept but not applied: {error}.")
        if self._filing:
            self._filing.drop()
        self._forgotten.drop(self.constraints)  # last, since a statement gives the groups that it changes an id
        if self._plan.count:
            self.constraints.limit(self._plan.count)
        return notes

    def _by_boxes(self, entries: Sequence[Statement]) -> list[Statement]:
        """Without those that the gallery applies, through the ids that its log gives to visits."""
        store = self._store
        if store is None:
            return list(entries)
        with store.database.transaction():
            applied = {one.entry.number for one in corrections.read(store.database) if not one.entry.by_boxes}
        return [one for one in entries if not statements.is_shared(one, store) or applied.isdisjoint(one.taught)]

    def write(self, outputs: Outputs) -> Outcome:
        """Replace the tables and the report."""
        outcome = self.stage(outputs)
        with self.saving(outcome):
            outputs.publish()
        return outcome

    def stage(self, outputs: Outputs) -> Outcome:
        """File the visits in the gallery, and write the tables and the report aside."""
        outcome = self.decide()
        self.stage_tables(outputs, outcome)
        return outcome

    def decide(self, thorough: bool = True) -> Outcome:
        """File the visits in the gallery, which settles the ids, the names and the questions. No file is written.

        Unless it is `thorough`, the questions are chosen among the joins that were weighed before.
        """
        for note in self._unapplied:
            log.warn(note)
        self._notes += self._unapplied
        settings = self._plan.settings
        reels = self._plan.reels
        groups = sorted((group for group in self.constraints.groups if group.id), key=lambda group: group.id)
        if self._filing:
            groups = self._filing.file(groups, self._joined.classes.chosen(settings.always_name, "always_name"))
        labels = self.labels_of(groups)
        numbers = self._filing.numbers if self._filing else None
        visits = visits_of(groups, reels, settings.visit_gap, self._plan.zone, numbers)
        if thorough or self._joined.missed is None:
            self._joined.missed = self._joiner.missed(groups)
        ids = {piece: group.id for group in groups for piece in group.pieces}
        missed = [join for join in self._joined.missed if ids.get(join.a) != ids.get(join.b)]
        questions = questions_of(groups, missed, self._footage, self.constraints.is_stated, self._numbers.of_question)
        self.count = len(groups)
        self.visits = [visit for _, visit in visits]

        with_stills = settings.thumbnails and not self._forgotten.is_in_a_first_frame(self.constraints.groups)
        if settings.thumbnails and not with_stills:
            self._notes.append("The cameras' first frames are left out, since one shows someone who was forgotten.")
        doubts = doubtful_names(self._filing.name_doubts) if self._filing else []
        name_questions = report.name_questions(doubts, groups, visits, self._footage)
        self._decided = groups, visits, questions, name_questions
        self._digest = digest.Digest(
            objects={group.id: (group.name, group.cls) for group in groups},
            visits=digest.visits_in(groups, visits, reels),
            questions=list(map(digest.question_in, questions)),
            names=list(map(digest.name_in, name_questions)),
            notes=[note for note in (self._plan.caveat, *self._notes) if note],
            with_stills=with_stills,
            gallery_log=queries.log_stamp(self._store) if self._store else "",
        )

        outcome = Outcome(labels)
        names = {file.recording.file: file.name for reel in reels for file in reel.files}
        outcome.visits = {
            number: VisitFrames(one.id, names[one.file], one.first_frame, names[one.last_file], one.last_frame)
            for number, one in visits
            if number
        }
        outcome.objects = {group.id: (group.name, sum(piece.boxes for piece in group.pieces)) for group in groups}
        for (id, *_), number in (numbers or {}).items():
            outcome.sightings.setdefault(id, []).append(number)
        self._captions = {group.id: f"{group.id} {group.name or group.cls}" for group in groups}
        return outcome

    def stage_tables(self, outputs: Outputs, outcome: Outcome) -> None:
        """Write aside the tables and the report of what was decided."""
        groups, visits, questions, name_questions = self._decided
        labels = outcome.labels
        settings = self._plan.settings
        with outputs.file("visits.csv") as path:
            write_visits(path, visits)
        with outputs.file("questions.csv") as path:
            write_questions(path, questions)
        places = places_of(self._plan.places)
        zone = self._plan.zone
        passages, travels = write_boxes(
            outputs, self._footage, labels, groups, self._plan.places, settings.visit_gap, zone
        )
        began = min(file.recording.began for reel in self._plan.reels for file in reel.files)
        returning = known_before(queries.listings(self._store), began) if self._store else set()
        tables = write_totals(outputs, groups, self.visits, passages, travels, returning, zone)
        if places:
            with outputs.file("places.csv") as path:
                write_passages(path, passages, groups, zone)
        shown = replace(self._plan, settings=settings.model_copy(update={"thumbnails": self._digest.with_stills}))
        page = report.page(shown, groups, self.visits, questions, name_questions, places, passages, tables, self._notes)
        with outputs.file("report.html") as path:
            path.write_text(page, "utf-8", "replace")
        self._digest.written = True

    @contextmanager
    def saving(self, outcome: Outcome) -> Iterator[None]:
        """What a later correction goes on from is replaced when the block ends, unless that is by an error."""
        folder = self._folder
        with (
            digest.saving(folder, self._digest),
            plan.saving(folder, self._plan, outcome),
            self._numbers.saving(folder),
        ):
            yield
        if self._store or self._forgotten.has_marks:  # any other pass may show someone who is forgotten, or will be
            passes.remove_passes(self._folder / WORK, "*", [reel.key for reel in self._plan.reels])

    def stage_videos(self, outputs: Outputs, outcome: Outcome) -> None:
        """Draw them aside, to be published together with the tables."""
        if self._plan.video and INTERRUPTED not in self._plan.notes:
            self._draw(outputs, outcome, publish=False)

    def finish(self, outputs: Outputs, outcome: Outcome) -> None:
        """Draw the videos. An interrupted run gets none, and stays open for the command that goes on with it."""
        if INTERRUPTED in self._plan.notes:
            return
        if self._plan.video:
            self._draw(outputs, outcome, publish=True)
        outputs.finish()

    def labels_of(self, groups: Sequence[Group]) -> list[Labels]:
        """For each reel. The pieces of no such group get 0."""
        ids = {piece: 0 for group in self.constraints.groups for piece in group.pieces}
        ids |= {piece: group.id for group in groups for piece in group.pieces}
        return numbering.labels_of(ids, self._joined.stretches)

    def _draw(self, outputs: Outputs, outcome: Outcome, publish: bool) -> None:
        from .output import video  # which loads Ultralytics

        for reel, rows, labels in zip(self._plan.reels, self._footage.rows, outcome.labels, strict=True):
            lots = reel.by_file(final_boxes(rows, labels, reel.stride))
            for file, own in itertools.groupby(lots, key=lambda one: one[0]):
                with outputs.file(f"{file.name}.mp4") as path:
                    video.draw(Path(file.video), (lot for _, lot in own), self._captions, path)
                if publish:
                    outputs.publish()


def _pass_of(work: Path, key: str) -> passes.Pass:
    done = passes.load(work, key)
    if done is None:
        raise ValueError(f"{work} is not whole. Run 'reidplus track' again with --overwrite; corrections are kept.")
    return done
