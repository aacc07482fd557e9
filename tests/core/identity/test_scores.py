"""The matcher and its prior, on made-up vectors."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.identity import prior
from ultralytics_reid_plus.core.identity.matcher import Known, Matcher, Names
from ultralytics_reid_plus.core.identity.prior import DIFFERENT, STRANGER, nearness
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.core.tracklet import HERE, Location, Tracklet, pooled

WIDTH = 128
P = Parameters()
KNOWN = range(12)
REGULARS = range(100, 130)  # whom the camera has watched
STRANGERS = range(200, 300)


class Scene:
    """Objects that differ by `identity`, and whose views differ by `noise`. A visit adds `change` to all its views."""

    def __init__(self, identity=1.0, noise=0.7, change=0.0, offset=0.0, **settings):
        self.random = np.random.default_rng(0)
        common, direction = self.random.normal(size=(2, WIDTH))
        self.objects = common + identity * self.random.normal(size=(300, WIDTH))
        self.offsets = {HERE: offset * direction, "hall": 0}
        self.noise, self.change = noise, change
        self.matcher = Matcher(read_settings(settings), P, 0.4, "person")
        self.arrivals = 0
        for who in REGULARS:
            view, own_track = self.views(who, 2)
            others = [self.visit(other).vector for other in self.random.choice(STRANGERS, 3)]
            self.matcher.camera.learn(view.vector, own_track.vector, others)
            self.matcher.camera.meet(self.visit(who))

    def views(self, who, count, camera=HERE):
        centre = self.objects[who] + self.offsets[camera] + self.change * self.random.normal(size=WIDTH)
        vectors = (centre + self.noise * self.random.normal(size=(count, WIDTH))).astype(np.float32)
        return [Tracklet(vector / np.linalg.norm(vector), 1.0, camera=camera, id=who + 1) for vector in vectors]

    def visit(self, who, views=3, camera=HERE):
        return pooled(self.views(who, views, camera))

    def arrival(self, who, views=3):
        return self.visit(who, views)._replace(id=0)

    def evidence(self, field, views=3, camera=HERE):
        """Of the same objects, and of different ones."""
        known = [self.visit(who, camera=camera) for who in KNOWN]
        rows = np.array([getattr(self.matcher.compare([self.arrival(who, views)], known), field)[0] for who in KNOWN])
        return rows.diagonal(), rows[~np.eye(len(KNOWN), dtype=bool)]

    def judge(self, arrival, known, candidates=KNOWN.stop):
        """The arrival comes at the time 0."""
        routes = self.matcher.camera.arrivals.apart_from(-1)
        evidence = self.matcher.compare([arrival], known, routes)
        return self.matcher.returns(evidence, known, 0, np.zeros(len(known)), {known[0].camera: candidates}, routes)

    def restored(self, arriving):
        """The share that gets any old id."""
        known = [self.visit(who) for who in KNOWN]
        return np.mean([self.judge(self.arrival(who), known).odds.max() > 0 for who in arriving])

    def receive(self, arriving, camera=HERE, transit=None):
        """Learn from arrivals. Each left the other camera `transit` seconds ago, and the rest far longer ago."""
        for who in arriving:
            times = [-transit if transit and one == who else -600 for one in KNOWN]
            known = [self.visit(one, camera=camera)._replace(time=times[one]) for one in KNOWN]
            self.arrivals += 1
            self.matcher.learn(self.arrivals, 1000 + self.arrivals, self.judge(self.arrival(who), known))
        return self


@pytest.mark.parametrize("camera", [HERE, "hall"])
@pytest.mark.parametrize("offset", [0, 0.7, 1.5])
def test_strangers_score_as_a_standard_normal_and_a_return_high_whatever_the_camera_adds(offset, camera):
    scene = Scene(offset=offset)
    known = [scene.visit(who, camera=camera) for who in KNOWN]
    strangers = np.array([scene.matcher.compare([scene.arrival(who)], known).scores for who in STRANGERS[:30]])
    assert -0.5 < strangers.mean() < 0.1  # a little low, since the cohort is of each arrival's lookalikes
    assert 0.8 < strangers.std() < 1.2
    assert scene.evidence("scores", camera=camera)[0].min() > 3


def test_one_object_has_a_ratio_over_0_and_two_have_one_under_it():
    same, different = Scene().evidence("ratios")
    assert same.min() > 2
    assert np.quantile(different, 0.95) < 0


def test_more_views_say_more():
    scene = Scene(noise=1.5)
    assert scene.evidence("ratios", views=6)[0].mean() > scene.evidence("ratios", views=1)[0].mean() + 1


@pytest.mark.parametrize("noise", [0.05, 0.7])
def test_twins_give_no_evidence(noise):
    assert np.abs(np.concatenate(Scene(identity=0, noise=noise).evidence("ratios"))).max() < 1


@pytest.mark.parametrize("cosine", [1, 1 + 1e-6])
def test_exact_copies_on_screen_together_give_no_evidence_whatever_the_rounding(cosine):
    matcher = Matcher(read_settings({}), P, 0.4, "person")
    copy = Tracklet(np.eye(WIDTH, dtype=np.float32)[0], 1.0)
    matcher.camera.learn(copy.vector * np.float32(cosine), copy.vector, [copy.vector])
    assert abs(matcher.compare([copy], [copy]).ratios[0, 0]) < 1


@pytest.mark.parametrize("passers_by", [0, 100])
def test_a_likeness_says_less_where_others_share_it_or_did_long_ago(passers_by):
    def ratio(coats):
        scene = Scene()
        scene.objects[: 2 + coats] = scene.objects[0] + 0.7 * scene.random.normal(size=(2 + coats, WIDTH))
        for who in [*range(2, 10), *STRANGERS[:passers_by]]:
            scene.matcher.camera.meet(scene.visit(who))
        return scene.matcher.compare([scene.visit(0)], [scene.visit(1)]).ratios[0, 0]

    assert ratio(coats=8) < ratio(coats=0) - 1.5


def test_more_returns_are_restored_where_most_who_arrive_have_been_before():
    room = Scene(change=1.1).receive([*KNOWN] * 3)
    street = Scene(change=1.1).receive(STRANGERS[:36])
    odds = [scene.matcher.camera.arrivals.apart_from(-1).odds({HERE: 12})[HERE] for scene in (room, street)]
    assert odds[0] > 3 and odds[1] < 1 / 3
    assert room.restored([*KNOWN] * 4) > street.restored([*KNOWN] * 4) + 0.15


def test_an_unlikeness_says_more_where_returns_have_looked_the_same():
    def ratio(change):
        scene = Scene()
        arrival, known = scene.arrival(20), [scene.visit(who) for who in KNOWN]
        scene.change = change
        evidence = scene.receive([*KNOWN] * 3).matcher.compare([arrival], known)
        return evidence.separation[0, 0], evidence.ratios[0, 1:].mean()

    (steady, of_strangers), (changing, of_strangers_there) = ratio(change=0), ratio(change=1.1)
    assert steady > changing + 1
    assert of_strangers < of_strangers_there - 1


def test_of_two_lookalikes_an_arrival_is_the_one_that_left_the_usual_time_ago():
    def chosen(transit):
        scene = Scene().receive([*KNOWN], "hall", transit)
        twin = scene.visit(0, camera="hall")
        known = [twin._replace(time=-5), twin._replace(time=-60, id=99)]
        known += [scene.visit(who, camera="hall")._replace(time=-600) for who in KNOWN[1:]]
        odds = scene.judge(scene.arrival(0), known).odds
        assert odds.max() > 0 and abs(odds[0] - odds[1]) > 1
        return known[odds.argmax()].time

    assert (chosen(transit=5), chosen(transit=60)) == (-5, -60)


@pytest.mark.parametrize("rate", [0.04, 0.2])
def test_the_rate_bounds_the_strangers_that_get_an_old_id(rate):
    scene = Scene(noise=1.3, wrong_id_rate=rate)
    assert scene.restored(STRANGERS) <= rate
    assert scene.restored(KNOWN) > 0.9


def test_a_rate_of_0_restores_and_names_none():
    scene = Scene(wrong_id_rate=0, wrong_name_rate=0)
    assert scene.restored(KNOWN) == 0
    assert scene.matcher.best_name(scene.arrival(0), Names([Known(1, "Ada", (scene.visit(0),))])) is None


def odds_of_return(candidates, **settings):
    scene = Scene(**settings)
    return scene.judge(scene.arrival(0), [scene.visit(0)], candidates).odds[0]


def odds_of_name(candidates, **settings):
    scene = Scene(**settings)
    arrival = scene.arrival(0)
    names = Names(Known(who + 1, str(who), (scene.visit(who),)) for who in range(candidates))
    best = scene.matcher.names(arrival, names)[0]
    return best.odds - best.ratio


@pytest.mark.parametrize(
    ("rate", "threshold", "odds"),
    [("wrong_id_rate", "reid_thresh", odds_of_return), ("wrong_name_rate", "name_thresh", odds_of_name)],
)
def test_the_odds_fall_with_the_rate_the_threshold_and_the_candidates(rate, threshold, odds):
    usual = odds(3)
    assert odds(3, **{rate: 1e-5}) < odds(3, **{rate: 0.001}) < usual
    assert odds(3, **{threshold: 0.7}) < usual < odds(3, **{threshold: 0.2})
    assert odds(90) < usual - 1


def test_a_camera_remembers_only_the_latest():
    scene = Scene().receive([*KNOWN] * 10)
    camera = scene.matcher.camera
    for who in range(300):
        camera.meet(scene.visit(who, views=1))
    assert camera.cohort.ids.tolist() == list(range(301 - P.acquaintances, 301))
    assert len(camera.suspected) == len(camera.arrivals._open) == P.open_arrivals
    assert sum(camera.statistics.arrivals[route][0] for route in (HERE, STRANGER)) < P.open_arrivals + P.arrivals


@given(
    st.lists(st.tuples(st.floats(-1, 1), st.floats(0.01, 30)), min_size=3, max_size=3), st.sampled_from([2, math.inf])
)
def test_an_appearance_is_the_same_however_its_views_are_grouped(views, memory):
    a, b, c = (Tracklet(np.array([value, 1], np.float32), weight) for value, weight in views)
    first, second = a.then(b, memory).then(c, memory), a.then(b.then(c, memory), memory)
    assert (*first.mean, first.weight) == pytest.approx((*second.mean, second.weight), abs=1e-5)


def test_nearness_falls_with_time_distance_and_size_and_ends_at_the_top_speed():
    there = Location(0, 0, 0, 100, 0)

    def near(**changes):
        return nearness(there, there._replace(time=1)._replace(**changes), P)

    assert max(near(time=3), near(x=150), near(size=200)) < near() / 2
    assert near(x=500) == DIFFERENT != near(x=500, travel=400)


def test_after_a_long_absence_a_track_must_prove_who_it_is():
    assert prior.staying_odds(5, 0.5, False, read_settings({}), P) > 1
    assert prior.staying_odds(5, 6, False, read_settings({}), P) < -0.5
