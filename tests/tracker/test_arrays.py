"""`Tracker`, on plain arrays."""

import copy
import pickle
from datetime import datetime, timedelta

import numpy as np
import pytest
from galleries import listed
from scenes import RATE, RETURN, Figure, boxes, config, draw, empty, in_order, play, step, together, tracker, walk

from ultralytics_reid_plus import BOTSORTReIDPlus, Tracker

SETTINGS = {"model": "colour", "frame_rate": RATE}
SWAPPED_RETURN = (
    together(walk(0, 100, 120, 2), walk(1, 380, 360, 2))
    + empty(5)
    + together(walk(0, 360, 380, 2), walk(1, 120, 100, 2))
)


def ids_with(script, stamps, **settings):
    ours, ids = Tracker(SETTINGS | settings), {}
    for figures, stamp in zip(script, stamps, strict=True):
        for figure, id in zip(figures, step(ours, figures, stamp).ids.tolist(), strict=True):
            ids.setdefault(figure.who, []).extend([id] * bool(id))
    return {who: in_order(shown) for who, shown in ids.items()}


def test_a_result_has_an_entry_for_each_detection_in_their_order():
    figures = [Figure(0, 300), Figure(1, 200, score=0.01), Figure(2, 100)]
    result = step(Tracker(SETTINGS), figures)
    assert result.ids.tolist() == [1, 0, 2]
    np.testing.assert_allclose(result.boxes, [figure.row[:4] for figure in figures], atol=1e-3)
    assert [vector is not None for vector in result.embeddings] == [True, False, True]
    assert (result.names, np.isnan(result.similarity).all(), result.merged) == ([None] * 3, True, {})


def test_a_frame_may_be_empty_and_shapes_must_agree():
    assert Tracker(SETTINGS).step([], [], image=draw([])).boxes.shape == (0, 4)
    with pytest.raises(ValueError, match=r"must have \(N, 4\)"):
        Tracker(SETTINGS).step([[0, 0, 9, 9]], [0.9, 0.8])


def test_the_users_own_class_names_are_used():
    names = {0: "forklift", 15: "worker"}
    with Tracker(SETTINGS | {"reid_classes": ["worker"], "gallery": "site.db"}, names) as ours:
        for figures in together(walk(0, 100, 150, 2, cls=15), walk(1, 300, 350, 2)):
            step(ours, figures)
    assert [(row.id, row.cls) for row in listed("site.db").values()] == [(1, "worker")]


def test_a_late_return_is_reported_in_merged():
    ours = Tracker(SETTINGS | {"hold": 0})
    for figures in walk(0, 100, 200, 2) + empty(5):
        step(ours, figures)
    assert ours.step([Figure(0, 300).row[:4]], [0.9]).ids.tolist() == [2]  # no image, so nothing tells who it is
    results = [step(ours, figures) for figures in walk(0, 300, 320, 1)]
    assert [result.merged for result in results if result.merged] == [{2: 1}]
    assert results[-1].ids.tolist() == [1]


def test_settings_may_be_a_file():
    file = config(frame_rate=RATE, max_age=1)
    assert play(RETURN, BOTSORTReIDPlus(file))[0] == [1, 2]
    assert step(Tracker(file), [Figure(0, 100)]).ids.tolist() == [1]


def test_update_takes_the_keywords_of_stock():
    ours = tracker()
    rows = [ours.update(results=boxes(figures), img=draw(figures)) for figures in RETURN]
    assert rows[-1][:, 4].tolist() == [1, 2]


@pytest.mark.parametrize("wrong", [0.0, 1.8e18, 1.8e9 + 86400, 1.8e12])
def test_one_wrong_timestamp_changes_no_id(wrong, said):
    stamps = [wrong if n == 45 else 1.8e9 + n / RATE for n in range(len(SWAPPED_RETURN))]
    assert ids_with(SWAPPED_RETURN, stamps) == {0: [1], 1: [2]}
    assert "out of order" in said[0]


def test_a_gap_in_time_ends_tracks_and_ages_identities():
    stamps = [n / RATE + 600 * (n >= 20) for n in range(40)]
    assert ids_with(walk(0, 100, 100, 2) + walk(1, 100, 100, 2), stamps) == {0: [1], 1: [2]}
    assert ids_with(walk(0, 100, 100, 4), stamps) == {0: [1]}
    assert ids_with(walk(0, 100, 100, 4), stamps, max_age=60) == {0: [1, 2]}


def test_milliseconds_are_pointed_out(said):
    ids_with(walk(0, 100, 100, 1), range(0, 1000, 100))
    assert "divide them by 1000" in said[0]


def test_a_timestamp_may_be_a_datetime_but_not_text():
    stamps = [datetime(2026, 1, 1) + timedelta(seconds=10 * n / RATE) for n in range(len(RETURN))]
    assert ids_with(RETURN, stamps, max_age=20)[0] == [1, 2]
    with pytest.raises(TypeError, match="'timestamp' is 'noon'"):
        step(Tracker(SETTINGS), [], "noon")


@pytest.mark.parametrize("saved", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
@pytest.mark.parametrize("gallery", [None, "lapse.db"])
def test_a_saved_tracker_goes_on_with_the_same_ids(saved, gallery, osnet):
    whole = play(SWAPPED_RETURN, tracker(model=str(osnet)))
    ours = tracker(model=str(osnet), gallery=gallery, gmc_method="orb")
    first = play(SWAPPED_RETURN[:40], ours)
    later = saved(ours)
    assert first == play(SWAPPED_RETURN[40:], later) == whole == {0: [1], 1: [2]}
    ours.close()
    later.close()


@pytest.mark.parametrize("age", [1, 2, 3])
def test_a_swap_of_young_tracks_is_undone(age):
    before = together(walk(0, 200, 200, age), walk(1, 260, 260, age))
    ids = play(before + empty(0.5) + together(walk(0, 260, 260, 3), walk(1, 200, 200, 3)))
    assert (ids[0][-1], ids[1][-1]) == (1, 2)
