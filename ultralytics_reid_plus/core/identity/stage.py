"""The identity stage: takes in a frame's views, and decides who is on each track that is new or in question."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...common import blas
from ...common.arrays import Bools, Floats, Records
from ...common.classes import Space
from ...common.settings import Settings
from ..motion.table import TrackTable
from ..parameters import Parameters
from ..solver import choose
from ..tracklet import HERE, Identity, Location, Tracklet, View
from . import prior
from .decisions import Candidate, Choice, Comparison, TrackQuery
from .lifecycle import Lifecycle
from .matcher import Matcher
from .naming import NameAssigner
from .prior import DIFFERENT
from .protocols import SharedIdentities, Spaces

_LESSON = 0.1  # a change of one arrival's probability of being new that has the others judged again


@dataclass
class _OpenArrival:
    """A track that got a new id, which later arrivals may yet show to be an old one."""

    id: int
    key: int  # of the track
    origin: Location
    judged: int = -1  # the stream's count of lessons when it was last compared
    stranger: float = 1.0  # the probability that it is new
    odds: dict[int, float] = field(default_factory=dict)  # the log odds of being each other id


class IdentityStage:
    """Its methods take rows of the table."""

    def __init__(
        self,
        settings: Settings,
        params: Parameters,
        table: TrackTable,
        spaces: Spaces,
        gallery: SharedIdentities | None,
    ) -> None:
        self._settings = settings
        self._p = params
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self._matchers: dict[Space, Matcher] = {}
        self._name_assigner = NameAssigner(params, table, spaces, gallery) if gallery else None
        self.life = Lifecycle(settings, params, table, spaces, gallery)
        self._open: dict[int, _OpenArrival] = {}  # by id, the oldest first
        self._lessons = 0  # how often something has happened that may settle an earlier doubt

    def matcher(self, space: Space) -> Matcher:
        if space not in self._matchers:
            camera = self._gallery.camera(space) if self._gallery else None
            sample_cosine = self._spaces.sample_cosine(space)
            self._matchers[space] = Matcher(self._settings, self._p, sample_cosine, space.family, camera)
        matcher = self._matchers[space]
        if self._gallery is not None:
            matcher.name, matcher.cohorts = self._gallery.cohorts(space)
        return matcher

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
            matcher = self.matcher(space)
            scored = matcher.camera.tempered(matcher.compare(list(cols.values()), list(appearances.values())).ratios)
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
            self._lessons += 1
            asking += [row for row in np.flatnonzero(table.visible).tolist() if row not in views]
        for space in dict.fromkeys(table.identity[row].space for row in asking if table.views[row].recent):
            own = [row for row in asking if table.identity[row].space == space]
            self._review(space, [row for row in own if row in views and table.in_question(row, now)])
            self._recall(space, [row for row in own if self._is_due(row)])
        self._reconsider()
        if self._gallery is not None and self._name_assigner is not None:
            self.life.follow_names(self._gallery)
            self.life.recognise(self._name_assigner.review(views, self.matcher, now))

    def update_cohorts(self, viewed: Iterable[int]) -> None:
        """Once the frame's tracks have their ids: let each camera's cohort and open arrivals follow them."""
        self._lessons += bool(self.life.changes.retired)
        gone = self.life.changes.merged.keys() | self.life.changes.deleted
        for matcher in self._matchers.values() if gone else ():
            matcher.camera.cohort = matcher.camera.cohort.without(gone)
        for row in viewed:
            identity = self._table.identity[row]
            views = self._table.views[row]
            if identity.id and views.visit and not views.disagree:
                self.matcher(identity.space).camera.meet(views.visit._replace(id=identity.id))
            if identity.id and self._table.fresh[row]:
                self._open_arrival(_OpenArrival(identity.id, int(self._table.key[row]), self._table.start[row]))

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
        known = (
            lost
            or self.life.registry.count(space) > 0
            or bool(self._gallery and (self._gallery.count(space) or self._gallery.names(space)))
        )
        return known and self.matcher(space).contrast >= self._p.full_contrast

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
        self.matcher(space).camera.learn(appearance.mean, views.embedding, others[: self._p.cohort])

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
        self.life.reassign(self._choices(space, list(queries.values()), candidates, arriving=False))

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
        queries = [TrackQuery(row, self._as_of(row, self._so_far(row)), table.start[row]) for row in rows]
        candidates = self._candidates(space, queries, [row for row in self._holders(space) if table.misses[row]])
        self.life.restore(self._choices(space, queries, candidates, arriving=True))

    def _so_far(self, row: int) -> Tracklet:
        """A young track's appearance, or its views in question if that is only a glimpse."""
        appearance = _appearance_of(self._table.identity[row])
        query = self._table.views[row].query
        return query if query and appearance.weight < self._p.enough_weight else appearance

    def _query(self, row: int) -> TrackQuery:
        return TrackQuery(row, self._table.views[row].query, self._table.origin[row])

    def _as_of(self, row: int, appearance: Tracklet) -> Tracklet:
        return appearance._replace(id=self._table.identity[row].id)

    def _holders(self, space: Space) -> list[int]:
        identities = enumerate(self._table.identity.tolist())
        ended = self._table.ended.tolist()
        return [row for row, one in identities if one.id and one.appearance and one.space == space and not ended[row]]

    def _candidates(self, space: Space, queries: Sequence[TrackQuery], held: list[int]) -> list[Candidate]:
        """The queries' own identities, and those most like them among the `held`, the registry's and a gallery's."""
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
            before = table.identity[query.row].id if table.young(query.row, self.life.now) else 0
            for identity in self._absent(space, vector, before):
                absent.setdefault(identity.id, identity)
        candidates = []
        for row in dict.fromkeys(rows):
            in_view = not table.misses[row]
            candidates.append(
                Candidate(table.identity[row], table.sure_place(row) if in_view else table.place(row), row, in_view)
            )
        return candidates + [Candidate(identity, identity.place) for identity in absent.values()]

    def _absent(self, space: Space, vector: Floats, before: int) -> list[Identity]:
        """The identities most like a vector that no track holds. A gallery's must be older than the id `before`."""
        count = self._p.absent_candidates
        remembered = self.life.registry.nearest(space, vector, count, self.life.now)
        if self._gallery is None:
            return remembered
        held = set(self._table.ids.tolist())
        found = self._gallery.nearest(space, vector, 3 * count, before, self.life.now)
        stored = [one for one in found if one.id not in held and one.id not in self.life.registry][:count]
        return remembered + [Identity(space, one.id, one) for one in stored]

    def _count_candidates(self, space: Space) -> dict[str, float]:
        """By route, how many identities an arrival might be."""
        holders = self._holders(space)
        lost = int(np.count_nonzero(self._table.misses[holders]))
        counts = dict(self._gallery.count(space)) if self._gallery else {}
        stored_here = counts.pop(self.matcher(space).name, 0) - len(holders)
        return counts | {HERE: max(self.life.registry.count(space), stored_here) + lost}

    def _choices(
        self, space: Space, queries: list[TrackQuery], candidates: list[Candidate], arriving: bool
    ) -> dict[int, Choice]:
        """One assignment of identities to tracks, in which "someone new" is a choice worth 0 for each track."""
        nearness = np.array([[self._nearness(query, one) for one in candidates] for query in queries])
        possible = np.flatnonzero((nearness > DIFFERENT).any(axis=0)) if candidates else np.empty(0, np.int64)
        if not len(possible):
            return {}
        candidates = [candidates[col] for col in possible]
        own = np.array([[one.holder == query.row for one in candidates] for query in queries])
        ratios, odds = self._odds(space, queries, candidates, nearness[:, possible], own, arriving)
        rows, cols = np.nonzero(odds > 0)
        chosen = choose(rows, cols, odds[rows, cols])
        taken = dict(zip(rows[chosen].tolist(), cols[chosen].tolist(), strict=True))
        rivals = np.where(own, DIFFERENT, odds).argmax(axis=1).tolist()
        priors = odds - ratios
        choices = {}
        for row, query in enumerate(queries):
            col = taken.get(row)
            rival = rivals[row] if col is None or own[row, col] else col
            compared = Comparison(float(ratios[row, own[row]][0]) if own[row].any() else math.nan)
            if not own[row, rival] and odds[row, rival] > DIFFERENT:
                ratio, needed = float(ratios[row, rival]), -float(priors[row, rival])
                compared = Comparison(compared.own, candidates[rival].identity.id, ratio, needed)
            if col is None:
                choices[query.row] = Choice(None, 0, compared)
            else:
                choices[query.row] = Choice(candidates[col], float(priors[row, col]), compared)
        return choices

    def _odds(
        self,
        space: Space,
        queries: list[TrackQuery],
        candidates: list[Candidate],
        nearness: Floats,
        own: Bools,
        arriving: bool,
    ) -> tuple[Floats, Floats]:
        """The log-likelihood ratios `[query, candidate]`, and the log odds against someone new."""
        table = self._table
        matcher = self.matcher(space)
        known = [_appearance_of(one.identity) for one in candidates]
        counts = self._count_candidates(space)
        ratios = np.zeros(nearness.shape)
        odds = np.full(nearness.shape, DIFFERENT)
        for row, query in enumerate(queries):
            stay = table.stay[query.row]
            if query.appearance is None:  # it can only make room in a swap
                odds[row] = np.where(nearness[row] > DIFFERENT, np.log(np.maximum(nearness[row], 1e-9)), DIFFERENT)
                odds[row, own[row]] = max(stay, self._p.stay_odds)
                continue
            key = int(table.key[query.row])
            routes = matcher.camera.arrivals.apart_from(key)
            evidence = matcher.compare([query.appearance], known, routes)
            others = np.where(own[row], DIFFERENT, nearness[row])
            returns = matcher.returns(evidence, known, query.origin.time, others, counts, routes)
            if arriving:
                matcher.learn(key, query.appearance.id, returns)
            ratios[row] = evidence.ratios[0]
            odds[row] = returns.odds - (0 if query.origin == table.start[query.row] else self._p.change_odds)
            odds[row, own[row]] = ratios[row, own[row]] + stay
            in_view = [one.in_view for one in candidates]
            odds[row, in_view] += (matcher.camera.tempered(ratios[row]) - ratios[row])[in_view]
        return ratios, odds

    def _nearness(self, query: TrackQuery, candidate: Candidate) -> float:
        """From 0 to 1, how near a track began to where a candidate was lost. `DIFFERENT` if it can't be that one."""
        if candidate.holder == query.row:
            return 1.0
        if query.appearance is None and not candidate.in_view:
            return DIFFERENT
        if candidate.place is None:
            return 0.0
        # A second box may take over from a track that was there before it. Two that began together are two objects.
        overlap = candidate.place.time - query.origin.time
        older = math.inf if candidate.holder is None else query.origin.time - self._table.start[candidate.holder].time
        if not candidate.in_view and overlap >= 0 and (overlap > self._p.same_seconds or overlap >= older):
            return DIFFERENT
        return prior.nearness(candidate.place, query.origin, self._p)

    def _open_arrival(self, arrival: _OpenArrival) -> None:
        self._open.setdefault(arrival.id, arrival)
        if len(self._open) > self._p.open_arrivals:
            del self._open[next(iter(self._open))]

    def _reconsider(self) -> None:
        """Judge one arrival whose visit has ended again, if anything has been learned since. One a frame is enough."""
        registry = self.life.registry
        ended = [one for one in self._open.values() if one.id in registry]
        due = (one for one in ended if one.judged < self._lessons)
        arrival = min(due, key=lambda one: one.judged, default=None)
        if arrival is None:
            return
        arrival.judged = self._lessons
        identity = registry.get(arrival.id)
        found = self._absent(identity.space, _appearance_of(identity).vector, identity.id)
        earlier = [one for one in found if one.id != identity.id and one.came_before(identity, self._p.same_seconds)]
        arrival.odds = self._judge_again(arrival, identity, earlier) if earlier else {}
        best = max(earlier, key=lambda one: arrival.odds[one.id], default=None)
        if best is None or arrival.odds[best.id] < -self._p.doubt_odds:
            arrival.judged += self._p.open_arrivals // 4  # it is plainly new, so only much news can change that
            return
        rival_odds = [one.odds.get(best.id, 0) for one in ended if one is not arrival]
        if arrival.odds[best.id] > max([0, *rival_odds]):
            del self._open[arrival.id]
            self.life.merge_absent(identity, best)

    def _judge_again(self, arrival: _OpenArrival, identity: Identity, earlier: list[Identity]) -> dict[int, float]:
        """The log odds that an arrival was each of the `earlier` identities, by id."""
        matcher = self.matcher(identity.space)
        known = [_appearance_of(one) for one in earlier]
        places = (one.place if one.place and one.place.time < arrival.origin.time else None for one in earlier)
        nearness = np.array([prior.nearness(place, arrival.origin, self._p) if place else 0.0 for place in places])
        routes = matcher.camera.arrivals.apart_from(arrival.key)
        evidence = matcher.compare([_appearance_of(identity)], known, routes)
        counts = self._count_candidates(identity.space)
        returns = matcher.returns(evidence, known, arrival.origin.time, nearness, counts, routes)
        self._lessons += abs(returns.stranger - arrival.stranger) > _LESSON
        arrival.stranger = returns.stranger
        matcher.learn(arrival.key, arrival.id, returns)
        return {one.id: odds for one, odds in zip(earlier, returns.odds.tolist(), strict=True)}


def _appearance_of(identity: Identity) -> Tracklet:
    assert identity.appearance is not None
    return identity.appearance._replace(id=identity.id)
