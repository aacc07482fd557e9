"""What `watch` tells of scripted tracks, at 10 fps on 480x240."""

import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from ultralytics_reid_plus.common.places import places_of
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.identity.decisions import IdChanges
from ultralytics_reid_plus.core.result import Track
from ultralytics_reid_plus.watching.messages import CameraEvents
from ultralytics_reid_plus.watching.tracking import CameraStep

SIZE = (480, 240)
PLACES = {"gate": {"line": [[200, 0], [200, 240]]}, "till": {"zone": [[260, 0], [480, 0], [480, 240], [260, 240]]}}
IMAGE = np.zeros((240, 480, 3), np.uint8)


class Camera:
    def __init__(self, name="door", told=None, **options):
        self.name = name
        self.told = [] if told is None else told
        self.now = 0.0
        self.origins = {}
        self.events = CameraEvents(name, read_settings({"visit_gap": 10}), **options)
        self.events.use_places(places_of({name: PLACES})[name], SIZE)

    def show(self, xs, merged=None, keys=None, seconds=0.1):
        """`xs` has each id's centre. An id's track has that id as its key, unless `keys` has another."""
        self.now += seconds
        tracks = []
        for id, x in xs.items():
            origin = self.origins.pop(id, SimpleNamespace(time=self.now, x=x, y=120))
            key = (keys or {}).get(id, id)
            tracks.append(Track(key, id, None, "person", 0, None, None, origin, 0, True, *[None] * 4))
        rows = np.array([[x - 20, 70, x + 20, 170] for x in xs.values()], float).reshape(-1, 4)
        result = SimpleNamespace(now=self.now, rows=rows, shown=tracks, changes=IdChanges(merged or {}))
        messages, self.frame = self.events.observe(CameraStep(self.name, 1e9 + self.now, result, [], SIZE, IMAGE))
        self.told += messages

    def walk(self, id, xs):
        for x in xs:
            self.show({id: x})

    def story(self):
        self.told += self.events.close()
        return ", ".join(f"{one['event']} {one['id']}" for one in self.told)


def test_a_late_correction_is_told_as_merged_and_keeps_its_visit_and_its_one_stay():
    door = Camera()
    door.walk(3, [300] * 30)
    door.show({1: 300}, {3: 1})
    assert [(one.id, one.zones) for one in door.frame.present] == [(1, ("till",))]
    door.walk(1, [300] * 30)
    assert door.story() == "arrived 3, entered 3, merged 3, left 3, arrived 1, exited 3, left 1"
    assert [one.get("into") for one in door.told] == [None, None, 1, 1, None, 1, None]
    assert len({one["visit"] for one in door.told}) == 1
    assert door.told[-2]["seconds"] == door.told[-1]["seconds"] == 6


def test_an_early_correction_makes_no_event_and_goes_on_with_the_stay():
    door = Camera()
    door.walk(1, [300] * 20)
    door.show({}, seconds=3)
    door.walk(3, [400] * 5)
    door.show({1: 400}, {3: 1})
    assert door.story() == "arrived 1, entered 1, exited 1, left 1"
    assert door.told[2]["seconds"] == 5.5


def test_one_who_is_found_again_outside_a_zone_and_walks_in_has_two_stays():
    door = Camera()
    door.walk(1, [300] * 20)
    door.walk(3, [230, 240, 270, 300])
    door.show({1: 300}, {3: 1})
    assert door.story() == "arrived 1, entered 1, exited 1, entered 1, exited 1, left 1"


def test_a_merge_after_the_visit_has_ended_is_told_once_by_any_camera_that_shares_the_ids():
    told, ids = [], {}
    door, yard = Camera("door", told, told_ids=ids), Camera("yard", told, told_ids=ids)
    door.walk(3, [100] * 20)
    door.show({}, seconds=15)
    yard.show({}, {3: 1, 4: 1})
    door.show({}, {3: 1})
    assert door.story() == "arrived 3, left 3, merged 3"
    assert told[-1]["into"] == 1


@pytest.mark.parametrize("merged", [{1: 2}, {2: 1}])
def test_a_merge_either_way_makes_no_crossing_between_the_two_paths(merged):
    door = Camera()
    door.walk(1, [150] * 20)
    door.walk(2, [230] * 20)
    (into,) = merged.values()
    door.show({into: 230}, merged)
    door.walk(into, [230] * 5)
    assert "crossed" not in door.story()


