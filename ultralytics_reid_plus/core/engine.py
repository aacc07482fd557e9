"""The tracking method, as one step over a frame of each of several streams. docs/architecture.md explains it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..common.arrays import Bools, Floats, Ints, Records
from ..common.classes import Space
from ..common.measurements import Embedded
from ..common.settings import Settings
from ..profiling.meter import OFF, Meter
from .compiled import compiled
from .crops import Outlook
from .motion import scene, update
from .motion.association import assign
from .motion.batch import Batch, among, kinds_of
from .motion.networks import REAL, MotionNetworks, Situation
from .parameters import Parameters
from .result import Result, results
from .stream import Stream, StreamFrame
from .tracklet import View

Wanted = dict[int, Space]  # a frame's boxes that are to be encoded, each in the space of its track
ViewsByBox = dict[int, View]
Encode = Callable[[list[Wanted]], Sequence[Mapping[int, Embedded]]]


def no_crops(wanted: list[Wanted]) -> list[dict[int, Embedded]]:
    """Encode nothing, for tracking by motion alone."""
    return [{} for _ in wanted]


class Engine:
    """The tracker's step.

    All state is in the streams, and each gets exactly the ids and boxes that it would get alone.
    """

    def __init__(self, settings: Settings, params: Parameters, networks: MotionNetworks) -> None:
        self._settings = settings
        self._p = params
        self._networks = networks

    def step(
        self, streams: Sequence[Stream], given: Sequence[StreamFrame], encode: Encode = no_crops, meter: Meter = OFF
    ) -> list[Result]:
        """Track one frame of each stream, and return a result for each.

        `encode` is called once, with the boxes whose crops are wanted from each frame.
        """
        networks = self._networks
        frames = [stream.begin(frame) for stream, frame in zip(streams, given, strict=True)]
        tables = [stream.table for stream in streams]
        sizes = [stream.canvas.size for stream in streams]
        batch = Batch(tables, [frame.found for frame in frames], [frame.tick for frame in frames], sizes)

        # 1. Predict where each track is, and end those whose object has gone.
        update.predict(batch, [frame.movement.warp for frame in frames], self._p)
        situation = networks.describe(batch)
        for place, row in batch.owners(networks.gone(situation)):
            streams[place].life.end(row)

        # 2. Match by motion, and judge which boxes are real.
        pairs, pair_features = networks.same(situation)
        matches = assign(pairs, len(batch.tracks), len(batch.boxes))
        verdicts = networks.real(situation, pairs, pair_features, matches)

        # 3. Encode the few boxes that are new or in doubt.
        wanted = self._choose_crops(streams, frames, situation, matches, verdicts)
        views = [
            frame.quality.views(crops, frame.tick.now) if frame.quality and crops else {}
            for frame, crops in zip(frames, encode(wanted), strict=True)
        ]

        # 4. Add what their appearance says, and match again.
        if self._add_appearance(streams, batch, pairs, matches, views, wanted):
            by_motion = matches
            matches = assign(pairs, len(batch.tracks), len(batch.boxes))
            changed = pairs["frame"][np.setxor1d(by_motion["place"], matches["place"], assume_unique=True)]
            if len(changed):
                rematched = np.isin(batch.boxes["frame"], changed)
                verdicts[rematched] = networks.real(situation, pairs, pair_features, matches)[rematched]

        # 5. Update the matched tracks, and start one from each box that is left.
        self._update_tracks(streams, frames, situation, pairs, matches)
        rows, cols = _rows_with_boxes(batch.frames, batch.tracks)
        xyxy = networks.estimate(situation, verdicts, rows, cols)

        with meter.profile("matcher"):
            # 6. Settle who is on each track.
            track_views = [_views_by_row(*one) for one in zip(streams, views, wanted, strict=True)]
            for stream, own in zip(streams, track_views, strict=True):
                stream.identity_stage.identify(own)

            # 7. Give ids to the new tracks that are real, and show the boxes that are.
            shown = self._show(streams, batch, verdicts, rows, cols)
            for stream, own in zip(streams, track_views, strict=True):
                stream.identity_stage.update_cohorts(own)
                stream.end_oldest()
                stream.frames += 1
            answers = results(
                streams, given, batch, track_views, rows[shown], cols[shown], xyxy[shown], verdicts[:, REAL]
            )
            for place in {place for place, _ in batch.owners(batch.tracks["ended"].nonzero()[0])}:
                streams[place].table.drop_ended()
        return answers

    def _choose_crops(
        self,
        streams: Sequence[Stream],
        frames: Sequence[StreamFrame],
        situation: Situation,
        matches: Records,
        verdicts: Floats,
    ) -> list[Wanted]:
        """Return the boxes that each stream's crop budget wants encoded."""
        batch = situation.batch
        wanted: list[Wanted] = [{} for _ in streams]
        for place, (stream, (found, tick, _, quality)) in enumerate(zip(streams, frames, strict=True)):
            if quality is not None:
                own = batch.own_pairs(matches, place)
                new = _starting_boxes(found.boxes, own, self._settings.new_track_thresh)
                shown = situation.shown[batch.own_rows(place)]
                real = verdicts[batch.own_cols(place), REAL]
                outlook = Outlook(stream.table, found, tick, quality, shown, own, new, real)
                wanted[place] = stream.budget.choose(outlook, stream.identity_stage.matcher)
        return wanted

    def _add_appearance(
        self,
        streams: Sequence[Stream],
        batch: Batch,
        pairs: Records,
        matches: Records,
        views: Sequence[ViewsByBox],
        wanted: Sequence[Wanted],
    ) -> bool:
        """Add the appearance's log-likelihood ratios to the pairs' odds, and return whether any has changed."""
        changed = False
        for place, stream in enumerate(streams):
            if views[place]:
                own = batch.own_pairs(pairs, place)
                own_matches = batch.own_pairs(matches, place)
                evidence = stream.identity_stage.likelihood_ratios(own, own_matches, views[place], wanted[place])
                pairs["odds"][own["place"]] += evidence
                changed |= bool(evidence.any())
        return changed

    def _update_tracks(
        self,
        streams: Sequence[Stream],
        frames: Sequence[StreamFrame],
        situation: Situation,
        pairs: Records,
        matches: Records,
    ) -> None:
        """Give the matched tracks their boxes, mark those that missed one as lost, and start the new tracks."""
        batch = situation.batch
        found = update.doubts(batch, matches, self._p)
        doubts = list(zip(batch.owners(found["row"]), found.tolist(), strict=True))
        for (place, row), (_, _, away) in doubts:
            streams[place].notice_return(row, away)
        leaving = [streams[place].is_leaving(row) for (place, row), _ in doubts]
        lost, reclassified = update.correct(batch, pairs, matches, situation.shown, self._p)
        for ((place, row), (_, belief, away)), was_leaving in zip(doubts, leaving, strict=True):
            streams[place].life.question(row, belief, away, was_leaving)
            if away > self._p.same_seconds and streams[place].table.identity[row].id:
                streams[place].end_stand_ins(row, away, batch.own_pairs(pairs, place))
        for place, row in batch.owners(lost):
            streams[place].lose(row)
        for place, row in batch.owners(reclassified):
            streams[place].reclassify(row)
        new = _starting_boxes(batch.boxes, matches, self._settings.new_track_thresh)
        if len(new) or len(reclassified):
            places = batch.boxes["frame"][new]
            for place in dict.fromkeys(places.tolist()):
                streams[place].life.start(frames[place].found, new[places == place] - batch.first_cols[place])
            batch.gather()

    def _show(self, streams: Sequence[Stream], batch: Batch, verdicts: Floats, rows: Ints, cols: Ints) -> Bools:
        """Confirm the tentative tracks that are ready, and return which of `rows` are shown.

        `rows` are the tracks that have a box, and `cols` are those boxes. Each scene's statistics learn from the tracks
        that are shown.
        """
        shown: Bools = verdicts[cols, REAL] > self._p.hiding_odds
        identities = batch.identities()
        tentative = [number for number, row in enumerate(rows.tolist()) if not identities[row].id]
        births = np.zeros(len(streams), np.int64)
        for number, (place, row) in zip(tentative, batch.owners(rows[tentative]), strict=True):
            frame = batch.frames[place]
            shown[number] = streams[place].confirm(row, verdicts[cols[number]], frame["now"] + frame["seconds"])
            births[place] += shown[number]
        _learn_scenes(batch.frames, batch.scenes, batch.kinds, batch.tracks, rows[shown], births, self._p.window)
        return shown


