"""The identity stage: takes in a frame's views, and finds the candidates for each track that is in question."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.classes import Space
from ..common.settings import Settings
from .association import Pairs
from .calibration import Calibration, scene_cosine
from .lifecycle import Lifecycle
from .memory import Identity, Place, View
from .parameters import Parameters
from .protocols import SharedIdentities, Spaces
from .recognition import Recogniser
from .reidentify import Candidate, Claimant, Surroundings, decide
from .result import Track
from .table import TrackTable

SHORTLIST, COHORT = 5, 12  # of the identities nearest to a track: how many it may take, and how many are looked at
WORTH_WAITING = 0.75  # the reliability under which no box is held back for its appearance
APART_SECONDS = 0.4  # closer views are alike whatever the encoder


class Identifier:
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
        self._params = params
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self._calibrations: dict[Space, Calibration] = {}
        self._recogniser = gallery and Recogniser(settings.name_thresh, table, spaces, gallery)
        self.life = Lifecycle(settings, params, table, spaces, gallery)

    def calibration(self, space: Space) -> Calibration:
        if space not in self._calibrations:
            prior = scene_cosine(self._spaces.sample_cosine(space), space.family)
            prior = self._gallery.stranger_cosine(space, prior) if self._gallery else prior
            self._calibrations[space] = Calibration(prior, self._params)
        return self._calibrations[space]

    def likelihood_ratios(self, pairs: Pairs, views: Mapping[int, View], spaces: Mapping[int, Space]) -> Floats:
        """What the boxes' views add to the log odds of each pair."""
        table = self._table
        ratios = np.zeros(len(pairs.odds), np.float32)
        for col, view in views.items():
            near = np.flatnonzero((pairs.cols == col) & (pairs.features.overlap >= self._settings.proximity_thresh))
            known = {
                pair: table.views[row].embedding
                for pair, row in zip(near.tolist(), pairs.rows[near].tolist(), strict=True)
                if table.identity[row].space == spaces[col] and table.views[row].comparable(view)
            }
            if known:
                calibration = self.calibration(spaces[col])
                embeddings = np.array(list(known.values()))
                lead = calibration.scores(view.vector[None], embeddings)[0] - self._params.neutral_score
                lead[(lead > 0) & (embeddings @ view.vector < self._settings.least_cosine)] = 0
                ratios[list(known)] = self._params.appearance_odds * view.weight * calibration.contrast * lead
        return ratios.clip(-self._params.surest_view, self._params.surest_view)

    def identify(self, views: Mapping[int, View]) -> None:
        """Take in this frame's views, and move identities to where they belong."""
        table = self._table
        now = self.life.now
        if self._gallery is not None:
            self.life.follow_gallery(self._gallery)
        for row, view in views.items():
            self._compare_with_past(view, row)
            table.views[row].see(view, table.identity[row], self._settings.smoothing)
        asking = list(views)
        if self._gallery is not None and self._gallery.met_elsewhere():  # a young track may be that very object
            seen = (row for row in np.flatnonzero(table.visible).tolist() if table.views[row].embedding is not None)
            asking += [row for row in seen if table.young(row, now) and row not in views]
        for space in dict.fromkeys(table.identity[row].space for row in asking):
            peers = [row for row in np.flatnonzero(~table.ended).tolist() if table.identity[row].space == space]
            own = [row for row in asking if table.identity[row].space == space]
            self._learn(space, [row for row in own if row in views], peers)
            doubtful = [row for row in own if table.in_question(row, now) or table.young(row, now)]
            if doubtful:
                self._reidentify(space, doubtful, peers)
        if self._gallery is not None and self._recogniser is not None:
            self.life.follow_names(self._gallery)
            self.life.recognise(self._recogniser.review(views))

    def undecided(self, row: int) -> bool:
        """Whether more views might yet show a tentative track to be someone known."""
        table = self._table
        space = table.identity[row].space
        views = table.views[row]
        if not space.encoder or views.checked >= self._params.enough_weight:
            return False
        if views.compared.score < views.compared.needed:  # it is probably new, and can still be merged later
            return False
        if self.calibration(space).reliability < WORTH_WAITING:
            return False
        lost = any(identity.id and identity.space == space for identity in table.identity[~table.visible])
        return lost or self.life.registry.count(space) > 0 or bool(self._gallery and self._gallery.count(space))

    def summaries(self, boxes: Ints, views: Mapping[int, View]) -> list[Track]:
        """One for each row. `boxes` has each row's box, or -1."""
        table = self._table
        names = {cls: self._spaces.kind_of(cls)[1] for cls in set(table.cls.tolist())}
        whole = table.unbroken & ~table.questioned
        columns = (table.key, table.cls, table.strays, table.seen, table.box, boxes, whole, table.unknown)
        tracks = []
        for row, values in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            key, cls, strays, seen, (x, y, width, height), box, is_whole, unknown = values
            identity = table.identity[row]
            track = Track(
                key,
                identity.id,
                identity.name,
                names[cls],
                strays,
                identity.space,
                Place(seen, x, y, max(width, height), table.travel),
                table.origin[row],
                box,
                is_whole,
                unknown,
                table.views[row].embedding,
                views.get(row),
                self._trusted(row) if self._gallery else (),
            )
            tracks.append(track)
        return tracks

    def _trusted(self, row: int) -> tuple[View, ...]:
        table = self._table
        views = table.views[row]
        disputed = views.disagree or (table.questioned[row] and table.in_question(row, self.life.now))
        return tuple(views.remembered) if disputed else (*views.remembered, *views.pending)

    def _compare_with_past(self, view: View, row: int) -> None:
        """Learn what the same object scores, and question a track that no longer resembles itself."""
        table = self._table
        views = table.views[row]
        if view.clean != views.clean or not views.comparable(view):
            return
        space = table.identity[row].space
        repeat = view.time - views.viewed > APART_SECONDS and views.checked > 0
        settled = view.clean and not table.in_question(row, view.time)
        if not (repeat or settled):
            return
        in_view = np.flatnonzero(table.visible).tolist() if repeat else []
        peers = (table.views[other] for other in in_view if other != row and table.identity[other].space == space)
        rivals = [peer.embedding for peer in peers if peer.comparable(view)]
        calibration = self.calibration(space)
        scores = calibration.scores(view.vector[None], np.array([views.embedding, *rivals]))[0]
        if repeat:
            calibration.scatter.learn(view.vector - views.embedding)
            calibration.learn_repeat(float(scores[0]), scores[1:])
        if settled and scores[0] + 1 - calibration.contrast < 0:
            self.life.question(row)

    def _learn(self, space: Space, viewed: list[int], peers: list[int]) -> None:
        table = self._table
        misses = table.misses.tolist()
        clean = [row for row in peers if not misses[row] and table.identity[row].id and table.views[row].clean]
        teacher = next((row for row in viewed if row in clean), None)
        if teacher is None or table.views[teacher].embedding is None:
            return
        others = [table.views[row].embedding for row in clean if row != teacher]
        absent = self.life.registry.count(space)
        if absent >= 3 * SHORTLIST:  # so many that hardly any of them is this object
            others += list(self.life.registry.sample(space, SHORTLIST))
        if others:
            crowd = len(clean) - 1 + absent * absent / (absent + 8) / SHORTLIST
            self.calibration(space).learn(table.views[teacher].embedding, np.array(others), crowd)

    def _reidentify(self, space: Space, doubtful: list[int], peers: list[int]) -> None:
        table = self._table
        claimants = {row: self._claimant(row) for row in doubtful}
        known = [row for row in peers if table.identity[row].appearance.mean is not None]
        candidates, neighbours = self._candidates(space, claimants, known)
        if not candidates:
            return
        for candidate in candidates:
            if candidate.in_view and candidate.holder is not None and candidate.holder not in claimants:
                claimants[candidate.holder] = self._claimant(candidate.holder)
        with_id = sum(table.identity[row].id > 0 for row in peers)
        population = max(self.life.registry.count(space), self._gallery.count(space) - with_id if self._gallery else 0)
        if self._settings.forgets_early:  # that is to mean fewer candidates, and not a lower threshold
            population += self.life.evicted
        present = [table.identity[row] for row in known if not table.misses[row]]
        calibration = self.calibration(space)
        around = Surroundings(self.life.now, calibration, present, neighbours, population, self.life.return_share)
        changes, comparisons = decide(list(claimants.values()), candidates, around, self._settings, self._params)
        for row, compared in comparisons.items():
            views = table.views[row]
            views.compared = compared
            views.agreement = math.inf if math.isnan(compared.own) else compared.own + 1 - calibration.contrast
        self.life.reassign(changes)

    def _claimant(self, row: int) -> Claimant:
        table = self._table
        now = self.life.now
        query, weight = table.evidence(row, now)
        since = float(table.since[row])
        denied = int(table.denied[row])
        return Claimant(
            row, table.identity[row], query, weight, table.origin[row], since, table.young(row, now), denied
        )

    def _candidates(
        self, space: Space, claimants: Mapping[int, Claimant], known: list[int]
    ) -> tuple[list[Candidate], list[Identity]]:
        """The identities that the claimants may take, and the absent ones that are most like them."""
        table = self._table
        now = self.life.now
        visible = table.visible.tolist()
        unsettled = {row for row in known if visible[row] and table.young(row, now) and not table.questioned[row]}
        holders = [row for row in known if table.identity[row].id and row not in unsettled]
        loose = [row for row in holders if not visible[row] or table.in_question(row, now)]
        means = np.array([table.identity[row].appearance.mean for row in loose])
        shortlist = [row for row in claimants if row in holders]
        neighbours = {table.identity[row].id: table.identity[row] for row in holders if not visible[row]}
        absent: dict[Identity, None] = {}
        for claimant in claimants.values():
            if claimant.query is None:
                continue
            query = self.calibration(space).direction(claimant.query)
            if loose:
                shortlist += [loose[n] for n in np.argsort(-(means @ query), kind="stable")[:SHORTLIST]]
            for found in (self.life.registry.nearest(space, query, COHORT, now), self._stored(claimant, query)):
                absent |= dict.fromkeys([neighbours.setdefault(one.id, one) for one in found][:SHORTLIST])
        candidates = []
        for row in dict.fromkeys(shortlist):
            place = table.origin[row] if visible[row] else table.place(row)
            candidates.append(Candidate(table.identity[row], place, row, visible[row], float(table.since[row])))
        candidates += [Candidate(identity, identity.place) for identity in absent]
        return candidates, list(neighbours.values())

    def _stored(self, claimant: Claimant, query: Floats) -> list[Identity]:
        """The gallery's identities that are most like a track, but for those that this stream has itself."""
        if self._gallery is None:
            return []
        held = set(self._table.ids.tolist())
        _, cls = self._spaces.kind_of(int(self._table.cls[claimant.row]))
        own = claimant.identity
        found = self._gallery.nearest(own.space, cls, query, 2 * COHORT, own.id if claimant.young else 0)
        others = [(id, views) for id, views in found if id not in held and id not in self.life.registry]
        return [Identity(own.space, id, views()) for id, views in others[:COHORT]]
