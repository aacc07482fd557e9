"""The scorer and the prior, on made-up vectors."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ultralytics_reid_plus.core.identity.cohorts import residuals

from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.identity.prior import DIFFERENT, Prior
from ultralytics_reid_plus.core.identity.scores import Metric, shipped
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.core.tracklet import Location, Tracklet, pooled

WIDTH = 128


class Scene:
    """Objects that differ by `identity`, whose views differ by `noise` and by how far they have turned."""

    def __init__(self, identity=1.0, noise=0.7, turning=0.0, camera=0.0):
        self.random = np.random.default_rng(0)
        self.common, self.axis, offset = self.random.normal(size=(3, WIDTH))
        self.objects = self.common + camera * offset + identity * self.random.normal(size=(60, WIDTH))
        self.noise, self.turning = noise, turning
        self.metric = Metric(0.4, "person", Parameters(), shipped())

    def view(self, who):
        vector = self.objects[who] + self.noise * self.random.normal(size=WIDTH)
        vector += self.turning * self.random.normal() * self.axis
        return Tracklet((vector / np.linalg.norm(vector)).astype(np.float32), 1.0, id=who + 1)

    def appearance(self, who, views=3):
        return pooled(self.view(who) for _ in range(views))

    def watch(self):
        for who in [*range(30, 60)] * 3:
            others = [self.appearance(30 + (who + n) % 30).vector for n in range(1, 4)]
            self.metric.camera.learn(self.view(who).mean, self.appearance(who).vector, others)
            self.metric.camera.meet(self.appearance(who))
        return self

    def ratios(self, views=3):
        """Of the same objects, and of different ones."""
        seen = [self.appearance(who, views)._replace(id=0) for who in range(30)]
        ratios = self.metric.llr(seen, [self.appearance(who) for who in range(30)])
        return ratios.diagonal(), ratios[~np.eye(30, dtype=bool)]


@pytest.mark.parametrize("camera", [0, 0.7])
def test_one_object_scores_over_0_and_two_under_it_whatever_the_camera_adds(camera):
    same, different = Scene(camera=camera).watch().ratios()
    assert same.min() > 2
    assert np.quantile(different, 0.95) < 0


def test_more_views_say_more():
    scene = Scene(noise=1.5).watch()
    assert scene.ratios(views=6)[0].mean() > scene.ratios(views=1)[0].mean() + 1


def test_an_encoder_that_tells_nothing_apart_says_little():
    same, different = Scene(identity=0).watch().ratios()
    assert abs(same.mean()) < 1.5
    assert np.quantile(different, 0.99) < shipped().threshold(0.02)


def test_turning_counts_for_less_once_the_camera_has_seen_it():
    scene = Scene(identity=0.6, noise=0.3, turning=1.0).watch()
    same, different = scene.ratios(views=1)
    assert (same > np.quantile(different, 0.99)).mean() > 0.9


def test_a_likeness_says_less_where_others_share_it():
    def ratio(coats):
        scene = Scene().watch()
        scene.objects[: 2 + coats] = scene.objects[0] + 0.5 * scene.random.normal(size=(2 + coats, WIDTH))
        for who in range(2, 2 + coats):
            scene.metric.camera.meet(scene.appearance(who))
        return scene.metric.llr([scene.appearance(0)], [scene.appearance(1)])[0, 0]

    assert ratio(coats=8) < ratio(coats=0) - 1.5


def test_a_likeness_says_less_though_those_who_shared_it_passed_long_ago():
    def ratio(coats):
        scene = Scene().watch()
        scene.objects = np.vstack([scene.objects, scene.common + scene.random.normal(size=(100, WIDTH))])
        scene.objects[: 2 + coats] = scene.objects[0] + 0.5 * scene.random.normal(size=(2 + coats, WIDTH))
        for who in [*range(2, 10), *range(60, 160)]:
            scene.metric.camera.meet(scene.appearance(who))
        return scene.metric.llr([scene.appearance(0)], [scene.appearance(1)])[0, 0]

    assert ratio(coats=8) < ratio(coats=0) - 1.5


@pytest.mark.parametrize("size", [2, 3, 12])
def test_a_member_that_is_left_out_counts_as_if_it_had_never_come(size):
    vectors = np.random.default_rng(size).normal(size=(2 + size, 20))
    distances = ((vectors[:, None] - vectors) ** 2).mean(axis=2)

    def left(members, a_own, b_own):
        blocks = (np.ix_(*sides) for sides in [([0], [1]), ([0], members), ([1], members), (members, members)])
        masks = members[None] == a_own, members[None] == b_own, members[:, None] != members
        return residuals(*(distances[block] for block in blocks), *masks)

    members = np.arange(2, 2 + size)
    for a_own, b_own in [(2, 3), (2, 2), (0, 3)]:
        masked = left(members, a_own, b_own)
        without = left(np.setdiff1d(members, [a_own, b_own]), 0, 0)
        for field in ("correlation", "a_variance", "b_variance"):
            np.testing.assert_allclose(getattr(masked, field), getattr(without, field), atol=1e-6)


@given(
    st.lists(st.tuples(st.floats(-1, 1), st.floats(0.01, 30)), min_size=3, max_size=3), st.sampled_from([2, math.inf])
)
def test_a_look_is_the_same_however_its_views_are_grouped(views, memory):
    a, b, c = (Tracklet(np.array([value, 1], np.float32), weight) for value, weight in views)
    first, second = a.then(b, memory).then(c, memory), a.then(b.then(c, memory), memory)
    assert (*first.mean, first.weight) == pytest.approx((*second.mean, second.weight), abs=1e-5)


def prior(**keys):
    return Prior(read_settings(keys), Parameters(), shipped())


@pytest.mark.parametrize(
    ("rate", "threshold", "odds"),
    [("wrong_id_rate", "reid_thresh", Prior.of_return), ("wrong_name_rate", "name_thresh", Prior.of_name)],
)
def test_the_prior_falls_with_the_rate_the_threshold_and_the_candidates(rate, threshold, odds):
    by_rate = [odds(prior(**{rate: share}), 3) for share in (0, 1e-5, 0.005, 0.2)]
    assert by_rate[0] == -math.inf < by_rate[1] < by_rate[2] < odds(prior(), 3) < by_rate[3]
    assert odds(prior(**{threshold: 0.7}), 3) < odds(prior(), 3) < odds(prior(**{threshold: 0.2}), 3)
    assert odds(prior(), 30) == pytest.approx(odds(prior(), 3) - math.log(10))


def test_nearness_falls_with_time_distance_and_size_and_ends_at_the_top_speed():
    there = Location(0, 0, 0, 100, 0)

    def nearness(**changes):
        return prior().nearness(there, there._replace(time=1)._replace(**changes))

    assert max(nearness(time=3), nearness(x=150), nearness(size=200)) < nearness() / 2
    assert nearness(x=500) == DIFFERENT != nearness(x=500, travel=400)


def test_after_a_long_absence_a_track_must_prove_who_it_is():
    assert prior().of_staying(5, away=0.5) > 1
    assert prior().of_staying(5, away=6) < -0.5


def test_a_return_is_likelier_where_most_who_arrive_have_been_before():
    room, street = prior(), prior()
    for number in range(30):
        room.arrive(returned=number > 5)
        street.arrive(returned=number % 10 == 0)
    assert room.of_return(5) - 1 > prior().of_return(5) == street.of_return(5)
