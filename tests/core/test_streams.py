"""`Tracker.step_many`."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from processes import python
from scenes import RATE, RETURN, boxes, draw, empty, step, together, walk

from ultralytics_reid_plus import ReIDPlus, Tracker
from ultralytics_reid_plus.gallery.cache import Cache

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
import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from numba.core import event
from scenes import RETURN, play, tracker
with event.install_recorder("numba:compile") as recorder:
    play(RETURN, tracker())
print("compiled:", len(recorder.buffer))
"""
    assert "compiled: 0" in python(code)
