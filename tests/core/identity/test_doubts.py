"""Later arrivals settle an earlier doubt."""

import numpy as np
from scenes import RATE, empty, step, walk

from ultralytics_reid_plus import ReIDPlus, Tracker

WIDTH = 750  # of the colour encoder
EARLIER = [(who, 0) for who in range(5)]
LATER = [(1 + number % 4, 2) for number in range(8)]


def arrive(monkeypatch, visits):
    """Each visit is `(who, change)`: an object, and how far its vectors have moved. Returns the results of each."""
    rng = np.random.default_rng(0)
    objects = rng.normal(size=(40, WIDTH))

    def encode(_, crops):
        vectors = centre + 0.5 * rng.normal(size=(len(crops), WIDTH))
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    monkeypatch.setattr(ReIDPlus, "predict_batch", encode)
    results = []
    with Tracker({"model": "colour", "frame_rate": RATE, "track_buffer": 5}) as ours:
        for number, (who, change) in enumerate(visits):
            centre = objects[who] + change * rng.normal(size=WIDTH)
            x = 100 + 280 * (number % 2)
            results.append([step(ours, figures) for figures in walk(0, x, x, 1) + empty(2)])
    return results


def merges(visits):
    return [(number, result.merged) for number, results in enumerate(visits) for result in results if result.merged]


def test_a_doubtful_return_is_merged_after_its_visit_once_others_have_come(monkeypatch):
    visits = arrive(monkeypatch, [*EARLIER, (0, 4.5), *LATER])
    assert {id for result in visits[5] for id in result.ids.tolist() if id} == {6}
    ((number, merged),) = merges(visits)
    assert number > 6 and merged == {6: 1}
    assert visits[-1][-1].resolve(6) == 1


def test_a_stranger_in_its_place_stays_new(monkeypatch):
    assert merges(arrive(monkeypatch, [*EARLIER, (5, 4.5), *LATER])) == []
