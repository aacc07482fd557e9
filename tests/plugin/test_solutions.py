import inspect
import re

import numpy as np
import pytest
from scenes import CAR, RATE, TINY, Figure, background, draw, empty, in_order, scripted_model, together, walk
from ultralytics import solutions
from ultralytics.solutions import ObjectCounter, RegionCounter

from ultralytics_reid_plus.plugin.solutions import KEPT_BY_ID

OURS = f"botsort_reidplus.yaml,model=colour,frame_rate={RATE}"
STOCK = "botsort.yaml,gmc_method=none"


def line(x):
    return [(x, 0), (x, 240)]


def polygon(left, right):
    return [(left, 0), (right, 0), (right, 240), (left, 240)]


LINE, POLYGON = line(240), polygon(200, 280)


def run(script, region, tracker=OURS, paint=draw, kind=ObjectCounter):
    """The solution, and the ids that it got on each frame."""
    solution = kind(model=TINY, region=region, tracker=tracker, imgsz=32, verbose=False)
    solution.model = scripted_model(script)
    ids = []
    for figures in script:
        solution(paint(figures))
        ids.append(solution.track_ids)
    return solution, ids


def count(*args, **kwargs):
    counter, ids = run(*args, **kwargs)
    return counter.in_count, counter.out_count, {id for frame in ids for id in frame}


@pytest.mark.parametrize("away", [1.5, 6])
@pytest.mark.parametrize("region", [LINE, POLYGON])
def test_crossing_leaving_and_crossing_back_counts_once_each_way(region, away):
    assert count(walk(0, 100, 470, 4) + empty(away) + walk(0, 470, 100, 4), region) == (1, 1, {1})


@pytest.mark.parametrize("away", [2, 6])
@pytest.mark.parametrize("region", [LINE, POLYGON])
def test_returning_on_the_other_side_is_no_crossing(region, away):
    assert count(walk(0, 340, 470, 2) + empty(away) + walk(0, 30, 140, 2), region) == (0, 0, {1})


@pytest.mark.parametrize("region", [LINE, POLYGON])
def test_a_crossing_while_briefly_hidden_counts_once(region):
    script = walk(0, 100, 400, 4)
    script[17:23] = empty(0.6)
    assert count(script, region) == (1, 0, {1})


def cars(score):
    """Eight of three colours come in from the left in turn, at 12 pixels a frame. The edge cuts their boxes."""
    script = []
    for who in range(8):
        fronts = range(60, 200, 12)
        script += [
            [Figure(who % 3, x - min(x, 90) / 2, 40 + 50 * (who % 4), CAR, score, min(x, 90), 44)] for x in fronts
        ]
        script += [[]] * 3
    return script


@pytest.mark.parametrize(("region", "score"), [(line(45), 0.9), (line(45), 0.35), (polygon(25, 45), 0.9)])
def test_cars_are_counted_close_to_the_edge_that_they_come_from(region, score):
    script = cars(score)
    assert count(script, region, "botsort_reidplus.yaml,model=colour")[:2] == count(script, region, STOCK)[:2] == (8, 0)


def behind_a_wall(figures):
    """At the left edge, all but a figure's top is hidden, so it is known only after some frames."""
    image = draw(figures)
    if figures and figures[0].x < 18:
        image[95:] = background()[95:]
    return image


LATE_RETURN = walk(0, 150, 200, 2) + empty(5) + walk(0, 10, 50, 2)


def test_an_id_that_is_merged_inside_a_polygon_or_on_a_line_counts_once():
    counter, ids = run(LATE_RETURN, polygon(0, 100), paint=behind_a_wall)
    assert in_order([id for frame in ids for id in frame]) == [1, 2, 1]
    assert ids.count([2]) > 1
    assert (counter.in_count, counter.out_count) == count(LATE_RETURN, polygon(0, 100), STOCK)[:2] == (1, 0)
    last = max(number for number, frame in enumerate(ids) if frame == [2])
    at_merge = line(round(np.mean([figures[0].x for figures in LATE_RETURN[last : last + 2]])))
    assert count(LATE_RETURN, at_merge, paint=behind_a_wall)[:2] == count(LATE_RETURN, at_merge, STOCK)[:2] == (1, 0)


@pytest.mark.parametrize("region", [LINE, POLYGON])
def test_someone_who_comes_twice_counts_twice_as_with_stock(region):
    script = walk(0, 180, 300, 1.5) + empty(4) + walk(0, 180, 300, 1.5)
    assert count(script, region) == (2, 0, {1})
    assert count(script, region, STOCK)[:2] == (2, 0)


def test_a_region_has_a_box_no_later_than_with_stock_and_no_flicker():
    flicker = [[], [], [Figure(2, 400, score=0.3)]]
    script = walk(0, 150, 200, 1) + empty(4) + together(walk(0, 10, 20, 0.6, score=0.35), flicker)
    ours, stock = (run(script, polygon(0, 480), one, behind_a_wall, RegionCounter)[1] for one in (OURS, STOCK))
    assert list(map(len, ours[-5:])) == list(map(len, stock[-5:])) == [1] * 5


def test_all_that_solutions_keep_by_id_is_known():
    methods = {getattr(getattr(solutions, name), "forget_tracks", None) for name in solutions.__all__} - {None}
    source = "".join(map(inspect.getsource, methods))
    assert {"track_history", "counted_ids"} < set(re.findall(r"self\.(\w+)\.", source)) <= set(KEPT_BY_ID)