def _views_by_row(stream: Stream, views: ViewsByBox, wanted: Wanted) -> dict[int, View]:
    """Return a frame's views by their tracks' rows, without any whose track is in another embedding space."""
    if not views:
        return {}
    table = stream.table
    boxes = enumerate(table.col.tolist())
    return {row: views[col] for row, col in boxes if col in views and table.identity[row].space == wanted[col]}


@compiled
def _starting_boxes(boxes: Records, matches: Records, least_score: float) -> Ints:
    """Return the unmatched boxes whose score is high enough to start a track."""
    matched = np.zeros(len(boxes), np.int64)
    for match in matches:
        matched[match.col] = 1
    cols = np.empty(len(boxes), np.int64)
    count = 0
    for col, box in enumerate(boxes):
        if not matched[col] and np.float32(box.score) >= np.float32(least_score):
            cols[count] = col
            count += 1
    return cols[:count]


@compiled
def _rows_with_boxes(frames: Records, tracks: Records) -> tuple[Ints, Ints]:
    """Return the batch's rows of the tracks that have a box, and the batch's columns of those boxes."""
    rows = np.empty(len(tracks), np.int64)
    cols = np.empty(len(tracks), np.int64)
    count = 0
    for row, track in enumerate(tracks):
        if track.col >= 0:
            rows[count] = row
            cols[count] = frames[track.frame].first_col + track.col
            count += 1
    return rows[:count], cols[:count]


@compiled
def _learn_scenes(
    frames: Records, scenes: Records, kinds: Records, tracks: Records, shown: Ints, births: Ints, window: int
) -> None:
    """Update each stream's statistics from its `shown` rows. `births` is `[stream]`: its count of new ids."""
    for place, frame in enumerate(frames):
        boxes = frame.end_col - frame.first_col
        scene.learn(scenes[place], kinds_of(frame, kinds), tracks, among(frame, shown), births[place], boxes, window)
