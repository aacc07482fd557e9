"""Scenes in which place and motion mislead, or in which they are all there is to go by."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
import scenes
from scenes import CAR, HEIGHT, RATE, WIDTH, Figure, draw, empty, in_order, together, walk

from ultralytics_reid_plus import Gallery, Tracker
from ultralytics_reid_plus.appearance.models.intel import DEFAULT

CARS = {"cls": CAR, "width": 90, "height": 50}


def watch(script, seed=0, box=lambda figure, frame: figure.row, paint=draw, **settings):
    """The id and name that each figure was shown with on each frame. Boxes shake, and are cut at the picture's edge.

    `box` gives a figure's detection, or None. A frame that is the same list as the last repeats it to the bit.
    """
    using = Tracker({"model": "colour", "frame_rate": RATE} | settings)
    rng, shown, last = np.random.default_rng(seed), defaultdict(list), None
    for frame, figures in enumerate(script):
        if figures is not last:
            found = [(figure.who, row) for figure in figures if (row := box(figure, frame))]
            table = np.array([row for _, row in found], np.float32).reshape(-1, 6)
            table[:, :5] += rng.normal(0, [0.7, 0.7, 0.7, 0.7, 0.02], (len(table), 5))
            table[:, :4] = table[:, :4].clip(0, [WIDTH, HEIGHT] * 2)
            seen = np.flatnonzero(table[:, 2] - table[:, 0] > 10)
            image, last = paint(figures), figures
        tracks = using.step(table[seen, :4], table[seen, 4], table[seen, 5], image=image)
        for index, id, name in zip(seen, tracks.ids.tolist(), tracks.names, strict=True):
            shown[found[index][0]] += [(id, name)] if id else []
    using.close()
    return shown


def ids(shown):
    return {who: in_order([id for id, _ in own]) for who, own in shown.items()}


def relief(gap, first=0, second=1, last_x=470):
    """One walks out at the right edge, and `gap` seconds later another steps in there."""
    return walk(first, 300, last_x, 3) + empty(gap) + walk(second, last_x, 300, 4)


def next_lane(gap, first=0, second=1, last_x=470):
    return walk(first, 150, last_x, 2.5, y=100, **CARS) + empty(gap) + walk(second, last_x, 150, 2.5, y=125, **CARS)


def bus(seconds, parked=5):
    """Two cars are parked, and a bus stops in front of the first."""
    xs = [*np.linspace(-110, 150, 15), *[150] * round((seconds - 1) * RATE), *np.linspace(150, 600, 25)]
    buses = empty(parked) + [[Figure(5, x, 130, cls=5, width=220, height=110)] for x in xs] + empty(2)
    cars = [Figure(0, 150, **CARS), Figure(1, 380, 40, **CARS)]
    return [[*(cars[1:] if near and abs(near[0].x - 150) < 100 else cars), *near] for near in buses]


def wall(width, speed):
    """A car drives behind a wall. Returns the script, the boxes of what shows of it, and the painter."""
    left, right = 240 - width // 2, 240 + width // 2

    def box(figure, _):
        x1, y1, x2, *rest = figure.row
        x1, x2 = (x1, min(x2, left)) if figure.x < 240 else (max(x1, right), x2)
        return [x1, y1, x2, *rest] if x2 - x1 > 20 else None

    def paint(figures):
        image = draw(figures)
        image[60:180, left:right] = 110
        return image

    return {"script": walk(0, 50, 430, 380 / speed, **CARS), "box": box, "paint": paint}


def car_park(seed, seconds=30):
    """Three parked cars in changing light, whose boxes jump to a part of them and back."""
    rng = np.random.default_rng(seed)
    parts = [(0, 0, 0.45, 1), (0.55, 0, 1, 1), (0, 0, 1, 0.5), (0.5, 0.4, 1, 1)]
    spells = defaultdict(list)
    for who in range(3):
        while len(spells[who]) < seconds * RATE:
            spells[who] += [(0, 0, 1, 1)] * rng.integers(15, 50) + [parts[rng.integers(4)]] * rng.integers(3, 25)
    light = iter(1 + 0.4 * np.sin(np.arange(seconds * RATE) / 15))

    def box(figure, frame):
        corners = np.tile(figure.row[:2], 2) + np.multiply(spells[figure.who][frame], [90, 50] * 2)
        return [*corners, *figure.row[4:]]

    script = [[Figure(who, 100 + 130 * who, **CARS) for who in range(3)] for _ in range(seconds * RATE)]
    return {"script": script, "box": box, "paint": lambda f: (draw(f) * next(light)).clip(0, 255).astype(np.uint8)}


def frozen(seconds, seed):
    """Six walkers. After three seconds the stream repeats its picture, and then jumps to the present."""
    rng = np.random.default_rng(seed)
    walks = []
    for who, start in enumerate(rng.permutation(6) * 60 + 90):
        end = start + np.sign(240 - start) * rng.uniform(220, 340)
        walks.append(walk(who, start, np.clip(end, 30, 450), 8, y=50 + 28 * who, width=30, height=70))
    script = together(*walks)
    script[30 : 30 + round(seconds * RATE)] = [script[29]] * round(seconds * RATE)
    return script


def flies(seed, seconds=20):
    """Two like insects, which dart, rest and turn. Each looks as its heading and the light make it."""
    rng = np.random.default_rng(seed)
    places, speeds, script = np.array([[200.0, 100], [280, 140]]), np.zeros((2, 2)), []
    for _ in range(seconds * RATE):
        speeds = 0.85 * speeds + rng.normal(0, 2.5, (2, 2)) + 0.012 * ([240, 120] - places)
        places = places + speeds
        script.append([Figure(who, *places[who], cls=14, width=30, height=30) for who in range(2)])
    looks = iter(np.cumsum(rng.random((len(script), 2)) < 0.05, axis=0) % 3)
    return {
        "script": script,
        "paint": lambda pair: draw([replace(f, who=int(n)) for f, n in zip(pair, next(looks), strict=True)]),
    }


def association(shown):
    """HOTA from 0 to 100, where every box is found."""
    counts = np.array([np.bincount([id for id, _ in own], minlength=100) for own in shown.values()])
    unions = counts.sum(axis=0) + counts.sum(axis=1, keepdims=True) - counts
    return 100 * np.sqrt((counts**2 / unions).sum() / counts.sum())


@pytest.fixture(params=["colour", "intel"])
def model(request, monkeypatch):
    """The colour encoder on drawn figures, or Intel's on photos of people and cars."""
    if request.param == "colour":
        return "colour"
    request.getfixturevalue("intel")
    data = request.getfixturevalue("data")
    people, cars = sorted(data("photos/market1501").iterdir()), sorted(data("photos/vehicles-2cam").glob("car*"))

    @cache
    def photo(who, width=40, height=100):
        folder = (cars if width > height else people)[3 * who + 1]
        return cv2.resize(cv2.imread(str(min(folder.iterdir()))), (width, height))

    monkeypatch.setattr(scenes, "clothes", photo)
    return DEFAULT


