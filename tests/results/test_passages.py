"""Crossings and stays, at 10 fps on 640x360, by walkers of 56x140."""

import numpy as np
import pytest

from ultralytics_reid_plus.common.places import check_fit, in_pixels, places_of
from ultralytics_reid_plus.results.passages import PassageCounter

SIZE = (640, 360)
LINE = {"line": [[320, 0], [320, 360]]}
DOORSTEP = {"zone": [[250, 170], [390, 170], [390, 230], [250, 230]]}


def passages(shape, *paths, on_feet=True, size=(56, 140)):
    """Each path is an object's centre on each frame: an x, an (x, y), or None while it is out of sight."""
    counter = PassageCounter("door", in_pixels(places_of({"door": {"place": shape}})["door"], SIZE), 10)
    rows = sorted(
        (frame / 10, id, *(np.subtract(point if np.ndim(point) else (point, 180), np.divide(size, 2))), *size)
        for id, path in enumerate(paths, 1)
        for frame, point in enumerate(path)
        if point is not None
    )
    table = np.array(rows)
    found = counter.observe(table[:, 0], table[:, 1].astype(int), table[:, 2:], np.full(len(table), on_feet))
    return [(one.id, one.direction or one.kind) for one in found + counter.close()]


def run(start, end, step=10):
    return list(range(start, end, step if end > start else -step))


@pytest.mark.parametrize("away", [10, 40, 80, 120])
@pytest.mark.parametrize("step", [4, 30])
def test_a_runner_who_gets_back_out_of_sight_crosses_one_way_only(away, step):
    assert passages(LINE, (run(30, 620, step) + [None] * away) * 3) == [(1, "right")] * 3


def test_leaving_at_the_top_and_coming_back_beyond_the_line_crosses_nothing():
    leaving = [(100 + 3 * n, 300 - 12 * n) for n in range(22)]
    assert passages(LINE, leaving + [None] * 40 + [(520, y) for y in run(40, 300)]) == []


@pytest.mark.parametrize("hidden", [8, 16, 80])
def test_passing_behind_a_pillar_crosses(hidden):
    assert passages(LINE, run(60, 240) + [None] * hidden + run(400, 600)) == [(1, "right")]


def test_those_first_boxed_just_before_a_line_or_last_boxed_just_after_it_cross():
    assert passages(LINE, *[run(310, 500, 6)] * 5) == [(id, "right") for id in range(1, 6)]
    assert passages(LINE, run(500, 305, 5)) == [(1, "left")]
    assert passages(LINE, run(310, 100), run(330, 500)) == []


def test_cars_that_wait_on_a_line_with_shaky_boxes_count_once_and_parked_ones_never():
    random = np.random.default_rng(0)
    cars = [run(100, 320) + list(320 + random.normal(0, 4, 30)) + run(320, 600) for _ in range(6)]
    assert sorted(passages(LINE, *cars, size=(120, 70))) == [(id, "right") for id in range(1, 7)]
    assert passages(LINE, *(320 + random.normal(0, 4, (6, 100))), size=(120, 70)) == []


def test_people_are_in_a_zone_by_their_feet_unless_it_has_an_anchor():
    on_it, in_front = [(320, 140)] * 30, [(x, 215) for x in run(60, 600)]
    assert passages(DOORSTEP, on_it, in_front) == [(1, "stay")]
    assert passages(DOORSTEP | {"anchor": "Center"}, on_it, in_front) == [(2, "stay")]
    assert passages(DOORSTEP, on_it, in_front, on_feet=False) == [(2, "stay")]
    assert passages(DOORSTEP | {"anchor": "feet"}, on_it, in_front, on_feet=False) == [(1, "stay")]


def test_feet_on_the_pictures_border_are_in_a_zone_that_ends_there():
    assert passages({"zone": [[0, 0.8], [1, 0.8], [1, 1], [0, 1]]}, [(320, 290.5)] * 10) == [(1, "stay")]


def test_fractions_are_of_the_picture():
    assert passages({"line": [[0.5, 0], [0.5, 1]]}, run(60, 300), run(60, 600)) == [(2, "right")]


@pytest.mark.parametrize(
    "shape", [{"line": [[0, 540], [1920, 540]]}, {"zone": [[640, 0], [1200, 0], [1200, 600], [640, 600]]}]
)
def test_a_place_that_misses_the_picture_is_refused(shape):
    with pytest.raises(ValueError, match="'till' of camera 'door' misses the picture, which is 640x360"):
        check_fit("door", places_of({"door": {"till": shape}})["door"], SIZE)


@pytest.mark.parametrize(("gone", "into"), [(1, 2), (2, 1)])
def test_after_a_merge_the_path_that_was_seen_last_goes_on(gone, into):
    counter = PassageCounter("door", places_of({"door": {"place": LINE}})["door"], 10)

    def see(time, id, x):
        return counter.observe(np.array([time]), np.array([id]), np.array([[x, 110, 56, 140]]), np.array([True]))

    assert see(0.0, 1, 200) + see(1.0, 2, 400) + counter.merge(gone, into) + see(1.1, into, 400) == []
    assert [(one.id, one.direction) for one in see(1.2, into, 200)] == [(into, "left")]
