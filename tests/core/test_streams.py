"""`Tracker.step_many`."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from processes import HELPERS, python
from scenes import RATE, RETURN, Figure, boxes, draw, empty, step, together, walk

from ultralytics_reid_plus import ReIDPlus, Tracker
from ultralytics_reid_plus.core.motion.perceptron import Perceptron
from ultralytics_reid_plus.gallery.live.cache import Cache

SETTINGS = {"model": "colour", "frame_rate": RATE}
SCRIPTS = {"door": RETURN, "yard": together(walk(2, 60, 400, 5), walk(3, 400, 60, 5)), "shed": walk(4, 60, 90, 2)}


def frame(figures):
    table = boxes(figures).data
    return table[:, :4], table[:, 4], table[:, 5], draw(figures)


def test_each_stream_gets_what_it_would_get_alone_though_it_starts_late_or_skips_calls():
    many = Tracker(SETTINGS)
    alone = {name: Tracker(SETTINGS | {"camera": name}) for name in SCRIPTS}
    waiting = {name: list(script) for name, script in SCRIPTS.items()}
    random = np.random.default_rng(0)
    while any(waiting.values()):
        now = {name: own.pop(0) for name, own in waiting.items() if own and random.random() < 0.7}
        many = pickle.loads(pickle.dumps(many)) if random.random() < 0.03 else many
        results = many.step_many({name: frame(figures) for name, figures in now.items()})
        assert list(results) == list(now)
        for name, result in results.items():
            expected = step(alone[name], now[name])
            assert (result.ids.tolist(), result.boxes.tolist()) == (expected.ids.tolist(), expected.boxes.tolist())
            assert [(e.kind, e.id, e.camera) for e in result.events] == [(e.kind, e.id, name) for e in expected.events]
    assert [(event.kind, event.camera) for event in many.close("shed")] == [("left", "shed")]
    assert many.close("shed") == []
    assert {event.camera for event in copy.deepcopy(many).close()} == {"door", "yard"}
    assert many.step_many({"shed": frame(RETURN[0])})["shed"].ids.tolist() == [1]


def crowd(seed):
    """`step`'s arguments for 40 frames: a jostling crowd of several classes, with misses, twin boxes and a gap."""
    random = np.random.default_rng(seed)
    count = random.integers(0, 14)
    places = random.uniform(60, [420, 180], (count, 2))
    classes = random.choice([0, 2, 7, 60], count)
    times = np.cumsum(random.choice([0.04, 0.2]) * np.where(np.arange(40) == 25, 12, 1))
    for number, time in enumerate(times):
        places += random.normal(0, 6, places.shape)
        seen = np.repeat(np.arange(count), random.choice([0, 1, 2], count, p=[0.15, 0.8, 0.05]))
        figures = [Figure(who, *places[who], score=random.choice([0.2, 0.9]), cls=classes[who]) for who in seen]
        xyxy, scores, numbers, image = frame(figures)
        scale = 2 if seed % 3 == 1 and number > 20 else 1
        image = np.roll(image, 3 * number * (seed % 2), axis=1).repeat(scale, 0).repeat(scale, 1)
        yield scale * xyxy, scores, numbers, None if seed % 4 == 2 else image, time


def test_in_one_pass_over_crowds_each_stream_gets_the_very_numbers_that_it_would_get_alone():
    many = Tracker(SETTINGS)
    alone = [Tracker(SETTINGS) for _ in range(8)]
    shown = 0
    for frames in zip(*map(crowd, range(len(alone))), strict=True):
        results = many.step_many({str(seed): own for seed, own in enumerate(frames)})
        for tracker, (*found, image, time), result in zip(alone, frames, results.values(), strict=True):
            expected = tracker.step(*found, image=image, timestamp=time)
            assert (result.ids.tolist(), result.boxes.tolist()) == (expected.ids.tolist(), expected.boxes.tolist())
            assert result.merged == expected.merged
            shown += np.count_nonzero(result.ids)
    assert shown > 500


def test_a_network_runs_once_for_all_streams_and_gives_what_blas_gives(monkeypatch):
    calls, run = [], Perceptron.case_by_case

    def checked(network, inputs):
        calls.append(len(inputs))
        np.testing.assert_allclose(outputs := run(network, inputs), network(inputs), atol=1e-3)
        return outputs

    tracker = Tracker(SETTINGS)
    frames = {str(n): frame(SCRIPTS["yard"][0])[:2] for n in range(5)}
    tracker.step_many(frames)
    monkeypatch.setattr(Perceptron, "case_by_case", checked)
    tracker.step_many(frames)
    assert calls == [10, 10]  # the pairs, and the boxes


