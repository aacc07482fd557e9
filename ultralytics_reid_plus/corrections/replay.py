"""Derives a gallery's ids and names from what its trackers said and from its log."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from .entries import Statement


class WhoIsWho:
    """Who is who after the entries that were applied so far."""

    def __init__(
        self,
        own_ids: Mapping[int, int],
        enrolled_names: Mapping[int, str],
        tracker_merges: Mapping[int, int],
        new_id: Callable[[int], int],
    ) -> None:
        """`own_ids` has the tracker's id of each visit. `new_id` makes an identity of the class of a given one."""
        self.names = dict(enrolled_names)  # by id
        self.merged = dict(tracker_merges)  # by id: the one that it became part of
        self.dropped: set[int] = set()
        self._ids = dict(own_ids)  # by visit, before any merge
        self._named_by_log: dict[str, int] = {}
        self._new_id = new_id

    def resolve(self, id: int) -> int:
        while id in self.merged:
            id = self.merged[id]
        return id

    def id_of(self, visit: int) -> int:
        return self.resolve(self._ids[visit])

    def apply(self, entry: Statement) -> Statement:
        """Returns the entry as it holds now, which differs if it built on another that has been undone."""
        assert entry.into is not None
        into = self.resolve(entry.into)
        if entry.kind == "recognised":
            return entry
        if entry.id is not None:
            id = self.resolve(entry.id)
            visits = tuple(visit for visit in entry.visits if visit not in self._ids or self.id_of(visit) in (id, into))
            entry = entry.model_copy(update={"visits": visits})
        if entry.kind == "name":
            entry = self._name(entry, into)
        elif entry.kind == "drop":
            self.dropped.add(into)
        elif entry.kind == "merge" and entry.id is not None:
            self._merge(entry.id, into)
        self._ids |= {visit: id for visit, id in entry.moves.items() if visit in self._ids}
        return entry

    def _name(self, entry: Statement, into: int) -> Statement:
        name = entry.name
        assert name is not None
        if not entry.begins and into not in self.names:  # the entry that began the name has been undone
            heir = self._named_by_log.get(name)
            into = self.resolve(heir or entry.id or self._new_id(into))
            update = {"into": into, "begins": heir is None, "moves": dict.fromkeys(entry.moves, into)}
            entry = entry.model_copy(update=update)
        if entry.begins:
            self.names[into] = name
            self._named_by_log[name] = into
        if entry.id is not None:
            self._merge(entry.id, into)
        return entry

    def _merge(self, id: int, into: int) -> None:
        id = self.resolve(id)
        if id == into:
            return
        self.merged[id] = into
        if id in self.names:
            self.names.setdefault(into, self.names.pop(id))
