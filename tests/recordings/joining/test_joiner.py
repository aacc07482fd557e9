"""Each term of the joining, on made-up pieces."""

import io

import numpy as np
import pytest
from scenes import RATE, boxes, draw, empty, tracker, walk

from ultralytics_reid_plus.common.classes import Space
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.tracklet import Location, Tracklet
from ultralytics_reid_plus.gallery.store import cameras
from ultralytics_reid_plus.gallery.store.records import Encoder
from ultralytics_reid_plus.recordings.joining.joiner import Joiner, SpaceSummary
from ultralytics_reid_plus.recordings.tracking.pieces import Cutter, Piece, Span
from ultralytics_reid_plus.recordings.tracking.reels import ReelStart

SPACE = Space("encoder", "person")
LOOK = Tracklet(np.eye(4, dtype=np.float32)[0], 5.0)


def piece(first, x, live_id, appearance=None, travel=0):
    places = (Location(second, x, 100, 100, travel) for second in (first, first + 2))
    return Piece(
        [live_id],
        "person",
        SPACE,
        [Span(int(10 * first), int(10 * first) + 20, first, first + 2, *places)],
        live_id,
        appearance=appearance,
    )


def objects(*pieces):
    spaces = {SPACE: SpaceSummary(Encoder("encoder", "", np.eye(4), family="person"), cameras.none())}
    return len(Joiner([ReelStart("door", 0.0)], spaces, read_settings({})).join(pieces))


@pytest.mark.parametrize(("second", "x", "expected"), [(2.1, 105, 1), (2.1, 200, 2), (9, 105, 2)])
def test_a_piece_that_begins_where_and_when_another_ended_joins_it(second, x, expected):
    assert objects(piece(0, 100, 1), piece(second, x, 2)) == expected


@pytest.mark.parametrize(("second", "travel", "expected"), [(2.5, 0, 2), (12, 0, 1), (2.5, 900, 1)])
def test_lookalikes_are_two_if_neither_could_have_come_so_far_unless_the_camera_moved(second, travel, expected):
    assert objects(piece(0, 100, 1, LOOK), piece(second, 1000, 2, LOOK, travel)) == expected


@pytest.mark.parametrize(("live_id", "expected"), [(1, 1), (2, 2)])
def test_a_live_id_joins_pieces_that_show_nothing(live_id, expected):
    assert objects(piece(0, 100, 1), piece(7, 400, live_id)) == expected


@pytest.mark.parametrize(("who", "expected"), [(0, 1), (1, 2)])
def test_a_track_that_kept_its_id_is_cut_where_its_looks_changed(who, expected, monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.core.identity.lifecycle.staying_odds", lambda *_: 100.0)
    monkeypatch.setattr(
        "ultralytics_reid_plus.core.identity.stage.IdentityStage.likelihood_ratios", lambda _, p, *__: 0 * p["odds"]
    )
    ours, cutter = tracker(), Cutter(io.BytesIO())
    for frame, figures in enumerate(walk(0, 100, 100, 3) + empty(0.5) + walk(who, 100, 100, 3), 1):
        ours.update(boxes(figures), draw(figures))
        cutter.observe(ours.pipeline.last, frame, frame / RATE)
    assert [one.live_id for one in cutter.finish()] == [1] * expected
