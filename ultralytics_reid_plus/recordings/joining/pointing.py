"""Turns a command's ids, names and visits into boxes in the footage, which mean the same under any other ids."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...common.settings import suggestion
from ...corrections.commands import Command, visit_number
from ...corrections.entries import Anchor, Statement
from ...gallery.enrolment import clean_name
from ..tracking.reels import File
from ..tracking.rows import NEAR_SECONDS, Labels
from .anchors import Footage


class VisitFrames(NamedTuple):
    """Where a row of `visits.csv` begins and ends. Files go by the names of their outputs."""

    id: int
    file: str
    first_frame: int
    last_file: str
    last_frame: int


class Pointer:
    """Knows the results as they were last written."""

    def __init__(
        self,
        footage: Footage,
        labels: Sequence[Labels],
        names: Mapping[int, str | None],
        visits: Mapping[int, VisitFrames],
        questions: Sequence[tuple[Anchor, Anchor]],
    ) -> None:
        """`labels` is by reel, `names` has every id, and `visits` is by number."""
        self._footage = footage
        self._labels = labels
        self._names = names
        self._visits = visits
        self._questions = questions
        self._files = {file.name: (number, file) for number, reel in enumerate(footage.reels) for file in reel.files}

    def entries(self, command: Command) -> list[Statement]:
        """One for each answer, one for each object that is dropped, and one for any other command."""
        said, whom = str(command), command.whom
        if command.verb == "answer":
            return [self._answer(number, same) for number, same in command.answers.items()]
        if command.verb == "drop":
            return [Statement(kind="drop", said=f"drop {who}", **self._subject(who)) for who in dict.fromkeys(whom)]
        if command.verb == "name":
            return [Statement(kind="name", said=said, name=clean_name(command.name or ""), **self._subject(whom[0]))]
        if command.verb == "reject":
            name = clean_name(command.name) if command.name else self._names[self.id_of(whom[0])]
            if name is None:
                raise ValueError(f"'{whom[0]}' has no name. Give the name that it was not.")
            return [Statement(kind="reject", said=said, name=name, **self._subject(whom[0]))]
        ids = [self.id_of(who) for who in whom]
        if len(set(ids)) < len(ids):
            raise ValueError(f"Both ids are {ids[0]}. Give two different ones.")
        if command.verb == "merge":
            return [Statement(kind="merge", said=said, b=self._subject(whom[1])["a"], **self._subject(whom[0]))]
        if command.verb == "differ":
            a, b = (self._subject(who)["a"] for who in whom)
            return [Statement(kind="different", said=said, a=a, b=b)]
        file, frame = self._turn(command)
        before, after = self._around(ids[0], file, frame)
        if command.verb == "split":
            return [Statement(kind="split", said=said, a=before, b=after)]
        other_before, other_after = self._around(ids[1], after.file, frame)
        return [Statement(kind="swap", said=said, a=before, b=other_before, later=(after, other_after))]

    def id_of(self, who: str) -> int:
        """Of an id, a name or a visit."""
        if visit := self.visit_of(who):
            return visit.id
        if who.isdecimal() and int(who) in self._names:
            return int(who)
        ids = {name: id for id, name in self._names.items() if name}
        if clean_name(who) in ids:
            return ids[clean_name(who)]
        kind = "id" if who.isdecimal() else "visit" if visit_number(who) else "id or name"
        hint = suggestion(who, list(ids)) or " The report and visits.csv show those that there are."
        raise ValueError(f"The results have no {kind} {who}.{hint}")

    def visit_of(self, who: str) -> VisitFrames | None:
        return None if who in self._names.values() else self._visits.get(visit_number(who) or 0)

    def _answer(self, number: int, same: bool) -> Statement:
        if not 1 <= number <= len(self._questions):
            raise ValueError(f"There is no question {number}. The report and questions.csv show those that there are.")
        a, b = self._questions[number - 1]
        said = f"answer {number}={'same' if same else 'different'}"
        return Statement(kind="same" if same else "different", said=said, a=a, b=b)

    def _subject(self, who: str) -> dict[str, Any]:
        """The fields of an entry that point at an object, or at one visit of it."""
        lots = list(self._boxes(self.id_of(who)))
        visit = self.visit_of(who)
        if visit is None:
            return {"a": self._middle(lots)}
        lots = [(reel, own) for reel, rows in lots if len(own := rows[self._within(visit, reel, rows)])]
        lots.sort(key=lambda lot: self._footage.reels[lot[0]].offset)
        first = self._footage.anchor(lots[0][0], lots[0][1][0])
        last = self._footage.anchor(lots[-1][0], lots[-1][1][-1])
        return {"a": self._middle(lots), "stay": (first, last)}

    def _within(self, visit: VisitFrames, reel: int, rows: Any) -> Any:
        """A mask of the rows."""
        reels = self._footage.reels
        (first_reel, first), (last_reel, last) = self._files[visit.file], self._files[visit.last_file]
        same_camera = reels[reel].camera == reels[first_reel].camera
        between = same_camera and reels[first_reel].offset <= reels[reel].offset <= reels[last_reel].offset
        begun = (reel != first_reel) | (rows["frame"] >= first.frames_before + visit.first_frame)
        ended = (reel == last_reel) & (rows["frame"] > last.frames_before + visit.last_frame)
        return between & begun & ~ended

    def _middle(self, lots: Sequence[tuple[int, Any]]) -> Anchor:
        """The box in the middle of the longest stretch that was tracked without a doubt."""
        stretches = ((reel, rows[rows["stretch"] == np.bincount(rows["stretch"]).argmax()]) for reel, rows in lots)
        reel, rows = max(stretches, key=lambda one: len(one[1]))
        return self._footage.anchor(reel, rows[len(rows) // 2])

    def _turn(self, command: Command) -> tuple[str | None, int]:
        """The file, if it is known, and the frame at which a split or a swap happens."""
        visit = self.visit_of(command.whom[0])
        if visit is None:
            return command.file, command.frame or 1
        own_file = visit.file if command.frame is None or visit.file == visit.last_file else None
        return command.file or own_file, command.frame or visit.first_frame

    def _around(self, id: int, name: str | None, frame: int) -> tuple[Anchor, Anchor]:
        """A box of an id shortly before a frame of a file, and its first box from that frame on."""
        reels = self._footage.reels
        boxes = list(self._boxes(id))
        reel, file = self._file_among(id, boxes, name)
        times = [(reels[n].offset + rows["second"], n, rows) for n, rows in boxes]
        own = np.concatenate([rows for _, n, rows in times if n == reel])
        later = own[(own["frame"] >= file.frames_before + frame) & (own["frame"] <= file.frames_before + file.frames)]
        turn = reels[reel].offset + later[0]["second"] if len(later) else -np.inf
        # Some way before, so that the two are still different boxes under a stride.
        end = turn - NEAR_SECONDS if any(time[0] < turn - NEAR_SECONDS for time, _, _ in times) else turn
        earlier = [(time[time < end][-1], n, rows[time < end][-1]) for time, n, rows in times if time[0] < end]
        if not earlier:
            first, last = (own["frame"][[0, -1]] - file.frames_before).clip(1, file.frames).tolist()
            raise ValueError(
                f"Id {id} is in frames {first} to {last} of {file.name}. Give a frame after the first of them."
            )
        _, *before = max(earlier, key=lambda one: one[0])
        return self._footage.anchor(*before), self._footage.anchor(reel, later[0])

    def _file_among(self, id: int, boxes: Sequence[tuple[int, Any]], name: str | None) -> tuple[int, File]:
        reels = self._footage.reels
        files = {reels[reel].file_at(row).name: None for reel, rows in boxes for row in np.unique(rows["frame"])}
        if name is None and len(files) > 1:
            raise ValueError(f"Id {id} is in several files: {', '.join(files)}. Say with --file which the frame is of.")
        name = next(iter(files)) if name is None else name if name in files else Path(name).stem
        if name not in files:
            raise ValueError(f"Id {id} is not in '{name}', but in {', '.join(files)}.{suggestion(name, list(files))}")
        return self._files[name]

    def _boxes(self, id: int) -> Iterator[tuple[int, Any]]:
        """An id's rows in lots, each with the number of its reel."""
        for reel, (rows, labels) in enumerate(zip(self._footage.rows, self._labels, strict=True)):
            if id in labels.ids or any(cut[2] == id for cut in labels.cuts):
                lots = (chunk[labels.of(chunk) == id] for chunk in rows.chunks())
                yield from ((reel, lot) for lot in lots if len(lot))
