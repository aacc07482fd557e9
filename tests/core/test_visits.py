import random
import re
from types import SimpleNamespace

import pytest
from galleries import enroll, listed
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import table, track
from scenes import RATE, config, empty, scripted_model, step, together, walk, write_video

from ultralytics_reid_plus import Gallery, Tracker
from ultralytics_reid_plus.core.identity.decisions import IdChanges
from ultralytics_reid_plus.core.result import Track
from ultralytics_reid_plus.core.tracklet import Name
from ultralytics_reid_plus.core.visits import Announcer, LiveVisits, Moment


def events_of(script, **keys):
    tracker = Tracker({"model": "colour", "frame_rate": RATE, "camera": "door"} | keys)
    events = [event for n, figures in enumerate(script) for event in step(tracker, figures, 1e9 + n / RATE).events]
    return events + tracker.close()


def test_a_visit_arrives_is_named_and_leaves_once_through_an_occlusion():
    enroll("home.db", Ada=0)
    script = walk(0, 60, 200, 3) + empty(4) + walk(0, 200, 300, 3) + empty(11) + walk(1, 60, 200, 3)
    events = events_of(script, gallery="home.db")
    told = [(event.kind, event.id, event.name) for event in events]
    assert told[:3] == [("arrived", 1, "Ada"), ("named", 1, "Ada"), ("left", 1, "Ada")]
    assert [(kind, name) for kind, _, name in told[3:]] == [("arrived", None), ("left", None)]
    assert {(event.cls, event.camera) for event in events} == {("person", "door")}
    assert [events[0].time - 1e9, events[2].time - 1e9, events[2].seconds] == pytest.approx([0, 9.9, 9.9], abs=0.21)


@pytest.mark.parametrize(("gap", "visits"), [(3, 2), (10, 1)])
def test_the_gap_decides_what_a_new_visit_is(gap, visits):
    events = events_of(walk(0, 60, 200, 3) + empty(5) + walk(0, 200, 300, 3), visit_gap=gap)
    assert [(event.kind, event.id) for event in events] == [("arrived", 1), ("left", 1)] * visits


def test_a_corrected_id_makes_no_new_visit():
    """With `hold: 0` a return is shown at once, and here with no crop, so that it first gets a new id."""
    tracker, events, merged = Tracker({"model": "colour", "frame_rate": RATE, "hold": 0}), [], {}
    for number, figures in enumerate(walk(0, 60, 200, 3) + empty(5) + walk(0, 400, 300, 3)):
        rows = [figure.row[:4] for figure in figures]
        result = tracker.step(rows, [0.9] * len(rows)) if 80 <= number < 85 else step(tracker, figures)
        events, merged = events + result.events, merged | result.merged
    assert merged == {2: 1}
    assert [(event.kind, event.id) for event in events + tracker.close()] == [("arrived", 1), ("left", 1)]


def test_an_id_that_has_arrived_leaves_when_it_turns_out_to_be_another():
    tracker, events = Tracker({"model": "colour", "frame_rate": RATE, "hold": 0}), []
    for number, figures in enumerate(walk(0, 60, 200, 3) + empty(12) + walk(0, 400, 300, 5)):
        rows = [figure.row[:4] for figure in figures]
        events += (tracker.step(rows, [0.9] * len(rows)) if 150 <= number < 175 else step(tracker, figures)).events
    told = [(event.kind, event.id) for event in events + tracker.close()]
    assert told[2:] == [("arrived", 2), ("left", 2), ("arrived", 1), ("left", 1)]


ids = st.integers(1, 5)
frames = st.tuples(
    st.sampled_from([0.1, 0.6, 2, 15]),  # seconds since the last, up to an outage
    st.dictionaries(ids, st.tuples(st.integers(0, 3), st.booleans(), st.booleans()), max_size=3),
    st.dictionaries(ids, ids, max_size=1),
)