def test_a_merge_after_both_are_out_of_sight_repeats_no_passage_and_loses_none():
    def passages(merged):
        door = Camera()
        door.walk(1, range(30, 460, 10))
        door.walk(2, range(450, 20, -10))
        door.show({}, merged, seconds=2)
        door.story()
        return sorted((one["event"], one["time"], one["id"]) for one in door.told if "place" in one)

    assert passages({2: 1}) == passages({})
    assert [event for event, _, _ in passages({})] == ["crossed"] * 2 + ["entered"] * 2 + ["exited"] * 2


def test_a_box_that_crosses_a_line_while_it_is_held_back_counts():
    door = Camera()
    door.origins[1] = SimpleNamespace(time=-0.1, x=193, y=120)
    door.walk(1, range(205, 260, 6))
    assert door.story() == "arrived 1, crossed 1, left 1"
    assert door.told[1]["direction"] == "right"


def test_a_flicker_in_a_zone_is_not_told_but_a_dash_over_a_line_is():
    door = Camera()
    door.walk(1, [300] * 3)
    door.walk(2, [150, 190, 230])
    assert door.story() == "arrived 2, crossed 2, left 2"


def test_a_picture_is_made_once_a_frame_and_the_last_events_repeat_it():
    calls = []
    door = Camera(picture=lambda *given: calls.append(given) or f"/{len(calls)}.jpg")
    door.walk(1, [300] * 20 + [310])
    assert door.story() == "arrived 1, entered 1, exited 1, left 1"
    assert [(camera, box, image is IMAGE) for camera, box, image in calls] == [("door", (280, 70, 320, 170), True)]
    assert [(one["picture"], one["box"][0]) for one in door.told] == [("/1.jpg", 280)] * 2 + [("/1.jpg", 290)] * 2


def check(told):
    """Check what a receiver relies on, and return the counts of those present and of those in the zone, by camera."""
    present, inside, counts = {}, Counter(), Counter()
    for one in told:
        who, kind = (one["camera"], one["id"]), one["event"]
        if kind == "arrived":
            assert who not in present
            present[who] = one["visit"]
        elif kind == "left":
            assert present.pop(who) == one["visit"]
        elif kind in ("entered", "crossed"):
            assert present[who] == one["visit"]
        if kind in ("entered", "exited"):
            inside[who, one["visit"]] += 1 if kind == "entered" else -1
            assert inside[who, one["visit"]] >= 0
        counts[one["camera"], kind] += 1
    return lambda camera: tuple(
        counts[camera, a] - counts[camera, b] for a, b in (("arrived", "left"), ("entered", "exited"))
    )


@pytest.mark.parametrize("seed", range(25))
def test_one_who_stands_in_a_zone_has_one_stay_at_each_camera_whenever_the_id_is_corrected(seed):
    choose, told, ids = random.Random(seed).choice, [], {}
    cameras = [Camera(name, told, told_ids=ids) for name in ("door", "yard")]
    for id in (4, 3, 2, 1):
        was_told = any(one["id"] == id + 1 for one in told)
        for camera in cameras:
            camera.show({id: 300} if choose([True, False]) else {}, {id + 1: id})
        assert any(one["event"] == "merged" and one["into"] == id for one in told) == was_told
        for camera in cameras:
            camera.walk(id, [300] * choose([2, 4, 20]))
    for camera in cameras:
        camera.walk(1, [300] * 20)
        assert check(told)(camera.name) == (1, 1)
        camera.story()
        own = [one for one in told if one["camera"] == camera.name]
        assert [one["event"] for one in own if "place" in one] == ["entered", "exited"]
        assert len({one["visit"] for one in own if "visit" in one}) == 1


@pytest.mark.parametrize("seed", range(40))
def test_a_receiver_that_only_counts_is_right_whatever_the_merges_swaps_and_outages(seed):
    chance, told, ids = random.Random(seed), [], {}
    cameras = [Camera(name, told, told_ids=ids) for name in ("door", "yard")]
    for _ in range(60):
        camera = chance.choice(cameras)
        merged = dict([chance.sample(range(1, 6), 2)]) if chance.random() < 0.3 else {}
        shown = [id for id in chance.sample(range(1, 6), chance.randint(0, 3)) if id not in merged]
        keys = dict(zip(shown, chance.sample(range(1, 6), 3), strict=False)) if chance.random() < 0.3 else None
        xs = {id: chance.randint(0, 480) for id in shown}
        camera.show(xs, merged, keys, chance.choice([0.1, 0.1, 0.6, 0.6, 2, 2, 15]))
        present = camera.frame.present
        assert check(told)(camera.name) == (len(present), sum(len(one.zones) for one in present))
    for camera in cameras:
        camera.story()
        assert check(told)(camera.name) == (0, 0)