def test_the_streams_crops_share_a_forward_pass(monkeypatch):
    counts, predict = [], ReIDPlus.predict_batch
    monkeypatch.setattr(ReIDPlus, "predict_batch", lambda own, crops: counts.append(len(crops)) or predict(own, crops))
    frames = {name: frame(script[0]) for name, script in SCRIPTS.items()}
    results = Tracker(SETTINGS).step_many(frames | {"blind": frames["door"][:2]})
    assert counts == [4]
    assert [results[name].embeddings[0] is None for name in ("blind", "shed")] == [True, False]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"yard": ([[0, 0, 9]], [0.9])}, "In the stream 'yard': 'xyxy'"),
        ({"yard": ([], [], None, None, "noon")}, "In the stream 'yard': 'timestamp'"),
        ({"yard": np.zeros((2, 6))}, "must have \\(xyxy, scores"),
        ({7: ([], [])}, "is called 7"),
    ],
)
def test_a_bad_frame_is_refused_before_any_stream_moves_on(bad, message):
    tracker = Tracker(SETTINGS)
    with pytest.raises((TypeError, ValueError), match=message):
        tracker.step_many({"door": frame(walk(5, 400, 400, 1)[0])} | bad)
    assert tracker.step_many({"door": frame(RETURN[0])})["door"].ids.tolist() == [1]


def test_with_a_gallery_an_object_has_one_id_in_all_streams():
    with Tracker(SETTINGS | {"gallery": "home.db"}) as tracker:
        for figures in together(walk(0, 60, 160, 3), walk(1, 400, 300, 3)):
            door = tracker.step_many({"door": frame(figures)})["door"]
        for figures in together(walk(1, 60, 160, 3), walk(0, 400, 300, 3)):
            yard = tracker.step_many({"door": frame([]), "yard": frame(figures)})["yard"]
    assert yard.ids.tolist() == door.ids.tolist()[::-1]


def test_an_object_is_found_among_the_identities_of_many_cameras():
    with Tracker(SETTINGS | {"gallery": "home.db"}) as tracker:
        scripts = {str(who): walk(who, 60, 160, 3) for who in range(6)}
        for number in range(3 * RATE):
            before = tracker.step_many({name: frame(script[number]) for name, script in scripts.items()})
        for figures in walk(4, 400, 300, 3):
            yard = tracker.step_many({"yard": frame(figures)})["yard"]
    assert len({result.ids[0] for result in before.values()}) == 6
    assert yard.ids.tolist() == before["4"].ids.tolist()


def test_a_young_track_is_looked_up_ever_more_rarely(monkeypatch):
    times, nearest = [], Cache.nearest
    monkeypatch.setattr(Cache, "nearest", lambda *given: times.append(number / RATE) or nearest(*given))
    with Tracker(SETTINGS | {"gallery": "home.db"}) as tracker:
        for number, figures in enumerate(walk(0, 100, 100, 45)):  # noqa: B007
            step(tracker, figures)
    assert 15 < max(times) <= 30
    assert sum(time > 10 for time in times) <= 4


def test_a_streams_queries_of_the_gallery_do_not_grow_with_the_streams(monkeypatch):
    queries, nearest = [], Cache.nearest
    monkeypatch.setattr(Cache, "nearest", lambda *given: queries.append(1) or nearest(*given))

    def each(streams):
        queries.clear()
        scripts = [
            empty(n / 10) + walk(4 * n, 60, 200, 3) + empty(2) + walk(4 * n + 1, 400, 250, 3) for n in range(streams)
        ]
        with Tracker(SETTINGS | {"gallery": f"{streams}.db", "wrong_id_rate": 0}) as tracker:
            for number in range(len(scripts[-1])):
                tracker.step_many({str(n): frame(own[number]) for n, own in enumerate(scripts) if number < len(own)})
        return len(queries) / streams

    assert each(12) < 1.6 * each(1)


def test_a_profile_has_a_file_for_each_stream_even_if_they_take_turns(capsys):
    with Tracker(SETTINGS | {"dev": True}) as tracker:
        for number, figures in enumerate(RETURN[:6]):
            tracker.step_many({"door" if number % 2 else "yard": frame(figures)})
    assert sorted(len(file.read_text().splitlines()) for file in Path("results").rglob("*.csv")) == [4, 4]
    assert capsys.readouterr().out.count("Bottleneck") == 1


def test_a_later_start_compiles_nothing_and_no_frame_does():
    Tracker(SETTINGS)
    code = f"""
import sys; sys.path.insert(0, {str(HELPERS)!r})
from numba.core import event
from scenes import RETURN, play, tracker
with event.install_recorder("numba:compile") as recorder:
    play(RETURN, tracker())
print("compiled:", len(recorder.buffer))
"""
    assert "compiled: 0" in python(code)
