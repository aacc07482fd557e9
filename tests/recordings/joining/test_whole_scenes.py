"""Whole scenes of made-up visits, whose owners are known."""

from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from ultralytics_reid_plus.common.classes import Space
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.identity import clustering
from ultralytics_reid_plus.core.identity.camera import Spreads, Statistics
from ultralytics_reid_plus.core.tracklet import Location, Tracklet
from ultralytics_reid_plus.corrections.entries import Statement
from ultralytics_reid_plus.gallery.store.cameras import Cameras
from ultralytics_reid_plus.gallery.store.records import Encoder
from ultralytics_reid_plus.recordings.joining import numbering
from ultralytics_reid_plus.recordings.joining.anchors import Spot
from ultralytics_reid_plus.recordings.joining.constraints import Constraints
from ultralytics_reid_plus.recordings.joining.joiner import Joiner, SpaceSummary
from ultralytics_reid_plus.recordings.joining.offsets import camera_offsets, without_offsets
from ultralytics_reid_plus.recordings.tracking.pieces import Piece, Span
from ultralytics_reid_plus.recordings.tracking.reels import ReelStart

SPACE = Space("encoder", "person")
WIDTH = 96


class Scene:
    def __init__(self, seed=0, noise=0.6, **keys):
        self.random = np.random.default_rng(seed)
        self.looks = self.random.normal(size=(1000, WIDTH))
        self.noise = noise
        self.owners = {}
        within = 2 * noise**2 / (1 + noise**2)
        cameras = Cameras({"a": Statistics(Spreads(100, within, 100, 2.0))}, {})
        encoder = Encoder("encoder", "", np.eye(WIDTH), family="person")
        lines = [ReelStart("a", 0.0), ReelStart("b", 0.0)]
        self.joiner = Joiner(lines, {SPACE: SpaceSummary(encoder, cameras)}, read_settings(keys))

    def visit(self, who, minute=None, camera=0, light=0):
        number = len(self.owners)
        first = 60 * (number if minute is None else minute)
        vector = self.looks[who] + light + self.noise * self.random.normal(size=WIDTH)
        span = Span(first, first + 5, first, first + 5, *(Location(first + n, 100 * n, 0, 100, 0) for n in (0, 5)))
        appearance = Tracklet((vector / np.linalg.norm(vector)).astype(np.float32), 6.0)
        self.owners[Piece([number], "person", SPACE, [span], number + 1, appearance=appearance, reel=camera)] = who

    def join(self, visitors=()):
        for who in visitors:
            self.visit(who)
        return self.joiner.join(list(self.owners))

    def mistakes(self, groups):
        """How many objects share an id with another, and how many ids too many the objects have."""
        objects = [{self.owners[piece] for piece in group.pieces} for group in groups]
        return sum(len(own) - 1 for own in objects), sum(map(len, objects)) - len(set(self.owners.values()))


@pytest.mark.parametrize("rate", [0.04, 0.01])
def test_a_door_of_strangers_stays_within_the_rate_and_keeps_its_returns(rate):
    scene = Scene(wrong_id_rate=rate)
    wrong, missed = scene.mistakes(scene.join(scene.random.permutation([*range(300), *range(60)])))
    assert wrong <= rate * 300
    assert missed <= 12


def test_a_rate_of_zero_restores_no_id():
    assert len(Scene(wrong_id_rate=0).join([0, 1, 0, 1])) == 4


@pytest.mark.parametrize("visitors", [[0, 0], [0, 1], [0, 1, 0], [0, 1, 2]])
def test_a_scene_of_two_or_three_visits(visitors):
    scenes = [Scene(seed) for seed in range(20)]
    assert sum(scene.mistakes(scene.join(visitors)) == (0, 0) for scene in scenes) >= 18


@pytest.mark.parametrize("regulars", [1, 2, 6])
def test_the_many_visits_of_regulars_do_not_hide_each_other(regulars):
    scene = Scene()
    assert scene.mistakes(scene.join(scene.random.integers(regulars, size=120))) == (0, 0)


@pytest.mark.parametrize(("minutes_between", "count"), [(0, 7), (1, 8)])
def test_twins_on_two_cameras_at_once_are_one_only_if_the_views_overlap(minutes_between, count):
    scene = Scene(noise=0.4)
    for who in range(7):
        scene.visit(who, 2 * who)
        scene.visit(who, 2 * who + (minutes_between if who else 0), camera=1)
    assert len(scene.join()) == count


