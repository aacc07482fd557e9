"""Sightings follow the tracker's corrections of ids, as the events do."""

import math
from types import SimpleNamespace

import numpy as np

from ultralytics_reid_plus.common.classes import Space
from ultralytics_reid_plus.core.identity.decisions import IdChanges
from ultralytics_reid_plus.core.result import Track
from ultralytics_reid_plus.core.tracklet import Tracklet, View
from ultralytics_reid_plus.core.visits import Announcer, LiveVisits, Moment
from ultralytics_reid_plus.gallery.live.reporting import FrameStamp, Reporters

SPACE = Space("colour", "animal")


def visits_of(*frames):
    """Each frame is a second of `{track key: id}`, or that and its merges. Returns the events' visits and sightings."""
    visits, announcer, reporters, events, sightings = LiveVisits(10), Announcer(), Reporters(), [], {}
    for now, frame in enumerate([*frames, {}]):
        ids, merged = frame if isinstance(frame, tuple) else (frame, {})
        view = View(Tracklet(np.ones(2, np.float32), 1, time=now))
        tracks = [
            Track(key, id, None, "cat", 0, SPACE, None, None, 0, True, False, None, view, (view,))
            for key, id in ids.items()
        ]
        result = SimpleNamespace(shown=tracks, changes=IdChanges(merged))
        changes = visits.update(result, Moment(now, now, FrameStamp("door", None, None, now)), "door")
        events += announcer.events(changes)
        for reporter in reporters.update(changes, tracks) + reporters.on_tracks:
            if reporter.is_due(now, -math.inf, ending=True):
                report = reporter.report(None, now, ending=True)
                first = sightings.get(report.token, (0, report.first_seen))[1]  # the store keeps the first start
                sightings[report.token] = report.id, first, report.last_seen
    events += announcer.events(visits.close())
    left = [(e.id, e.time - e.seconds, e.time) for e in events if e.kind == "left" and e.seconds]
    return sorted(left), sorted(sightings.values())


def test_a_mistaken_return_takes_only_its_own_time_to_its_new_id():
    left, sightings = visits_of(*[{1: 1}] * 4, *[{}] * 4, *[{2: 1}] * 3, *[{2: 2}] * 3)
    assert left == sightings == [(1, 0, 3), (2, 8, 13)]


def test_two_tracks_that_had_each_others_ids_swap_their_visits():
    left, sightings = visits_of({1: 1}, *[{1: 1, 2: 2}] * 3, *[{1: 2, 2: 1}] * 3, {1: 2})
    assert left == sightings == [(1, 1, 6), (2, 0, 7)]


def test_a_track_gives_up_its_id_as_another_is_merged_into_it():
    left, sightings = visits_of(*[{1: 1}] * 3, *[{1: 1, 2: 2}] * 3, ({1: 3, 2: 1}, {2: 1}), {1: 3, 2: 1})
    assert left == sightings == [(1, 3, 7), (3, 0, 7)]


def test_a_merge_with_a_visit_that_is_over_begins_another():
    left, sightings = visits_of(*[{1: 1}] * 3, *[{}] * 11, *[{2: 2}] * 3, ({2: 1}, {2: 1}), {2: 1})
    assert left == sightings == [(1, 0, 2), (1, 14, 18)]
