"""A scene for each step of the identity stage. `benchmarks/ablation.py` shows that each needs its step."""

from scenes import RETURN, empty, play, together, tracker, walk

from ultralytics_reid_plus.core.identity.stage import IdentityStage


def test_a_return_gets_its_id():
    assert play(RETURN) == {0: [1], 1: [2]}


def test_a_stranger_on_the_spot_of_someone_who_has_just_vanished_gets_a_new_id():
    assert play(walk(0, 100, 100, 3) + empty(0.5) + walk(1, 100, 100, 2))[1][-1] == 2


def test_two_who_changed_places_unseen_get_their_own_ids_back(monkeypatch):
    """Each is matched to the other's track, since appearance has no say in the matching here."""
    monkeypatch.setattr(IdentityStage, "likelihood_ratios", lambda _, pairs, *__: 0 * pairs["odds"])
    before = together(walk(0, 200, 200, 3), walk(1, 280, 280, 3))
    after = together(walk(0, 280, 280, 2), walk(1, 200, 200, 2))
    shown = play(before + empty(0.6) + after)
    assert (shown[0][-1], shown[1][-1]) == (1, 2)


def test_lookalikes_keep_their_ids_through_a_short_blackout():
    pair = together(walk(0, 100, 100, 3), walk(0, 350, 350, 3))
    ours = tracker(wrong_id_rate=0)  # so that no return can mend it
    play(pair + empty(0.4) + pair, ours)
    assert sorted(track.id for track in ours.pipeline.last.shown) == [1, 2]


def test_appearance_decides_a_match_that_motion_leaves_open():
    """Two who vanish side by side come back one above the other, so motion has no say. No return is allowed."""
    small = {"width": 24, "height": 24}
    before = together(walk(0, 227, 227, 3, **small), walk(1, 253, 253, 3, **small))
    for first, second in ((0, 1), (1, 0)):
        after = together(walk(first, 240, 240, 1, y=107, **small), walk(second, 240, 240, 1, y=133, **small))
        assert play(before + empty(0.5) + after, tracker(wrong_id_rate=0)) == {0: [1], 1: [2]}