def test_what_a_camera_adds_is_learned_from_the_objects_that_it_shares_and_taken_out():
    scene = Scene(noise=0.3)
    for who in range(12):
        scene.visit(who)
        scene.visit(who, camera=1, light=0.7 * scene.looks[-1])
    groups = scene.join()
    assert scene.mistakes(groups) == (0, 0)
    offsets = camera_offsets(groups)

    def cosine(offsets):
        pairs = ([without_offsets(scene.joiner.single(piece), offsets) for piece in one.pieces] for one in groups)
        return np.mean([a.vector @ b.vector for a, b in pairs])

    assert cosine({}) < 0.8 < 0.87 < cosine(offsets)


def test_the_looks_of_a_camera_s_only_regular_are_not_taken_for_its_light():
    scene = Scene()
    for visit in range(40):
        scene.visit(visit % 2, camera=visit % 2)
    groups = scene.join()
    assert scene.mistakes(groups) == (0, 0)
    assert not camera_offsets(groups)


@pytest.mark.parametrize(
    ("score", "weight", "moved", "counts"),
    [(0.4, 0.1, 0, False), (0.4, 0.1, 500, True), (0.7, 0.1, 0, True), (0.4, 6, 0, True)],
)
def test_a_weak_box_that_never_moves_and_gives_no_crop_is_left_out(score, weight, moved, counts):
    scene = Scene()
    for who in range(6):
        scene.visit(who)
    *_, last = pieces = list(scene.owners)
    for piece in pieces:
        piece.boxes, piece.scores = 50, 50 * (score if piece is last else 0.8)
    last.appearance = last.appearance._replace(weight=weight)
    last.spans = [span._replace(end=span.end._replace(x=moved)) for span in last.spans]
    assert sum(group.id > 0 for group in numbering.visitors(pieces, scene.joiner)) == 5 + counts


def test_the_work_grows_in_step_with_the_visits(monkeypatch):
    monkeypatch.setattr(clustering, "BLOCK", 48)
    monkeypatch.setattr(clustering, "LEAF", 100)
    compare_all = clustering.Matcher.compare_all
    sizes = []
    monkeypatch.setattr(
        clustering.Matcher, "compare_all", lambda *given: sizes.append(len(given[1])) or compare_all(*given)
    )
    work = []
    for people in (150, 600):
        scene = Scene(noise=0.4)
        wrong, missed = scene.mistakes(scene.join(scene.random.permutation([*range(people), *range(people // 5)])))
        assert wrong <= 0.04 * people
        assert missed <= 0.25 * people / 5
        work.append(sum(size**2 for size in sizes))
        sizes.clear()
    assert work[1] < 8 * work[0]  # it would be 16 times as much if all were compared with all


class Boxes:
    """Stands for the footage. An anchor is a piece."""

    def file_of(self, piece):
        return piece.reel, None

    def find(self, piece):
        return Spot(piece.reel, piece.stretches[0], piece.spans[0].first_frame)


@pytest.mark.parametrize("seed", range(12))
def test_true_answers_to_the_doubtful_joins_lose_no_visit(seed):
    scene = Scene(seed, noise=1.3)
    groups = scene.join(scene.random.integers(8, size=40))
    for id, group in enumerate(groups, 1):
        group.id = id

    def visits_under_their_own_id(groups):
        counts = [Counter(scene.owners[piece] for piece in group.pieces) for group in groups]
        table = np.array([[own[who] for who in range(8)] for own in counts])
        return table[linear_sum_assignment(-table)].sum()

    before = visits_under_their_own_id(groups)
    joins = [join for group in groups for join in group.joins] + scene.joiner.missed(groups)
    constraints = Constraints(groups, scene.joiner, Boxes())
    for join in sorted(joins, key=lambda join: abs(join.odds))[:10]:
        kind = "same" if scene.owners[join.a] == scene.owners[join.b] else "different"
        constraints.apply(Statement.model_construct(kind=kind, a=join.a, b=join.b), "an answer")
    assert visits_under_their_own_id(constraints.groups) >= before
