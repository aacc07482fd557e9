"""The identity stage: takes in a frame's views, and decides who is on each track that is new or in question."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import compress

import numpy as np

from ...common import blas
from ...common.arrays import Floats, Records
from ...common.classes import Space
from ...common.settings import Settings
from ..motion.association import SUREST
from ..motion.table import TrackTable
from ..parameters import Parameters
from ..solver import choose
from ..tracklet import Identity, Name, Tracklet, View
from .lifecycle import Lifecycle
from .matcher import Candidate, Choice, NameChoice, TrackQuery, decide
from .prior import DIFFERENT, Prior
from .protocols import SharedIdentities, Spaces
from .scores import Metric, Scorer


class NameAssigner:
    def __init__(
        self, params: Parameters, prior: Prior, table: TrackTable, spaces: Spaces, gallery: SharedIdentities
    ) -> None:
        self._p = params
        self._prior = prior
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self._odds: dict[tuple[int, int], dict[Name, float]] = {}  # by a track's key and id

    def review(self, viewed: Container[int], metric: Callable[[Space], Metric], now: float) -> dict[int, NameChoice]:
        """One assignment between the visible rows and the names, since a name is on one box of a frame.

        A track is weighed again if it has a new view or id, or if the gallery's names have changed.
        """
        table = self._table
        changed = self._gallery.names_changed()
        earlier = {} if changed else self._odds
        visible = np.flatnonzero(table.visible).tolist()
        self._odds = {}
        for row in visible:
            key = int(table.key[row]), table.identity[row].id
            settled = not changed and now - table.start[row].time > self._p.naming_seconds
            self._odds[key] = (
                earlier[key] if key in earlier and row not in viewed else self._weigh(row, metric, settled)
            )
        given = {}
        claims = []
        odds_by_row = dict(zip(visible, self._odds.values(), strict=True))
        for row in visible:
            given[row] = NameChoice(
                None, unknown=table.unknown[row] or table.views[row].checked >= self._p.enough_weight
            )
            claims += [(row, name, gain) for name, gain in self._defended(row, odds_by_row).items() if gain > 0]
        if claims:
            rows, ids, gains = map(np.array, zip(*((row, name.id, gain) for row, name, gain in claims), strict=True))
            for place in choose(rows, np.unique(ids, return_inverse=True)[1], gains).tolist():
                row, name, _ = claims[place]
                given[row] = NameChoice(name, self._fits_whole(row, name, metric))
        return given

    def _weigh(self, row: int, metric: Callable[[Space], Metric], settled: bool) -> dict[Name, float]:
        """The log odds of each name against a stranger. A track that is `settled` may change its name, not lose it."""
        table = self._table
        identity = table.identity[row]
        held = identity.name
        visit = table.views[row].visit
        always = self._gallery.always_named(self._spaces.kind_of(int(table.cls[row]))[1])
        if visit is None:
            return {held: SUREST} if held else {}
        names = self._gallery.names(identity.space)
        prior = 2 * SUREST if always else self._prior.of_name(len(names or ()))
        odds = {}
        for name in self._rank(row, visit, metric, held.id if held else 0):
            odds[name] = name.ratio + prior
            if held and name.id == held.id:
                odds[name] = max(odds[name], 0 if settled else -np.inf) + self._p.change_odds
        return odds

    def _defended(self, row: int, odds: Mapping[int, dict[Name, float]]) -> dict[Name, float]:
        """A rival is in the cohort that a name's holder is judged against, but not the other way round.

        So the holder has at least the odds of any rival that is no more like the name.
        """
        held = self._table.identity[row].name
        own = next((name for name in odds[row] if held and name.id == held.id), None)
        if own is None:
            return odds[row]
        claims = (claim for other, theirs in odds.items() if other != row for claim in theirs.items())
        rivals = [
            gain for name, gain in claims if name.id == own.id and round(name.similarity - own.similarity, 2) <= 0
        ]
        best = max(rivals, default=0)
        return odds[row] | {own: max(odds[row][own], best + self._p.change_odds)} if best > 0 else odds[row]

    def _fits_whole(self, row: int, name: Name, metric: Callable[[Space], Metric]) -> bool:
        identity = self._table.identity[row]
        if identity.name is not None or identity.appearance is None:
            return False
        return any(
            one.id == name.id and one.ratio > 0 for one in self._rank(row, identity.appearance, metric, name.id)[:1]
        )

    def _rank(self, row: int, query: Tracklet, metric: Callable[[Space], Metric], also: int) -> list[Name]:
        identity = self._table.identity[row]
        names = self._gallery.names(identity.space)
        return names.rank(query._replace(id=identity.id), metric(identity.space), also) if names else []


class IdentityStage:
    """Its methods take rows of the table."""

    def __init__(
        self,
        settings: Settings,
        params: Parameters,
        scorer: Scorer,
        table: TrackTable,
        spaces: Spaces,
        gallery: SharedIdentities | None,
    ) -> None:
        self._settings = settings
        self._p = params
        self._scorer = scorer
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self._prior = Prior(settings, params, scorer)
        self._metrics: dict[Space, Metric] = {}
        self._name_assigner = NameAssigner(params, self._prior, table, spaces, gallery) if gallery else None
        self.life = Lifecycle(settings, params, self._prior, table, spaces, gallery)

    def metric(self, space: Space) -> Metric:
        if space not in self._metrics:
            camera = self._gallery.camera(space) if self._gallery else None
            self._metrics[space] = Metric(
                self._spaces.sample_cosine(space), space.family, self._p, self._scorer, camera
            )
        metric = self._metrics[space]
        if self._gallery is not None:
            metric.name, metric.cohorts = self._gallery.cohorts(space)
        return metric

    def likelihood_ratios(
        self, pairs: Records, matches: Records, views: Mapping[int, View], spaces: Mapping[int, Space]
    ) -> Floats:
        """What the boxes' views add to the log odds of each pair, where they could change the assignment."""
        table = self._table
        ratios = np.zeros(len(pairs), np.float32)
        sure = matches["col"][matches["belief"] > self._p.doubt_odds].tolist()
        asked = [col for col in views if col not in sure]
        for space in dict.fromkeys(spaces[col] for col in asked):
            cols = {col: views[col].appearance for col in asked if spaces[col] == space}
            near = (pairs["col"][:, None] == list(cols)).any(axis=1) & (pairs["odds"] > -self._p.doubt_odds)
            near &= pairs["overlap"] >= self._settings.proximity_thresh
            appearances = {
                row: self._as_of(row, table.views[row].recent)
                for row in pairs["row"][near].tolist()
                if table.views[row].recent and table.identity[row].space == space
            }
            if not appearances:
                continue
            scored = self.metric(space).llr(list(cols.values()), list(appearances.values()))
            if self._settings.least_cosine > -1:
                cosines = np.array(
                    [[view.mean @ appearance.vector for appearance in appearances.values()] for view in cols.values()]
                )
                scored[(cosines < self._settings.least_cosine) & (scored > 0)] = 0
            for pair in np.flatnonzero(near).tolist():
                if pairs["row"][pair] in appearances:
                    ratios[pair] = scored[
                        list(cols).index(pairs["col"][pair]), list(appearances).index(pairs["row"][pair])
                    ]
        return ratios.clip(-self._p.doubt_odds, self._p.doubt_odds)

    def identify(self, views: Mapping[int, View]) -> None:
        """Take in this frame's views, and move identities to where they belong."""
        table = self._table
        now = self.life.now
        if self._gallery is not None:
            self.life.follow_gallery(self._gallery)
        for row, view in views.items():
            self._learn(row, view.appearance)
            self.life.see(row, view)
        asking = list(views)
        if self._gallery is not None and self._gallery.met_elsewhere():  # a young track may be that very object
            asking += [row for row in np.flatnonzero(table.visible).tolist() if row not in views]
        for space in dict.fromkeys(table.identity[row].space for row in asking if table.views[row].recent):
            own = [row for row in asking if table.identity[row].space == space]
            self._review(space, [row for row in own if row in views and table.in_question(row, now)])
            self._recall(space, [row for row in own if self._is_due(row)])
        if self._gallery is not None and self._name_assigner is not None:
            self.life.follow_names(self._gallery)
            self.life.recognise(self._name_assigner.review(views, self.metric, now))

    def update_cohorts(self, viewed: Iterable[int]) -> None:
        """Once the frame's tracks have their ids."""
        gone = self.life.changes.merged.keys() | self.life.changes.deleted
        for metric in self._metrics.values() if gone else ():
            metric.camera.cohort = metric.camera.cohort.without(gone)
        for row in viewed:
            identity = self._table.identity[row]
            views = self._table.views[row]
            if identity.id and views.visit and not views.disagree:
                self.metric(identity.space).camera.meet(views.visit._replace(id=identity.id))

    def undecided(self, row: int) -> bool:
        """Whether more views might yet show a tentative track to be someone known."""
        table = self._table
        space = table.identity[row].space
        views = table.views[row]
        if not space.encoder or views.checked >= self._p.enough_weight:
            return False
        if views.recent:
            return bool(views.compared.ratio > 0)
        lost = any(identity.id and identity.space == space for identity in table.identity[~table.visible])
        known = lost or self.life.registry.count(space) > 0 or bool(self._gallery and self._gallery.count(space))
        return known and self.metric(space).contrast >= self._p.full_contrast

    def _learn(self, row: int, appearance: Tracklet) -> None:
        """Learn how a view differs from its track, and from the others on screen."""
        table = self._table
        views = table.views[row]
        if (
            views.recent is None
            or table.in_question(row, appearance.time)
            or abs(appearance.grey - views.recent.grey) > 0.5
        ):
            return
        space = table.identity[row].space
        peers = (other for other in np.flatnonzero(table.visible).tolist() if other != row)
        others = [table.views[n].embedding for n in peers if table.views[n].recent and table.identity[n].space == space]
        self.metric(space).camera.learn(appearance.mean, views.embedding, others[: self._p.cohort])

    def _review(self, space: Space, rows: list[int]) -> None:
        """Are these tracks still on their objects? They may have swapped, or slid onto a lost one or a stranger."""
        if not rows:
            return
        table = self._table
        now = self.life.now
        queries = {row: self._query(row) for row in rows}
        held = [row for row in self._holders(space) if table.misses[row] or table.in_question(row, now)]
        candidates = self._candidates(space, list(queries.values()), held)
        for candidate in candidates:
            if candidate.in_view and candidate.holder is not None and candidate.holder not in queries:
                queries[candidate.holder] = self._query(candidate.holder)
        self.life.reassign(self._choices(space, list(queries.values()), candidates))

    def _is_due(self, row: int) -> bool:
        """Whether to ask again who a young track is. The older it is, the less a moment can change that."""
        table = self._table
        now = self.life.now
        if not table.young(row, now) or table.identity[row].appearance is None:
            return False
        return bool(now - table.views[row].recalled >= self._p.recall_pause * (now - table.start[row].time))

    def _recall(self, space: Space, rows: list[int]) -> None:
        """Are these young tracks objects that were here before?"""
        if not rows:
            return
        table = self._table
        for row in rows:
            table.views[row].recalled = self.life.now
        queries = [TrackQuery(row, self._as_of(row, table.identity[row].appearance), table.start[row]) for row in rows]
        candidates = self._candidates(space, queries, [row for row in self._holders(space) if table.misses[row]])
        self.life.restore(self._choices(space, queries, candidates))

    def _query(self, row: int) -> TrackQuery:
        return TrackQuery(row, self._table.views[row].query, self._table.origin[row])

    def _as_of(self, row: int, appearance: Tracklet) -> Tracklet:
        return appearance._replace(id=self._table.identity[row].id)

    def _holders(self, space: Space) -> list[int]:
        identities = enumerate(self._table.identity.tolist())
        ended = self._table.ended.tolist()
        return [row for row, one in identities if one.id and one.appearance and one.space == space and not ended[row]]

    def _candidates(self, space: Space, queries: Sequence[TrackQuery], held: list[int]) -> list[Candidate]:
        """The claimants' own identities, and those most like them among the `held`, the registry's and a gallery's."""
        table = self._table
        count = self._p.candidates
        rows = [query.row for query in queries if query.row in held]
        absent: dict[int, Identity] = {}
        vectors = np.array([table.identity[row].appearance.vector for row in held]) if len(held) > count else None
        for query in queries:
            if query.appearance is None:
                continue
            vector = query.appearance.vector
            rows += held if vectors is None else [held[n] for n in np.argsort(-blas.each_with(vectors, vector))[:count]]
            for identity in (*self.life.registry.nearest(space, vector, count, self.life.now), *self._stored(query)):
                absent.setdefault(identity.id, identity)
        candidates = []
        for row in dict.fromkeys(rows):
            in_view = not table.misses[row]
            candidates.append(
                Candidate(table.identity[row], table.sure_place(row) if in_view else table.place(row), row, in_view)
            )
        return candidates + [Candidate(identity, identity.place) for identity in absent.values()]

    def _stored(self, query: TrackQuery) -> list[Identity]:
        """The gallery's identities that are most like a track, but for those that this stream has itself."""
        if self._gallery is None or query.appearance is None:
            return []
        own = self._table.identity[query.row]
        young = self._table.young(query.row, self.life.now)
        found = self._gallery.nearest(
            own.space, query.appearance.vector, 4 * self._p.candidates, own.id if young else 0
        )
        held = set(self._table.ids.tolist())
        others = [
            appearance for appearance in found if appearance.id not in held and appearance.id not in self.life.registry
        ]
        others = others[: self._p.candidates]
        here = self.metric(own.space).name
        cameras = [here, *dict.fromkeys(appearance.camera for appearance in others if appearance.camera != here)][
            : 1 + self._p.cameras
        ]
        return [Identity(own.space, appearance.id, appearance) for appearance in others if appearance.camera in cameras]

    def _choices(self, space: Space, queries: list[TrackQuery], candidates: list[Candidate]) -> dict[int, Choice]:
        if not candidates:
            return {}
        table = self._table
        holders = self._holders(space)
        lost = sum(table.misses[row] > 0 for row in holders)
        stored = self._gallery.count(space) - len(holders) if self._gallery else 0
        count = max(self.life.registry.count(space), stored) + lost
        priors = np.array([[self._prior_of(one, other, count) for other in candidates] for one in queries])
        possible = np.isfinite(priors).any(axis=0)
        if not possible.any():
            return {}
        candidates = list(compress(candidates, possible))
        return decide(queries, candidates, priors[:, possible], self.metric(space), self._settings.least_cosine)

    def _prior_of(self, query: TrackQuery, candidate: Candidate, count: int) -> float:
        table = self._table
        if candidate.holder == query.row:
            return float(table.stay[query.row] if query.appearance else max(table.stay[query.row], self._p.stay_odds))
        change = 0.0 if query.origin == table.start[query.row] else self._p.change_odds
        if candidate.place is None:
            return self._prior.of_return(count) - change if query.appearance else DIFFERENT
        # A second box may take over from a track that was there before it. Two that began together are two objects.
        overlap = candidate.place.time - query.origin.time
        older = math.inf if candidate.holder is None else query.origin.time - table.start[candidate.holder].time
        if not candidate.in_view and overlap >= 0 and (overlap > self._p.same_seconds or overlap >= older):
            return DIFFERENT
        if query.appearance is None and not candidate.in_view:
            return DIFFERENT
        return self._prior.of_return(count, self._prior.nearness(candidate.place, query.origin)) - change
