"""Finds a gallery's names, and its identities of other days, among a recording's objects."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..common.classes import Space
from ..common.settings import Settings
from ..core.identity.camera import Cohort
from ..core.identity.matcher import Matcher, Names
from ..core.parameters import Parameters
from ..core.tracklet import Name, Tracklet
from ..gallery.store import cameras, queries, sightings
from ..gallery.store.identities import Store
from ..gallery.store.records import Entry, Period
from .joining.groups import Group
from .joining.joiner import SpaceSummary
from .joining.questions import NameDoubt

NAME_CANDIDATES = 200  # how many of the groups that are most like a name may be given it
_Claim = tuple[float, Group, int]  # log odds that a group has an id


class GalleryMatcher:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        compatible: Callable[[Group, Group], bool],
        groups: Sequence[Group],
    ) -> None:
        self._store = store
        self._settings = settings
        self._compatible = compatible
        self._p = Parameters()
        self._groups = groups
        self._matched_seconds = settings.matched_seconds
        times = [time for group in groups for time in group.period]
        filmed = Period(min(times, default=0.0), max(times, default=0.0))
        self._snapshot = store.snapshot(filmed.widened(self._matched_seconds), settings.gallery_size)
        with store.database.transaction():
            self._settled = sightings.corrected(store.database) | {e.id for e in self._snapshot.entries if e.name}

    def recognise(self, spaces: Mapping[Space, SpaceSummary], always: set[str]) -> list[NameDoubt]:
        """Give the groups ids. A name may take one that was stored unnamed, unless someone has corrected that.

        Returns how sure each group's name is, or the name that it came nearest to.
        """
        groups = self._groups
        doubts = []
        for space, seen in spaces.items():
            own = [group for group in groups if group.space == space and group.appearance]
            if not own:
                continue
            classes = queries.comparable_classes(self._store, own[0].cls, seen.encoder)
            entries = [entry for entry in self._snapshot.entries if entry.cls in classes]
            ranked = self._ranked_names(own, entries, self._matchers(own, seen), always)
            free = [group for group in ranked if group.id not in self._settled]
            self._give([(name.odds, group, name.id) for group in free for name in ranked[group]], groups)
            doubts += [_doubt_of(group, names) for group, names in ranked.items() if names]
            taken = {group.id for group in groups}
            stored = [entry for entry in entries if not entry.name and entry.id not in taken]
            new = [group for group in own if not group.id]
            if new and stored:  # the matchers are made again, since names have given some groups their ids
                self._give(self._id_claims(new, stored, self._matchers(own, seen)), groups)
        return doubts

    def _matchers(self, groups: Sequence[Group], seen: SpaceSummary) -> Callable[[Group], tuple[Matcher, Tracklet]]:
        """Gives a group's appearance and its camera's matcher, whose cohort has this run's objects and earlier ones."""
        with self._store.database.transaction():
            stored = cameras.of_encoder(self._store.database, self._snapshot.encoders, seen.encoder)
        appearances = {
            group: group.appearance._replace(id=group.id or -n) for n, group in enumerate(groups, 1) if group.appearance
        }
        for appearance in sorted(appearances.values(), key=lambda appearance: appearance.weight):
            stored.cohorts[appearance.camera] = stored.cohorts.get(appearance.camera, Cohort()).joined(
                appearance, self._p.acquaintances
            )
        for camera, learned in seen.cameras.statistics.items():
            stored.statistics[camera] = learned.or_fuller(stored.statistics.get(camera))
        matchers = {
            camera: stored.matcher(camera, seen.encoder, self._settings)
            for camera in {appearance.camera for appearance in appearances.values()}
        }
        return lambda group: (matchers[appearances[group].camera], appearances[group])

    def _ranked_names(
        self,
        groups: Sequence[Group],
        entries: Sequence[Entry],
        matchers: Callable[[Group], tuple[Matcher, Tracklet]],
        always: set[str],
    ) -> dict[Group, list[Name]]:
        """The likeliest names of each group, but for those that a correction has named."""
        names = Names(entry.known for entry in entries if entry.known)
        ranked = {}
        unnamed = [group for group in groups if not group.name] if names else []
        similarities = np.array([names.similarities(matchers(group)[1].vector) for group in unnamed])  # [group, name]
        nearest = set(np.argsort(-similarities, axis=0, kind="stable")[:NAME_CANDIDATES].ravel().tolist())
        for place, group in enumerate(unnamed):
            if place not in nearest and group.id not in names.known and group.cls not in always:
                continue
            matcher, appearance = matchers(group)
            ranked[group] = matcher.names(appearance, names, group.id, always=group.cls in always)
        return ranked

    def _id_claims(
        self, groups: Sequence[Group], entries: Sequence[Entry], matchers: Callable[[Group], tuple[Matcher, Tracklet]]
    ) -> list[_Claim]:
        """A group is compared with the identities that were filmed within `gallery_hours` of it."""
        stored = [entry.appearance for entry in entries if entry.appearance and entry.filmed]
        vectors = np.array([appearance.vector for appearance in stored])  # (identities, width)
        filmed = np.array([entry.filmed for entry in entries if entry.appearance and entry.filmed])  # (identities, 2)
        claims = []
        for group in groups if stored else ():
            first, last = Period(*group.period).widened(self._matched_seconds)
            rows = np.flatnonzero((filmed[:, 0] <= last) & (filmed[:, 1] >= first))
            if not len(rows):
                continue
            matcher, appearance = matchers(group)
            cosines = (vectors @ appearance.vector)[rows]
            nearest = [stored[row] for row in rows[np.argsort(-cosines)[: self._p.candidates]]]
            routes = matcher.camera.arrivals.apart_from(-1)
            evidence = matcher.compare([appearance._replace(time=-math.inf)], nearest, routes)
            candidates = Counter(matcher.route_of(stored[row]) for row in rows)
            returns = matcher.returns(evidence, nearest, math.inf, np.zeros(len(nearest)), candidates, routes)
            claims += [(odds, group, other.id) for odds, other in zip(returns.odds.tolist(), nearest, strict=True)]
        return claims

    def _give(self, claims: list[_Claim], groups: Sequence[Group]) -> None:
        """The likeliest first. Several groups may get one id, unless a camera shows them at once."""
        holders = defaultdict(list)
        for group in groups:
            holders[group.id].append(group)
        served = set()
        for odds, group, id in sorted(claims, key=lambda claim: -claim[0]):
            if odds > 0 and group not in served and all(self._compatible(group, other) for other in holders[id]):
                group.id = id
                served.add(group)
                holders[id].append(group)


def _doubt_of(group: Group, names: Sequence[Name]) -> NameDoubt:
    """`names` has the likeliest first."""
    name = next((name for name in names if name.id == group.id), names[0])
    against = np.logaddexp.reduce([0.0, *(other.odds for other in names if other is not name)])
    return NameDoubt(group, name.text, name.id == group.id, name.odds - float(against))
