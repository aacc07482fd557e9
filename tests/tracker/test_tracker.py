import ast
import gc
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import (
    CAR,
    CAT,
    DOG,
    PERSON,
    RATE,
    RETURN,
    TRUCK,
    Figure,
    boxes,
    draw,
    empty,
    play,
    together,
    tracker,
    walk,
)
from ultralytics.engine.results import Boxes
from ultralytics.trackers import BOTSORT

import ultralytics_reid_plus
from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.core.tracklet import ENOUGH_WEIGHT, Identity


def test_it_is_a_botsort_and_returns_its_rows():
    ours = tracker()
    rows = ours.update(boxes([Figure(0, 0, score=0.05), Figure(1, 100, cls=CAT)]), draw([]))
    assert isinstance(ours, BOTSORT)
    assert rows.dtype == np.float32
    assert rows.tolist() == [pytest.approx([80, 70, 120, 170, 1, 0.9, CAT, 1])]
    assert ours.update(boxes([]), draw([])).shape == (0, 8)


def test_a_returning_object_gets_its_id_and_a_stranger_does_not():
    assert play(RETURN) == {0: [1], 1: [2]}


def test_a_stranger_who_appears_where_someone_vanished_gets_a_new_id():
    assert play(walk(0, 100, 200, 2) + empty(4) + walk(1, 200, 300, 2)) == {0: [1], 1: [2]}


def test_lookalikes_on_screen_together_keep_two_ids():
    ours = tracker()
    for figures in together(walk(0, 100, 150, 4), empty(2) + walk(0, 400, 350, 2)):
        rows = ours.update(boxes(figures), draw(figures))
    assert rows[:, 4].tolist() == [1, 2]


def test_two_who_meet_and_turn_back_end_with_their_own_ids():
    script = together(walk(0, 60, 238, 4) + walk(0, 238, 60, 4), walk(1, 420, 242, 4) + walk(1, 242, 420, 4))
    ids = play(script)
    assert (ids[0][-1], ids[1][-1]) == (1, 2)


def test_a_swap_while_both_were_hidden_is_undone():
    before = together(walk(0, 200, 200, 4), walk(1, 260, 260, 4))
    after = together(walk(0, 260, 260, 3), walk(1, 200, 200, 3))
    ids = play(before + empty(1) + after)
    assert (ids[0][-1], ids[1][-1]) == (1, 2)


def test_an_identity_expires():
    assert play(RETURN, tracker(max_age=1))[0] == [1, 2]


@pytest.mark.parametrize("rate", [3, 5, 10, 30])
def test_a_box_is_held_back_for_a_fifth_of_a_second_at_most(rate):
    ours = tracker(frame_rate=rate)
    play(walk(0, 100, 120, 1) + empty(20), ours)
    weak = [Figure(1, 10, score=0.65)]  # cut by the border, so its looks decide nothing soon
    shown = [len(ours.update(boxes(weak), draw(weak))) for _ in range(rate)]
    assert shown.index(1) / rate <= 0.2
    assert all(shown[shown.index(1) :])


def test_a_scene_learns_how_each_kind_moves():
    ours = tracker(with_reid=False)
    play(together(walk(0, 40, 440, 2, height=40), walk(1, 100, 100, 2, y=200, height=40, cls=CAR)), ours)
    walkers, parked = sorted(ours.pipeline.stream.table.scene.kinds, key=lambda kind: -kind["family"])
    assert walkers["speeds"][0] > 10 * parked["speeds"][0]
    assert np.abs(walkers["shares"] - parked["shares"]).max() > 0.05
    assert walkers["shares"].sum(axis=1) == pytest.approx(1)


def test_an_id_never_passes_from_a_person_to_a_car():
    ours = tracker()
    assert play(walk(0, 200, 200, 2), ours) == {0: [1]}
    assert play(walk(0, 200, 200, 2, cls=CAR) + empty(5) + walk(0, 200, 200, 2, cls=CAR), ours) == {0: [2]}


@pytest.mark.parametrize(("usual", "slip"), [(CAT, DOG), (CAR, TRUCK), (PERSON, CAR), (60, 61)])
@pytest.mark.parametrize("every", [2, 5])
def test_an_id_survives_a_flickering_class(usual, slip, every):
    script = [[Figure(0, 100 + 3 * n, cls=slip if n % every == 1 else usual)] for n in range(40)]
    assert play(script) == {0: [1]}


