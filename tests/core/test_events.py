import pytest
from galleries import enroll, listed
from scenes import RATE, config, empty, scripted_model, step, together, walk, write_video

from ultralytics_reid_plus import Gallery, Tracker


def events_of(script, **settings):
    tracker = Tracker({"model": "colour", "frame_rate": RATE, "camera": "door"} | settings)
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
