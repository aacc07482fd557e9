"""Scenes on which a tracker that is fitted to pedestrians fails."""

import cv2
import numpy as np
import pytest
from scenes import CAR, CAT, PERSON, RATE, Figure, boxes, draw, empty, play, together, tracker, walk

from ultralytics_reid_plus import Tracker

BALL, BIRD, BUS = 32, 14, 5
RATES = pytest.mark.parametrize("rate", [10, 30])


def shown(script, **settings):
    """For each frame, each shown figure's id and class."""
    ours = tracker(**settings)
    return [{own[int(r[-1])].who: (r[4], r[6]) for r in ours.update(boxes(own), draw(own))} for own in script]


@RATES
@pytest.mark.parametrize("start", [0, 5])
def test_small_objects_with_steady_low_scores_have_ids_within_half_a_second(rate, start):
    scores = enumerate(np.linspace(0.35, 0.85, 6))
    row = [Figure(who, 50 + 70 * who, score=score, width=16, height=16) for who, score in scores]
    frames = shown([[]] * start + [row] * rate, frame_rate=rate)[start + rate // 2 - 1 :]
    assert all(frame == frames[0] for frame in frames)
    assert len(set(frames[0].values())) == 6


@RATES
@pytest.mark.parametrize("start", [0, 1])
def test_a_couple_and_a_child_in_front_of_an_adult_are_four(rate, start):
    couple = walk(0, 60, 160, 3), walk(1, 73, 173, 3)
    family = walk(2, 300, 400, 3), walk(3, 300, 400, 3, y=142, width=26, height=56)
    ids = play(empty(start) + together(*couple, *family), tracker(frame_rate=rate))
    assert sorted(ids.values()) == [[1], [2], [3], [4]]


@pytest.mark.parametrize("start", [0, 1])
def test_a_car_that_is_called_a_person_at_first_is_a_car_from_the_next_frame(start):
    script = [[Figure(0, 100 + 4 * n, cls=CAR if n else PERSON, width=90, height=50)] for n in range(20)]
    frames = shown(empty(start) + script)[start * RATE :]
    assert frames[1:] == [{0: (1, CAR)}] * 19


@RATES
@pytest.mark.parametrize("start", [0, 1])
def test_a_lone_ball_that_flies_further_than_its_width_keeps_its_id(rate, start):
    script = [[Figure(0, 30 + 21 * n, 200 - 15 * n + 0.6 * n * n, BALL, 0.7, 14, 14)] for n in range(20)]
    frames = shown(empty(start) + script, frame_rate=rate)[start * RATE :]
    assert frames[3:] == [{0: (1, BALL)}] * 17


@pytest.mark.parametrize("with_reid", [True, False])
def test_a_parked_car_has_its_id_as_soon_as_the_bus_has_passed(with_reid):
    car = walk(0, 240, 240, 2, cls=CAR, width=80, height=40)
    bus = walk(1, 180, 300, 4, cls=BUS, width=220, height=110)
    assert shown(car + bus + car, with_reid=with_reid)[6 * RATE :] == [{0: (1, CAR)}] * 2 * RATE


def test_a_still_fish_does_not_take_the_id_of_a_neighbour_whose_box_is_missing():
    def paint(figures):  # from the gap on, the first looks as the second did
        painted.append(None)
        return draw([Figure(1, 200, **fish) if len(painted) > 4 else first, Figure(1, 250, **fish)])

    fish, painted = {"cls": BIRD, "width": 60, "height": 30}, []
    first, second = Figure(0, 200, **fish), Figure(1, 250, **fish)
    script = [[first, second]] * 4 + [[first]] + [[first, second]] * 10
    assert play(script, tracker(frame_rate=25), paint) == {0: [1], 1: [2]}


def test_small_fish_that_look_alike_and_dart_about_keep_their_ids():
    random = np.random.default_rng(0)
    homes = np.array([(40 + 65 * (n % 7), 70 + 100 * (n // 7)) for n in range(14)], float)
    places, speeds, script = homes.copy(), np.zeros((14, 2)), []
    for _ in range(200):
        speeds = 0.8 * speeds + 0.04 * (homes - places) + random.normal(0, 1.5, (14, 2))
        places += speeds
        script.append([Figure(n, x, y, BIRD, 0.8, 18, 10) for n, (x, y) in enumerate(places) if random.random() > 0.03])
    alike = lambda figures: draw([Figure(0, f.x, f.y, width=18, height=10) for f in figures])  # noqa: E731
    assert [len(ids) for ids in play(script, tracker(frame_rate=25), alike).values()] == [1] * 14


def test_a_track_that_is_lost_does_not_take_the_box_of_one_that_stops_short_where_it_was():
    gone, stopping = walk(0, 240, 240, 3.4), walk(1, 60, 60, 2) + walk(1, 60, 240, 2) + walk(1, 240, 240, 1)
    assert play(together(gone, stopping), tracker(with_reid=False)) == {0: [1], 1: [2]}


def followed(frames, rate, **settings):
    """The results of `Tracker.step` on frames of figures and an image each, and all the events."""
    with Tracker({"model": "colour", "frame_rate": rate} | settings) as ours:
        results = []
        for figures, image in frames:
            table = boxes(figures).data
            results.append(ours.step(table[:, :4], table[:, 4], table[:, 5], image=image))
        return results, [event for result in results for event in result.events] + ours.close()


def ids_in(results):
    return {id for result in results for id in result.ids.tolist()} - {0}


@pytest.mark.parametrize("phase", [0, 5, 10, 16])
def test_a_cat_that_is_called_a_person_for_a_second_in_every_four_is_one_cat(phase):
    script = [
        [Figure(0, 100 + 3 * n, cls=CAT if (n + phase) % 20 >= 5 else PERSON, width=70, height=50)] for n in range(60)
    ]
    results, events = followed([(figures, draw(figures)) for figures in script], 5)
    assert [result.ids.tolist() for result in results] == [[1]] * 60
    assert [(event.kind, event.cls) for event in events] == [("arrived", "cat"), ("left", "cat")]


@pytest.mark.parametrize("flashes", [1, 4])
@pytest.mark.parametrize("gain", [2, 4])
def test_the_flash_of_infrared_going_on_and_off_is_no_cut(flashes, gain):
    still = [Figure(who, 70 + 110 * who, cls=CAR, width=90, height=50) for who in range(3)] + [Figure(3, 420)]
    day = draw(still)
    night = cv2.cvtColor(cv2.cvtColor(day, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    night = (60 + 1.2 * np.abs(night - 125.0)).astype(np.uint8)  # what is bright by day need not be so in infrared
    flash = [([], cv2.convertScaleAbs(day, alpha=gain, beta=20))] * flashes
    results, _ = followed([(still, day)] * 20 + flash + [(still, night)] * 30 + flash + [(still, day)] * 20, 5)
    assert ids_in(results) == {1, 2, 3, 4}
    assert results[-1].ids.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("with_reid", [True, False])
@pytest.mark.parametrize("absence", [1, 5])
def test_a_stream_that_returns_at_another_resolution_keeps_its_ids(with_reid, absence):
    def enlarged(figures):
        twice = [Figure(f.who, 2 * f.x, 2 * f.y, width=80, height=200) for f in figures]
        return twice, cv2.resize(draw(figures), None, fx=2, fy=2)

    script = together(*(walk(who, 60 + 100 * who, 100 + 100 * who, 8) for who in range(4)))
    gap = round((absence if with_reid else absence / 5) * RATE)
    frames = [*map(enlarged, script[:20] + [[]] * gap), *((figures, draw(figures)) for figures in script[20 + gap :])]
    results, _ = followed(frames, RATE, with_reid=with_reid)
    assert ids_in(results) == {1, 2, 3, 4}
    assert results[-1].boxes == pytest.approx(boxes(script[-1]).xyxy, abs=1.5)


@RATES
@pytest.mark.parametrize("speed", [3, 6, 12])
@pytest.mark.parametrize("with_reid", [True, False])
def test_a_car_that_is_boxed_only_where_it_shows_keeps_its_id_behind_a_wall(rate, speed, with_reid):
    frames = []
    for left in range(0, 370, speed):
        image = draw([Figure(0, left + 55, width=110, height=50)])
        image[:, 180:310] = 90
        start = 310 if 180 <= left < 310 else left
        end = 180 if 180 < left + 110 <= 310 else left + 110
        frames.append(
            ([Figure(0, (start + end) / 2, cls=CAR, width=end - start, height=50)] * (end - start >= 8), image)
        )
    assert ids_in(followed(frames, rate, with_reid=with_reid)[0]) == {1}


@pytest.mark.parametrize(("buffer", "ids"), [(9, [1, 2]), (90, [1])])
def test_track_buffer_says_how_long_a_hidden_walker_is_waited_for(buffer, ids):
    script = walk(0, 60, 420, 6)
    script[20:35] = empty(1.5)
    assert play(script, tracker(with_reid=False, track_buffer=buffer)) == {0: ids}


@pytest.mark.parametrize(("threshold", "ids"), [(0.4, [1, 2]), (0.99, [1])])
def test_match_thresh_says_how_far_a_box_may_jump(threshold, ids):
    script = walk(0, 100, 140, 2) + walk(0, 230, 270, 2)
    assert play(script, tracker(with_reid=False, match_thresh=threshold)) == {0: ids}


@pytest.mark.parametrize(("threshold", "ids"), [(0.25, {}), (0.12, {0: [1]})])
def test_new_track_thresh_says_which_scores_start_a_track(threshold, ids):
    assert play(empty(1) + walk(0, 100, 140, 1, score=0.2), tracker(new_track_thresh=threshold)) == ids


@pytest.mark.parametrize("end", [100, 200])
def test_a_stranger_does_not_inherit_an_id_when_the_picture_turns_grey_during_an_absence(end):
    def grey(figures):
        return cv2.cvtColor(cv2.cvtColor(draw(figures), cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)

    frames = [(figures, draw(figures)) for figures in walk(0, 100, end, 3) + empty(2)]
    frames += [(figures, grey(figures)) for figures in empty(2) + walk(1, end, end + 60, 3)]
    assert followed(frames, RATE)[0][-1].ids.tolist() == [2]