def test_a_stranger_who_steps_in_where_someone_left_gets_neither_id_nor_name(model):
    for first, gap in enumerate([0.2, 0.5, 2]):
        with Gallery(f"{first}.db", model=model) as gallery:
            gallery.enroll("Ada", [scenes.clothes(first), scenes.clothes(first, 41, 99)])
        script = relief(gap, first, first + 10)
        named = watch(script, model=model, gallery=f"{first}.db")
        assert [{name for _, name in own} for own in named.values()] == [{"Ada"}, {None}]
        assert list(ids(named).values()) == list(ids(watch(script, model=model)).values()) == [[1], [2]]


def test_someone_who_leaves_and_comes_straight_back_keeps_the_id(model):
    for who, gap in enumerate([0.2, 1]):
        assert ids(watch(relief(gap, who, who), model=model)) == {who: [1]}


def test_a_car_that_drives_in_as_another_drives_out_gets_its_own_id(model):
    for first, gap in [(1, 0.3), (2, 0.8)]:
        assert list(ids(watch(next_lane(gap, first, first + 10), model=model)).values()) == [[1], [2]]
    at_once = watch(next_lane(0, 0, 10), model=model)  # its first crops are of a cut bumper
    assert {id for id, _ in at_once[10][3:]} == {2}


def test_a_parked_car_keeps_its_id_behind_a_bus(model):
    assert ids(watch(bus(4), model=model)) == {0: [1], 1: [2], 5: [3]}


@pytest.mark.parametrize("width", [100, 160])
def test_a_car_has_its_id_again_once_it_is_clear_of_a_wall(model, width):
    for speed in (70, 200):
        scene = wall(width, speed)
        clear = sum(figures[0].row[0] > 240 + width / 2 for figures in scene["script"])
        shown = watch(**scene, model=model)
        assert {id for id, _ in shown[0][1 - clear :]} == {1}
        assert ids(shown)[0] in ([[1]] if model == "colour" else [[1], [1, 2, 1]])


def test_parked_cars_whose_boxes_jump_to_a_part_arrive_once(model):
    assert ids(watch(**car_park(0, 20), model=model)) == {0: [1], 1: [2], 2: [3]}


@pytest.mark.parametrize("seconds", [1, 3])
def test_walkers_keep_their_ids_over_a_frozen_picture(seconds):
    for seed in (1, 2):
        assert list(ids(watch(frozen(seconds, seed), seed)).values()) == [[1], [2], [3], [4], [5], [6]]


def test_walkers_keep_their_ids_over_a_pause_by_motion_alone():
    script = frozen(0, 1)
    script[30:30] = [script[29]] * 30
    assert list(ids(watch(script, with_reid=False)).values()) == [[1], [2], [3], [4], [5], [6]]


def test_appearance_costs_little_where_it_cannot_tell_two_flies_apart():
    scores = [[association(watch(**flies(n), seed=n, with_reid=on)) for on in (False, True)] for n in range(10)]
    by_motion, with_appearance = np.mean(scores, axis=0)
    assert with_appearance > by_motion - 1
