import pytest
from scenes import RATE, TINY, config, draw, empty, scripted_model, walk
from ultralytics.solutions import ObjectCounter

LINE = [(240, 0), (240, 240)]
POLYGON = [(200, 0), (280, 0), (280, 240), (200, 240)]


def count(script, region):
    counter = ObjectCounter(model=TINY, region=region, tracker=config(frame_rate=RATE), imgsz=32, verbose=False)
    counter.model = scripted_model(script)
    ids = set()
    for figures in script:
        counter(draw(figures))
        ids.update(counter.track_ids)
    return counter.in_count, counter.out_count, ids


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
