"""Turns a user's commands into entries of a gallery's log of corrections, and removes entries again."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from ..core.tracklet import Tracklet
from ..corrections.commands import Command, visit_number
from ..corrections.entries import Kind, Statement
from ..formats.recording import clock_text
from . import conflicts
from .derivation import derive
from .enrolment import clean_name, find
from .store import corrections, queries, sightings
from .store.corrections import Logged
from .store.identities import IdentityRow, Store
from .store.records import Correction, GalleryError, Sighting


class _Subject(NamedTuple):
    """Whom a command is about."""

    label: str  # as the user gave it
    row: IdentityRow  # that its visits are filed under
    visits: list[int]
    appearance: Tracklet | None
    whole: bool  # it is the identity, and not some of its visits


def add(store: Store, command: Command, only: Sequence[int] = (), after: int = 0) -> list[Correction]:
    """Log a command, in one transaction. `only` narrows its first id to some visits. Numbers go on from `after`."""
    if command.verb == "answer":
        raise GalleryError("A gallery asks no questions. Answer those of a run with 'reidplus correct'.")
    with store.writing() as revision:
        writer = _Writer(store, command, revision, after)
        subjects = [_subject(store, who, () if place else only) for place, who in enumerate(command.whom)]
        if command.verb == "drop":
            distinct = {(one.row.id, *one.visits): one for one in subjects}.values()
            return [writer.drop(one) for one in sorted(distinct, key=lambda one: one.whole)]
        done: Correction = getattr(writer, command.verb)(*subjects)
        return [done]


def undo(store: Store, number: int | None) -> Correction:
    """Remove an entry, by default the latest that a user made."""
    with store.writing() as revision:
        log = corrections.read(store.database)
        if number is None:
            log = [logged for logged in log if logged.entry.kind not in ("learned", "recognised")][-1:]
        logged = next((logged for logged in log if number in (None, logged.entry.number)), None)
        if logged is None:
            raise GalleryError(f"There is no correction {number or 'to take back'}. 'gallery corrections' lists them.")
        done = _described(store, logged)
        corrections.remove(store.database, done.number)
        row = store.read(logged.entry.into or 0)
        if logged.entry.photos and row is not None and row.enrolled is not None:
            rest = row.enrolled[logged.entry.photos :]
            row.enrolled = rest if len(rest) else None
            store.write(row, revision)
        derive(store, revision, [logged.holder, logged.denied])
    return done


def listed(store: Store) -> list[Correction]:
    with store.database.transaction():
        log = corrections.read(store.database)
        return [_described(store, logged) for logged in log if logged.entry.kind != "recognised"]


def id_of(store: Store, who: str) -> int:
    with store.database.transaction():
        return _subject(store, who, ()).row.id


def _described(store: Store, logged: Logged) -> Correction:
    entry, holder, denied = logged
    visits = sorted(entry.visits or entry.moves)
    names = store.name_of(holder), store.name_of(denied or 0)
    said = entry.said if entry.kind not in ("name", "reject") else ""
    return Correction(entry.number, visits, holder, *names, entry.former, said)


class _Writer:
    """Has a method for each verb, which checks the command against the gallery and adds its entry."""

    def __init__(self, store: Store, command: Command, revision: int, after: int) -> None:
        self._store = store
        self._command = command
        self._revision = revision
        self._after = after

    def name(self, subject: _Subject) -> Correction:
        store, row = self._store, subject.row
        name = clean_name(self._command.name or "")
        holder = store.named(name)
        if subject.whole and row.name is not None:
            if holder is None:
                return self._add("name", None, name=name, into=row.id, begins=True, former=row.name)
            if holder.id != row.id:
                raise GalleryError(f"'{name}' is the name of id {holder.id}. If they are one, merge {row.id} into it.")
            return Correction(0, [], row.id, name, None)  # it is so already, and nothing is logged
        if holder is not None:
            subject = self._joining(subject, holder)
        elif subject.appearance is None:
            raise GalleryError(
                f"'{subject.label}' was stored without a vector, so it can't begin a name. Name another visit first."
            )
        if subject.appearance is not None:
            conflicts.warn_of(store, subject.label, subject.appearance, (holder or row).cls, name)
        into = holder.id if holder else row.id if subject.whole else self._new_id(row)
        denied = self._name_held(row)
        fields = _given(subject, into) | {"denied": None if denied == into else denied}
        return self._add("name", subject.appearance, name=name, begins=holder is None, **fields)

    def merge(self, subject: _Subject, target: _Subject) -> Correction:
        old, new = subject.row, target.row
        if old.id == new.id:
            raise GalleryError(f"'{subject.label}' and '{target.label}' are the same identity already.")
        if subject.whole and old.name and not new.name and old.cls != new.cls:  # a name keeps its class
            visits = sightings.visits_of(self._store.database, new.id)
            return self.merge(_Subject(target.label, new, visits, new.learned, True), subject)
        subject = self._joining(subject, new)
        fields = _given(subject, new.id)
        if subject.whole and old.name and not new.name:  # the name learns from the identity that had none
            fields["visits"] = tuple(sightings.visits_of(self._store.database, new.id))
            return self._add("merge", new.learned, **fields)
        teaches = new.name is not None and not (subject.whole and old.name)
        return self._add("merge", subject.appearance if teaches else None, **fields)

    def differ(self, one: _Subject, other: _Subject) -> Correction:
        if one.row.id == other.row.id:
            raise GalleryError(f"'{one.label}' and '{other.label}' are one identity. To part them, use split.")
        return self._add("different", None, into=one.row.id, denied=other.row.id)

    def reject(self, subject: _Subject) -> Correction:
        row, who, name = subject.row, subject.label, self._command.name
        if subject.whole and row.name is not None:
            raise GalleryError(f"'{who}' is all of {row.name}. Give one visit, such as v12; the report shows them.")
        denied = find(self._store, name) if name else self._store.read(self._name_held(row) or 0)
        if denied is None or denied.name is None:
            raise GalleryError(f"'{name or who}' has no name. Give the name that '{who}' was not.")
        fields = _given(subject, self._new_id(row)) if denied.id == row.id else {"into": row.id}
        fields |= {"visits": tuple(subject.visits), "denied": denied.id}
        return self._add("reject", subject.appearance, **fields)

    def drop(self, subject: _Subject) -> Correction:
        into = subject.row.id if subject.whole else self._new_id(subject.row)
        return self._add("drop", None, said=f"drop {subject.label}", **_given(subject, into))

    def split(self, subject: _Subject) -> Correction:
        later = self._from_the_turn([subject])[0]
        if len(later) in (0, len(sightings.visits_of(self._store.database, subject.row.id))):
            raise GalleryError(f"'{self._command}' would leave no visit on one side. Give a frame between two visits.")
        into = self._new_id(subject.row)
        return self._add("split", None, into=into, moves=dict.fromkeys(later, into))

    def swap(self, one: _Subject, other: _Subject) -> Correction:
        if one.row.id == other.row.id:
            raise GalleryError(f"'{one.label}' and '{other.label}' are the same identity. Give two different ones.")
        first, second = self._from_the_turn([one, other])
        if not first and not second:
            raise GalleryError(f"Neither has a visit from there on, so '{self._command}' would change nothing.")
        moves = dict.fromkeys(first, other.row.id) | dict.fromkeys(second, one.row.id)
        done = self._add("swap", None, into=one.row.id, moves=moves)
        self._check_apart(one.label, first, other.row)
        self._check_apart(other.label, second, one.row)
        return done

    def _add(self, kind: Kind, appearance: Tracklet | None, **fields: Any) -> Correction:
        """An entry that repeats the latest is not stored again."""
        database = self._store.database
        fields.setdefault("said", str(self._command))
        entry = Statement(kind=kind, **fields)
        latest = corrections.read(database)[-1:]
        if not latest or latest[0].entry.model_copy(update={"number": 0}) != entry:
            corrections.add(database, entry, appearance, self._after)
            derive(self._store, self._revision, [entry.into, entry.denied])
        return _described(self._store, corrections.read(database)[-1])

    def _from_the_turn(self, subjects: Sequence[_Subject]) -> list[list[int]]:
        """For each one's identity, the visits from the command's frame on, or else from the first subject's visit."""
        frame, file = self._command.frame, self._command.file
        own = [queries.sightings(self._store, subject.row.id) for subject in subjects]
        meant = [visit for visit in own[0] if visit.number in subjects[0].visits]
        if frame is None:
            return [[visit.number for visit in visits if _middle(visit) >= meant[0].first_seen] for visits in own]
        files = {PureWindowsPath(visit.file) for visit in meant if visit.file}  # which takes either slash
        chosen = [path for path in files if file is None or PureWindowsPath(file).name in (path.name, path.stem)]
        if len(chosen) != 1:
            names = ", ".join(sorted(path.name for path in files))
            fix = f"is in {names}. Say with --file which the frame is of" if files else "is in no video. Give a visit"
            raise GalleryError(f"'{subjects[0].label}' {fix}, or a visit such as v12 with no frame.")
        filmed = [visit for visits in own for visit in visits if PureWindowsPath(visit.file or "") == chosen[0]]
        for visit in filmed:
            if (visit.first_frame or 0) < frame <= (visit.last_frame or 0):
                raise GalleryError(
                    f"Frame {frame} is within v{visit.number}, which has frames {visit.first_frame} to "
                    f"{visit.last_frame}, and a gallery keeps only whole visits. Give a frame outside it, or use "
                    "'reidplus correct' on the folder of that video's results."
                )
        later = [visit.first_seen for visit in filmed if (visit.first_frame or 0) >= frame]
        turn = min(later, default=max(visit.last_seen for visit in filmed))
        return [[visit.number for visit in visits if visit.first_seen >= turn] for visits in own]

    def _name_held(self, row: IdentityRow) -> int | None:
        """The id of the name under which an identity is listed."""
        return row.id if row.name else corrections.recognised(self._store.database).get(row.id)

    def _new_id(self, like: IdentityRow) -> int:
        row = self._store.new_row(like.cls)
        self._store.write(row, self._revision)
        return row.id

    def _joining(self, subject: _Subject, other: IdentityRow) -> _Subject:
        """The subject as part of another identity, whose class it takes. Vectors of another encoder teach nothing."""
        database = self._store.database
        if other.id != subject.row.id:
            self._check_apart(subject.label, subject.visits, other)
        if corrections.comparable(database, subject.row.id, other.id):
            return subject
        return subject._replace(appearance=sightings.appearance_of(database, subject.visits, other.id))

    def _check_apart(self, who: str, visits: list[int], other: IdentityRow) -> None:
        together = sightings.seen_together(self._store.database, visits, other.id)
        if together:
            raise GalleryError(
                f"'{who}' can't be {other.name or f'id {other.id}'}: the two are on screen together in {together[0]}, "
                f"at {clock_text(together[1])}. If that other visit is the wrong one, correct it first."
            )


