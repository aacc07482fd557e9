"""Groups the identities that are more likely one object than two, so that they can be named together.

It also finds the pairs of identities, and of an identity and a name, that a user might be asked about.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.settings import read_settings
from ..core.identity.clustering import Clustering
from ..core.identity.matcher import Matcher, Names
from ..core.parameters import Parameters
from ..core.tracklet import Tracklet
from .store import cameras, corrections, queries
from .store.identities import Store
from .store.records import Listing

ASKED = 256  # the latest identities of each class that have no name, which are those compared for questions
NAME_CHECKS = 50  # of those, how many that are most like a name are judged against the names


class Likeness(NamedTuple):
    id: int  # which has no name
    other: int
    odds: float  # the log odds that they are one


class _Group(NamedTuple):
    members: list[Listing]
    appearance: Tracklet


def lookalikes(store: Store, listings: Sequence[Listing]) -> list[list[Listing]]:
    """The largest group first."""
    appearances = queries.appearances(store, [one.id for one in listings])
    groups = [[one] for one in listings if one.id not in appearances]
    by_class = defaultdict(list)
    for one in listings:
        if one.id in appearances:
            by_class[one.cls].append(_Group([one], appearances[one.id]))
    with store.database.transaction():
        encoders = store.encoders()
        seen = {cls: cameras.of_encoder(store.database, encoders, encoders[cls]) for cls in by_class}
        different = corrections.different(store.database)
    for cls, own in by_class.items():
        clustering = _Identities(seen[cls].scene_matcher(encoders[cls], read_settings({})), different)
        groups += [group.members for group in clustering.cluster(own)]
    return sorted(groups, key=len, reverse=True)


def likenesses(store: Store, listings: Sequence[Listing]) -> list[Likeness]:
    """Of identities without a name: to those most like them, and to the names that they were not said not to be."""
    with store.database.transaction():
        encoders = store.encoders()
        taught = [entry for entry in store.names() if entry.known]
        different = corrections.different(store.database)
    latest = sorted((one for one in listings if one.name is None), key=lambda one: -(one.last_seen or 0))
    settings = read_settings({})
    found = []
    for cls, encoder in encoders.items():
        own = [one for one in latest if one.cls == cls][:ASKED]
        appearances = queries.appearances(store, [one.id for one in own])
        groups = [_Group([one], appearances[one.id]) for one in own if one.id in appearances]
        if not groups:
            continue
        with store.database.transaction():
            seen = cameras.of_encoder(store.database, encoders, encoder)
        clustering = _Identities(seen.scene_matcher(encoder, settings), different)
        links = clustering.weigh(groups, clustering.candidate_pairs(groups))
        found += [Likeness(groups[a].members[0].id, groups[b].members[0].id, odds) for odds, a, b in links]
        kin = {other for other, one in encoders.items() if (one.family, one.key) == (encoder.family, encoder.key)}
        names = Names(entry.known for entry in taught if entry.known and entry.cls in kin)
        nearness = {id: np.max(names.similarities(one.vector)) for id, one in appearances.items()} if names else {}
        for id in sorted(nearness, key=lambda id: -nearness[id])[:NAME_CHECKS]:
            matcher = seen.matcher(appearances[id].camera, encoder, settings)
            found += [Likeness(id, name.id, name.odds) for name in matcher.names(appearances[id], names)[:1]]
    return [one for one in found if frozenset((one.id, one.other)) not in different]


class _Identities(Clustering[_Group]):
    def __init__(self, matcher: Matcher, different: set[frozenset[int]]) -> None:
        super().__init__(matcher, Parameters())
        self._different = different

    def may_join(self, a: _Group, b: _Group) -> bool:
        return self._different.isdisjoint(frozenset((one.id, other.id)) for one in a.members for other in b.members)

    def appearance(self, group: _Group) -> Tracklet:
        return group.appearance

    def returns(self, group: _Group) -> int:
        return len(group.members) - 1

    def joined(self, a: _Group, b: _Group, odds: float) -> _Group:
        return _Group(a.members + b.members, a.appearance.then(b.appearance))
