"""Brings a gallery's ids and names into line with its log of corrections."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache

from ..corrections.replay import WhoIsWho
from .store import corrections, sightings
from .store.corrections import Logged, StoredIds
from .store.identities import Store
from .store.records import GalleryError

NO_ID = 0
LATEST_VISITS = 50  # that make an identity's appearance


def derive(store: Store, revision: int, touched: Iterable[int | None] = ()) -> None:
    """Replay the log, and write what differs. Trackers are told of that, and of the ids in `touched`."""
    database = store.database
    before = corrections.tracked(database)
    log = corrections.read(database)
    tracker_merges = {id: into for id, into in before.gone.items() if into and id not in before.identities}
    existing = set(before.identities)

    @cache
    def new_id(like: int) -> int:
        row = store.read(like)
        assert row is not None
        made = store.new_row(row.cls)
        store.write(made, revision)
        existing.add(made.id)
        return made.id

    # 1. Replay the entries in their order.
    own_ids = {visit: id if id in existing else NO_ID for visit, id in before.own_ids.items()}
    replay = WhoIsWho(own_ids, before.enrolled_names, tracker_merges, new_id)
    entries = [replay.apply(logged.entry) for logged in log]
    ids = {visit: replay.id_of(visit) for visit in before.own_ids}
    names = {id: name for id, name in replay.names.items() if id in existing and id not in replay.dropped}
    _check_unique(names, before)

    # 2. A visit whose own identity no longer exists, since a tracker merged it away, gets a new one.
    orphans = {visit: new_id(before.ids[visit]) for visit, id in ids.items() if id not in existing}
    corrections.set_ids(database, orphans, own=True)
    ids |= orphans

    # 3. Write the ids, the names and the hidden identities.
    hidden = _hidden(replay, before, ids, names, existing)
    moved = {visit: id for visit, id in ids.items() if id != before.ids[visit]}
    renamed = {id: names.get(id) for id in {*names, *before.names} if names.get(id) != before.names.get(id)}
    restored = (before.gone.keys() & existing) - hidden.keys()
    newly_hidden = {id: into for id, into in hidden.items() if before.gone.get(id, id) != into}
    corrections.set_ids(database, moved)
    corrections.set_names(database, renamed)
    corrections.show(database, restored)
    corrections.hide(database, newly_hidden, revision)
    changed = {*touched, *renamed, *restored, *newly_hidden.values()}
    changed |= {before.gone.get(id) for id in (*restored, *newly_hidden)}

    # 4. Point each entry at the identities that it teaches now.
    def present(id: int | None) -> int | None:
        id = id and replay.resolve(id)
        return hidden.get(id) or id if id in existing else None

    for old, entry in zip(log, entries, strict=True):
        holder = present(entry.into) or old.holder
        denied = present(entry.denied)
        new = Logged(entry, holder, denied if denied != holder else None)
        if new == old:
            continue
        corrections.rewrite(database, new)
        into = entry.into or holder
        other_visits = entry.visits != old.entry.visits and entry.number in corrections.teaching(database)
        if other_visits or not corrections.comparable(database, old.entry.into or into, into):
            corrections.teach(database, entry.number, sightings.appearance_of(database, entry.visits, into))
        changed |= {old.holder, old.denied, new.holder, new.denied}

    # 5. Work out the appearance and the times of each identity whose visits changed.
    regrouped = {*moved.values(), *(before.ids[visit] for visit in moved)}
    for id in regrouped - hidden.keys():
        _summarise(store, id, revision)
    changed_ids = {id for id in changed | regrouped if id is not None}
    store.touch(changed_ids, revision)
    mentioned = {id for entry in entries for id in (entry.id, entry.into, *entry.moves.values())}
    for id in sightings.never_seen(database, changed_ids - mentioned):
        heir = next((new for visit, new in moved.items() if before.ids[visit] == id), None)
        store.discard([id])
        corrections.hide(database, {id: heir}, revision)


def _hidden(
    replay: WhoIsWho, before: StoredIds, ids: dict[int, int], names: dict[int, str], existing: set[int]
) -> dict[int, int | None]:
    """By id: the one that it is part of, or None if it is dropped. An id with no visit left follows its last one."""
    occupied = {*ids.values(), *names, *replay.dropped}
    origins = {visit: replay.resolve(own) for visit, own in before.own_ids.items() if own in existing}
    emptied = {id: ids[visit] for visit, id in origins.items() if id not in occupied}
    hidden: dict[int, int | None] = {}
    for id in {*replay.merged, *emptied, *replay.dropped} & existing:
        into = replay.resolve(id)
        hidden[id] = None if into == id and id in replay.dropped else emptied.get(into, into)
    return hidden


def _check_unique(names: dict[int, str], before: StoredIds) -> None:
    for name, count in Counter(names.values()).most_common(1):
        if count > 1:
            holder = min((id for id in names if names[id] == name), key=lambda id: before.names.get(id) != name)
            raise GalleryError(f"'{name}' is now the name of id {holder}. Rename that one first.")


def _summarise(store: Store, id: int, revision: int) -> None:
    database = store.database
    row = store.read(id)
    assert row is not None
    visits = sightings.visits_of(database, id)
    row.learned = sightings.appearance_of(database, visits[-LATEST_VISITS:], id) or (row.learned if visits else None)
    row.first_seen, row.last_seen = sightings.tracked_between(database, id)
    row.filmed = sightings.period(database, id)
    if row.thumbnail is None or row.enrolled is None:
        row.thumbnail = sightings.first_picture(database, id) or row.thumbnail
    store.write(row, revision)