def _middle(visit: Sighting) -> float:
    """The time halfway through it, or its start if its length is not known."""
    return max(visit.first_seen, (visit.first_seen + visit.last_seen) / 2)


def _given(subject: _Subject, into: int) -> dict[str, Any]:
    """The fields of an entry that gives a subject to an identity."""
    meant = {"id": subject.row.id} if subject.whole else {"moves": dict.fromkeys(subject.visits, into)}
    return {"into": into, "visits": tuple(subject.visits), **meant}


def _subject(store: Store, who: str, only: Sequence[int]) -> _Subject:
    """`who` is an id, a name, a visit such as v12, or the id that a visit had until it was recognised."""
    database = store.database
    number = visit_number(who)
    if only or (number is not None and store.named(who) is None):
        ids = sightings.ids_of(database, only or [number or 0])
        if not ids:
            raise GalleryError(f"The gallery has no visit {'of ' * bool(only)}{who}. 'gallery report' shows them.")
    elif who.isdecimal() and len(who) < 9 and store.current(int(who)) != int(who):
        ids = sightings.first_shown_as(database, int(who))
    else:
        ids = {}
    row = find(store, str(ids[max(ids)]) if ids else who)
    chosen = [visit for visit, id in ids.items() if id == row.id]
    visits = sightings.visits_of(database, row.id)
    if chosen and (row.name is not None or len(chosen) < len(visits)):
        return _Subject(who, row, chosen, sightings.appearance_of(database, chosen, row.id), False)
    return _Subject(who, row, visits, row.learned, True)