def test_a_box_that_comes_twice_makes_one_track():
    twice = [[figure, figure] for (figure,) in walk(0, 100, 200, 2)]
    assert play(twice) == {0: [1]}


def test_a_head_above_a_counter_keeps_its_id():
    script = walk(0, 100, 200, 2) + walk(0, 205, 250, 1, y=85, height=30) + walk(0, 255, 300, 1)
    assert play(script, tracker(with_reid=False)) == {0: [1]}


def test_a_weak_second_box_on_a_tracked_object_confirms_no_new_track():
    ours = tracker(with_reid=False)
    for extra in ([], [], [Figure(1, 120, score=0.62)], [Figure(1, 113, score=0.2)], []):
        rows = ours.update(boxes([Figure(0, 100), *extra]), draw([]))
        assert rows[:, 4].tolist() == [1]


def test_a_shrunken_box_is_believed_as_far_as_its_score_goes():
    def height(score):
        ours = tracker()
        for figure in [Figure(0, 100)] * 20 + [Figure(0, 100, y=114, height=88, score=score)]:
            (row,) = ours.update(boxes([figure]), draw([figure]))
        return row[3] - row[1]

    assert 88 < height(0.95) < 93
    assert height(0.95) + 1 < height(0.5) < 100


def test_eviction_never_changes_an_id_on_screen():
    visitors = [frame for who in range(3, 7) for frame in walk(who, 400, 420, 1) + empty(4)]
    stayers = together(*(walk(who, 50 + 70 * who, 50 + 70 * who, 20) for who in range(3)))
    ours = tracker(max_tracks=1)
    assert play(together(stayers, visitors), ours) == {who: [who + 1] for who in range(7)}
    assert list(ours.pipeline.stream.life.registry) == [7]


def test_nothing_of_an_id_outlives_the_registry():
    def alive():
        gc.collect()
        return sum(type(thing) is Identity for thing in gc.get_objects())

    before, ours = alive(), tracker(max_tracks=2)
    play([frame for who in range(7) for frame in walk(who, 100, 120, 1) + empty(4)], ours)
    assert alive() - before == 2


def test_ids_stay_exact_in_float32_by_starting_over(said):
    ours = tracker()
    play(walk(0, 100, 120, 1) + empty(4) + walk(1, 50, 50, 1), ours)
    ours.pipeline.stream.life.ids_used = 2**24 - 1
    script = together(walk(1, 50, 50, 1), walk(2, 200, 200, 1), walk(3, 400, 400, 1))
    assert play(script, ours) == {1: [2], 2: [2**24], 3: [3]}
    assert "count from 1 again" in said[0]


def test_reset_starts_again():
    ours = tracker()
    play(RETURN, ours)
    ours.reset()
    assert play(walk(1, 100, 200, 1), ours) == {1: [1]}


def test_timestamps_come_before_the_frame_rate():
    ours, ids = tracker(max_age=60), []
    for start, x in ((0, 100), (1000, None), (2000, None), (3000, 100)):
        for n in range(5):
            figures = [Figure(0, x)] if x else []
            ids += ours.update(boxes(figures), draw(figures), timestamp=start + n / RATE)[:, 4].tolist()
    assert (ids[0], ids[-1]) == (1, 2)


@pytest.mark.parametrize("bad", [0.0, -5.0, float("nan"), float("inf")])
def test_a_bad_timestamp_warns_and_tracking_goes_on(bad, said):
    ours, figures = tracker(), [Figure(0, 100)]
    ids = [ours.update(boxes(figures), draw(figures), stamp)[0, 4] for stamp in (0.0, 0.1, bad, 0.3, 0.4)]
    assert ids == [1] * 5
    assert len(said) == 1


def test_bad_boxes_are_ignored_with_one_warning(said):
    nan, inf = float("nan"), float("inf")
    bad = [[5, 5, 5, 50], [50, 50, 10, 10], [nan, 0, 9, 9], [0, 0, inf, 9], [900, 900, 950, 950], [0, 0, 1e30, 1e30]]
    table = np.array([[*box, 0.9, 0] for box in bad] + [[0, 0, 9, 9, nan, 0], Figure(0, 100).row], np.float32)
    ours = tracker()
    for _ in range(3):
        assert ours.update(Boxes(table, (240, 480)), draw([Figure(0, 100)]))[:, [4, 7]].tolist() == [[1, 7]]
    assert len(said) == 1


