"""The identity stage: takes in a frame's views, and asks who is on each track that is new or in question."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

import numpy as np

from ..common import blas
from ..common.arrays import Floats, Records
from ..common.classes import Space
from ..common.settings import Settings
from .lifecycle import Lifecycle
from .memory import Identity
from .metric import Metric, Scorer
from .parameters import Parameters
from .prior import DIFFERENT, Prior
from .protocols import SharedIdentities, Spaces
from .recognition import Recogniser
from .reidentify import Candidate, Choice, Claimant, decide
from .table import TrackTable
from .tracklet import Tracklet, View


class Identifier:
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
        self._recogniser = Recogniser(params, self._prior, table, spaces, gallery) if gallery else None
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
            cols = {col: views[col].look for col in asked if spaces[col] == space}
            near = (pairs["col"][:, None] == list(cols)).any(axis=1) & (pairs["odds"] > -self._p.doubt_odds)
            near &= pairs["overlap"] >= self._settings.proximity_thresh
            looks = {
                row: self._as_of(row, table.views[row].recent)
                for row in pairs["row"][near].tolist()
                if table.views[row].recent and table.identity[row].space == space
            }
            if not looks:
                continue
            scored = self.metric(space).llr(list(cols.values()), list(looks.values()))
            if self._settings.least_cosine > -1:
                cosines = np.array([[view.mean @ look.vector for look in looks.values()] for view in cols.values()])
                scored[(cosines < self._settings.least_cosine) & (scored > 0)] = 0
            for pair in np.flatnonzero(near).tolist():
                if pairs["row"][pair] in looks:
                    ratios[pair] = scored[list(cols).index(pairs["col"][pair]), list(looks).index(pairs["row"][pair])]
        return ratios.clip(-self._p.doubt_odds, self._p.doubt_odds)

    def identify(self, views: Mapping[int, View]) -> None:
        """Take in this frame's views, and move identities to where they belong."""
        table = self._table
        now = self.life.now
        if self._gallery is not None:
            self.life.follow_gallery(self._gallery)
        for row, view in views.items():
            self._learn(row, view.look)
            self.life.see(row, view)
        asking = list(views)
        if self._gallery is not None and self._gallery.met_elsewhere():  # a young track may be that very object
            asking += [row for row in np.flatnonzero(table.visible).tolist() if row not in views]
        for space in dict.fromkeys(table.identity[row].space for row in asking if table.views[row].recent):
            own = [row for row in asking if table.identity[row].space == space]
            self._review(space, [row for row in own if row in views and table.in_question(row, now)])
            self._recall(space, [row for row in own if self._is_due(row)])
        if self._gallery is not None and self._recogniser is not None:
            self.life.follow_names(self._gallery)
            self.life.recognise(self._recogniser.review(views, self.metric, now))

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

    def _learn(self, row: int, look: Tracklet) -> None:
        """Learn how a view differs from its track, and from the others on screen."""
        table = self._table
        views = table.views[row]
        if views.recent is None or table.in_question(row, look.time) or abs(look.grey - views.recent.grey) > 0.5:
            return
        space = table.identity[row].space
        peers = (other for other in np.flatnonzero(table.visible).tolist() if other != row)
        others = [table.views[n].embedding for n in peers if table.views[n].recent and table.identity[n].space == space]
        self.metric(space).camera.learn(look.mean, views.embedding, others[: self._p.cohort])

    def _review(self, space: Space, rows: list[int]) -> None:
        """Are these tracks still on their objects? They may have swapped, or slid onto a lost one or a stranger."""
        if not rows:
            return
        table = self._table
        now = self.life.now
        claimants = {row: self._claimant(row) for row in rows}
        held = [row for row in self._holders(space) if table.misses[row] or table.in_question(row, now)]
        candidates = self._candidates(space, list(claimants.values()), held)
        for candidate in candidates:
            if candidate.in_view and candidate.holder is not None and candidate.holder not in claimants:
                claimants[candidate.holder] = self._claimant(candidate.holder)
        self.life.reassign(self._choices(space, list(claimants.values()), candidates))

    def _is_due(self, row: int) -> bool:
        """Whether to ask again who a young track is. The older it is, the less a moment can change that."""
        table = self._table
        now = self.life.now
        if not table.young(row, now) or table.identity[row].look is None:
            return False
        return bool(now - table.views[row].recalled >= self._p.recall_pause * (now - table.start[row].time))

    def _recall(self, space: Space, rows: list[int]) -> None:
        """Are these young tracks objects that were here before?"""
        if not rows:
            return
        table = self._table
        for row in rows:
            table.views[row].recalled = self.life.now
        claimants = [Claimant(row, self._as_of(row, table.identity[row].look), table.start[row]) for row in rows]
        candidates = self._candidates(space, claimants, [row for row in self._holders(space) if table.misses[row]])
        self.life.restore(self._choices(space, claimants, candidates))

    def _claimant(self, row: int) -> Claimant:
        return Claimant(row, self._table.views[row].query, self._table.origin[row])

    def _as_of(self, row: int, look: Tracklet) -> Tracklet:
        return look._replace(id=self._table.identity[row].id)

    def _holders(self, space: Space) -> list[int]:
        identities = enumerate(self._table.identity.tolist())
        ended = self._table.ended.tolist()
        return [row for row, one in identities if one.id and one.look and one.space == space and not ended[row]]

    def _candidates(self, space: Space, claimants: Sequence[Claimant], held: list[int]) -> list[Candidate]:
        """The claimants' own identities, and those most like them among the `held`, the registry's and a gallery's."""
        table = self._table
        count = self._p.candidates
        rows = [claimant.row for claimant in claimants if claimant.row in held]
        absent: dict[int, Identity] = {}
        vectors = np.array([table.identity[row].look.vector for row in held]) if len(held) > count else None
        for claimant in claimants:
            if claimant.query is None:
                continue
            query = claimant.query.vector
            rows += held if vectors is None else [held[n] for n in np.argsort(-blas.each_with(vectors, query))[:count]]
            for identity in (*self.life.registry.nearest(space, query, count, self.life.now), *self._stored(claimant)):
                absent.setdefault(identity.id, identity)
        candidates = []
        for row in dict.fromkeys(rows):
            in_view = not table.misses[row]
            candidates.append(
                Candidate(table.identity[row], table.sure_place(row) if in_view else table.place(row), row, in_view)
            )
        return candidates + [Candidate(identity, identity.place) for identity in absent.values()]

    def _stored(self, claimant: Claimant) -> list[Identity]:
        """The gallery's identities that are most like a track, but for those that this stream has itself."""
        if self._gallery is None or claimant.query is None:
            return []
        own = self._table.identity[claimant.row]
        young = self._table.young(claimant.row, self.life.now)
        found = self._gallery.nearest(own.space, claimant.query.vector, 4 * self._p.candidates, own.id if young else 0)
        held = set(self._table.ids.tolist())
        others = [look for look in found if look.id not in held and look.id not in self.life.registry]
        others = others[: self._p.candidates]
        here = self.metric(own.space).name
        cameras = [here, *dict.fromkeys(look.camera for look in others if look.camera != here)][: 1 + self._p.cameras]
        return [Identity(own.space, look.id, look) for look in others if look.camera in cameras]

    def _choices(self, space: Space, claimants: list[Claimant], candidates: list[Candidate]) -> dict[int, Choice]:
        if not candidates:
            return {}
        table = self._table
        holders = self._holders(space)
        lost = sum(table.misses[row] > 0 for row in holders)
        stored = self._gallery.count(space) - len(holders) if self._gallery else 0
        count = max(self.life.registry.count(space), stored) + lost
        priors = np.array([[self._prior_of(one, other, count) for other in candidates] for one in claimants])
        possible = np.isfinite(priors).any(axis=0)
        if not possible.any():
            return {}
        candidates = list(compress(candidates, possible))
        return decide(claimants, candidates, priors[:, possible], self.metric(space), self._settings.least_cosine)

    def _prior_of(self, claimant: Claimant, candidate: Candidate, count: int) -> float:
        table = self._table
        if candidate.holder == claimant.row:
            return float(
                table.stay[claimant.row] if claimant.query else max(table.stay[claimant.row], self._p.stay_odds)
            )
        change = 0.0 if claimant.origin == table.start[claimant.row] else self._p.change_odds
        if candidate.place is None:
            return self._prior.of_return(count) - change if claimant.query else DIFFERENT
        # A second box may take over from a track that was there before it. Two that began together are two objects.
        overlap = candidate.place.time - claimant.origin.time
        older = math.inf if candidate.holder is None else claimant.origin.time - table.start[candidate.holder].time
        if not candidate.in_view and overlap >= 0 and (overlap > self._p.same_seconds or overlap >= older):
            return DIFFERENT
        if claimant.query is None and not candidate.in_view:
            return DIFFERENT
        return self._prior.of_return(count, self._prior.nearness(candidate.place, claimant.origin)) - change