@settings(max_examples=300)
@given(st.lists(frames, max_size=25))
def test_every_arrival_has_one_departure_whatever_the_merges_swaps_and_outages(script):
    visits, announcer, events, now = LiveVisits(10), Announcer(), [], 0.0
    for seconds, shown, merged in script:
        now += seconds
        tracks = [
            Track(key, id, Name(id, "Ada", 1, 1, 1.0) if named else None, "cat", 0, *[None] * 4, whole, *[None] * 4)
            for id, (key, whole, named) in shown.items()
        ]
        changes = IdChanges({gone: into for gone, into in merged.items() if gone != into})
        result = SimpleNamespace(shown=tracks, changes=changes)
        events += announcer.events(visits.update(result, Moment(now, now, None), "door"))
    events += announcer.events(visits.close())
    for id in {event.id for event in events}:
        kinds = "".join(event.kind[0] for event in events if event.id == id)
        assert re.fullmatch("(an?l)+", kinds), kinds


def test_someone_on_the_first_frame_after_a_reset_arrives():
    tracker, events = Tracker({"model": "colour", "frame_rate": RATE}), []
    for script in (empty(10), walk(0, 60, 200, 2)):
        tracker.reset()
        events += [event for figures in script for event in step(tracker, figures).events]
    assert [event.kind for event in events + tracker.close()] == ["arrived", "left"]


def test_a_flicker_is_no_visit():
    assert not events_of(empty(1) + walk(0, 100, 100, 0.3))


def test_a_file_closes_its_visits_and_is_stored_in_footage_time_once():
    video = write_video(script := empty(1) + together(walk(0, 60, 160, 4), walk(1, 400, 300, 4)))
    for _ in range(2):
        results = scripted_model(script).track(video, tracker=config(gallery="home.db"))
        assert [event.kind for result in results for event in result.reid.events] == ["arrived"] * 2 + ["left"] * 2
    assert sum(one.sightings for one in listed("home.db").values()) == 2
    with Gallery("home.db") as gallery:
        seen = gallery.sightings()[0]
    assert (seen.last_frame, seen.last_second) == (50, pytest.approx(4.9))
    assert seen.last_seen - seen.first_seen == pytest.approx(3.9, abs=0.21)


def comings_and_goings(seed):
    """Two figures walk away from each other, between absences under and over 10 s. The first is away for 8 s."""
    choose = random.Random(seed).choice
    lanes = []
    for who, x in enumerate((160, 320)):
        lane = empty(choose([0.5, 1, 2])) + walk(who, x, x + (100 if who else -100), 2)
        for absence in (choose([3, 12]) if who else 8, choose([2, 8, 12])):
            lane += empty(absence) + walk(who, x, x + (100 if who else -100), choose([2, 3]))
        lanes.append(lane)
    return together(*lanes)


def tracked_live(script, blind_frames):
    """A return has no image for its first frames, so that it gets a new id, which is then merged into its old one."""
    tracker = Tracker({"model": "colour", "frame_rate": RATE, "hold": 0, "gallery": "home.db"})
    events, merged, known, blind_until = [], {}, set(), 0
    for number, figures in enumerate(script):
        present = {figure.who for figure in figures}
        if (present & known) - {figure.who for figure in script[number - 1]}:
            blind_until = number + blind_frames
        known |= present
        rows = [figure.row[:4] for figure in figures]
        if number < blind_until:
            result = tracker.step(rows, [0.9] * len(rows), timestamp=1e9 + number / RATE)
        else:
            result = step(tracker, figures, 1e9 + number / RATE)
        events += result.events
        merged |= result.merged
    return events + tracker.close(), merged


@pytest.mark.parametrize("seed", range(3))
def test_the_events_the_gallery_and_recordings_have_the_same_visits(seed):
    script = comings_and_goings(seed)
    events, merged = tracked_live(script, blind_frames=6)
    assert merged
    left = sorted((e.id, e.time - e.seconds - 1e9, e.time - 1e9) for e in events if e.kind == "left")
    with Gallery("home.db") as gallery:
        stored = sorted((one.id, one.first_seen - 1e9, one.last_seen - 1e9) for one in gallery.sightings())
    track(door=script)
    rows = sorted((int(row["id"]), float(row["first_second"]), float(row["last_second"])) for row in table())
    assert left[0][2] - left[0][1] > 11  # the absence of 8 s is within it
    assert stored == [pytest.approx(visit, abs=0.01) for visit in left]
    assert rows == [pytest.approx(visit, abs=0.31) for visit in left]