@pytest.mark.parametrize("image", [None, np.zeros((0, 0, 3), np.uint8), np.zeros((4, 4, 7), np.uint8), "frame"])
def test_without_a_usable_image_motion_alone_decides(image, said):
    assert play(walk(0, 100, 200, 2), paint=lambda figures: image) == {0: [1]}
    assert len(said) == 1


def tracker_after(*stages):
    ours = tracker()
    for figures, paint, seconds in stages:
        for _ in range(round(seconds * RATE)):
            ours.update(boxes(figures), paint(figures))
    return ours


def embedding_after(*stages):
    return tracker_after(*stages).pipeline.last.tracks[0].embedding


def memory_after(*stages):
    return tracker_after(*stages).pipeline.stream.table.identity[0].appearance


def blurred(figures):
    return cv2.GaussianBlur(draw(figures), (0, 0), 5)


@pytest.mark.parametrize(
    ("spoiled", "paint"),
    [
        ([Figure(0, 30)], blurred),
        ([Figure(0, 18)], draw),
        ([Figure(0, 30), Figure(1, 48, y=135)], draw),
        ([Figure(0, 30, width=10, height=90)], draw),
    ],
    ids=["blurred", "cut", "occluded", "small"],
)
def test_poor_crops_count_until_the_memory_has_enough(spoiled, paint):
    poor = (spoiled, paint, 3)
    glimpse, long_look = (([Figure(0, 30)], draw, seconds) for seconds in (0.3, 8))
    assert memory_after(poor).weight > 0
    assert memory_after(glimpse).weight < memory_after(glimpse, poor).weight
    enough = memory_after(long_look)
    assert enough.weight >= ENOUGH_WEIGHT
    np.testing.assert_array_equal(memory_after(long_look, poor).mean, enough.mean)
    np.testing.assert_allclose(embedding_after(long_look, poor), embedding_after(long_look), atol=1e-6)
    assert embedding_after(poor, long_look) @ embedding_after(long_look) > 0.98


def test_few_boxes_are_encoded_and_never_more_than_the_budget(monkeypatch):
    counts, predict = [], ReIDPlus.predict_batch
    monkeypatch.setattr(
        ReIDPlus, "predict_batch", lambda self, crops: counts.append(len(crops)) or predict(self, crops)
    )
    script = together(*(walk(who, 40 + 55 * who, 50 + 55 * who, 10) for who in range(8)))
    assert len(play(script, tracker(crop_budget=3))) == 8
    assert max(counts) == 3
    assert sum(counts) < 0.3 * 8 * len(script)


walks = st.tuples(
    st.integers(0, 3), st.integers(0, 480), st.integers(0, 480), st.integers(1, 4), st.integers(0, 8), st.floats(0.1, 1)
)


@given(st.lists(walks, max_size=8), st.sampled_from([1, 3, 1000]), st.randoms(use_true_random=True))
def test_ids_are_unique_and_stay_in_their_family_on_random_scenes(paths, max_tracks, random):
    script = together(
        [[]], *(empty(wait) + walk(who, a, b, long, score=score) for who, a, b, long, wait, score in paths)
    )
    ours, classes = tracker(max_tracks=max_tracks, track_buffer=15), {}
    for everyone in script:
        seen = [f for f in everyone if random.random() > 0.15]
        # The car has its own lane: on the very spot of a person, it would be that one's flickering class.
        seen = [Figure(0, f.x, 215, CAR, f.score, 100, 40) if f.who == 3 else f for f in seen]
        rows = ours.update(boxes(seen), draw(seen))
        assert len(set(rows[:, 4])) == len(set(rows[:, 7])) == len(rows)
        assert all(classes.setdefault(id, cls) == cls for id, cls in rows[:, [4, 6]].tolist())
        held = [t.track_id for t in ours.tracked_stracks + ours.lost_stracks if t.is_activated]
        stored = list(ours.pipeline.stream.life.registry)
        assert len(set(held + stored)) == len(held + stored)
        assert len(stored) <= max_tracks


def test_only_the_lifecycle_changes_who_is_on_a_track():
    def written(node):
        target = node.value if isinstance(node, ast.Subscript) else node
        return target.attr if isinstance(target, ast.Attribute) and isinstance(node.ctx, ast.Store) else None

    writers = {
        file.name
        for file in Path(ultralytics_reid_plus.__file__).parent.glob("core/**/*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if written(node) in ("identity", "fresh", "unbroken", "asked", "stay", "start", "origin", "ended")
    }
    assert writers == {"lifecycle.py", "table.py"}  # the table gives a new row its first values
