"""Run it, look at who came, name them, and correct it."""

import itertools
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from commands import refusal, reidplus
from galleries import enroll, eventually, listed, sql
from models import write_onnx
from processes import HELPERS
from scenes import CAT, RATE, Figure, clothes, draw, empty, step, together, walk
from ultralytics.engine.results import Boxes

from ultralytics_reid_plus import Gallery, Tracker
from ultralytics_reid_plus.appearance import colour, pool
from ultralytics_reid_plus.appearance.models import loading
from ultralytics_reid_plus.gallery import photos
from ultralytics_reid_plus.gallery.store import schema
from ultralytics_reid_plus.gallery.store.postgres import PostgresDatabase
from ultralytics_reid_plus.gallery.store.sqlite import SqliteDatabase

SETTINGS = {"model": "colour", "frame_rate": RATE}
MISO, TOFU, OTHER = 0, 1, 2


def impostor(figures):
    """Miso's coat, with a patch of another colour."""
    image = draw(figures)
    for figure in figures:
        left, top = map(round, figure.row[:2])
        image[top + 97 : top + 100, left : left + 40] = 235
    return image


def visit(address, *who, paint=draw, **settings):
    """The last result of a new tracker, after these cats have crossed its view."""
    with Tracker(SETTINGS | {"gallery": address} | settings) as ours:
        for figures in together(*(walk(one, 60 + 150 * n, 120 + 150 * n, 4, cls=CAT) for n, one in enumerate(who))):
            rows = np.array([figure.row for figure in figures])
            result = ours.step(rows[:, :4], rows[:, 4], rows[:, 5], image=paint(figures))
    return result


def rows(address):
    return [(one.name, one.sightings) for one in listed(address).values()]


def test_a_visit_is_named_and_another_is_added_to_the_name(address):
    first, second = visit(address, MISO, TOFU).ids
    with Gallery(address) as gallery:
        assert gallery.name(first, "Miso") == first
        assert visit(address, MISO, TOFU).status == ["named", "unknown"]
        assert gallery.name(second, "Miso") == first
        assert (visit(address, TOFU).names, rows(address)) == (["Miso"], [("Miso", 5)])
        assert gallery.undo().name == "Miso"
        assert (visit(address, TOFU).names, rows(address)) == ([None], [("Miso", 3), (None, 3)])
        gallery.undo()
        assert visit(address, MISO).names == [None]
        with pytest.raises(ValueError, match="no correction"):
            gallery.undo()


def test_that_was_not_miso_holds_and_can_be_taken_back(address):
    enroll(address, "cat", Miso=MISO)
    assert visit(address, MISO, paint=impostor).names == ["Miso"]
    assert "Give one visit" in refusal("gallery", "reject", address, "Miso")
    assert reidplus("gallery", "reject", address, "v1") == "v1: id 2, and not Miso\n"
    again = visit(address, MISO, paint=impostor)
    assert (again.ids.tolist(), again.status) == ([2], ["unknown"])
    assert visit(address, MISO).names == ["Miso"]
    assert reidplus("gallery", "corrections", address).startswith("1. v1")
    reidplus("gallery", "undo", address, 1)
    assert visit(address, MISO, paint=impostor).names == ["Miso"]


def test_that_was_tofu_holds_by_the_id_that_the_visit_first_had(address):
    assert visit(address, MISO, paint=impostor).ids.tolist() == [1]
    enroll(address, "cat", Miso=MISO, Tofu=TOFU)
    assert visit(address, MISO, paint=impostor).names == ["Miso"]
    reidplus("gallery", "name", address, 1, "Tofu")
    assert rows(address) == [("Miso", 1), ("Tofu", 1)]
    assert [visit(address, MISO, paint=paint).names for paint in (impostor, draw)] == [["Tofu"], ["Miso"]]
    reidplus("gallery", "name", address, "v1", "Miso")  # the later correction counts
    assert visit(address, MISO, paint=impostor).names == ["Miso"]


@pytest.mark.parametrize("always", [True, ["cat"]])
def test_always_name_gives_each_track_the_nearest_free_name(always):
    enroll("home.db", "cat", Miso=MISO, Tofu=TOFU)
    assert visit("home.db", OTHER, MISO, always_name=always).names == ["Tofu", "Miso"]
    assert visit("home.db", TOFU, OTHER, MISO, always_name=always).status == ["named", "unknown", "named"]
    assert visit("home.db", 5, always_name=["dog"]).names == [None]
    with pytest.raises(ValueError, match="Did you mean 'cat'"):
        visit("home.db", always_name="cats")


def test_a_stranger_who_takes_over_a_named_track_loses_the_name_and_its_id():
    enroll("home.db", "cat", Miso=MISO)
    with Tracker(SETTINGS | {"gallery": "home.db"}) as ours:
        script = walk(MISO, 100, 100, 3, cls=CAT) + empty(0.5) + walk(OTHER, 100, 100, 3, cls=CAT)
        results = [step(ours, figures) for figures in script]
    assert (results[29].ids[0], results[-1].status) == (1, ["unknown"])
    assert results[-1].ids[0] != 1
    assert not any(1 in result.merged for result in results)


def test_a_camera_learns_and_a_restart_finds_that(address):
    def learned():
        with Tracker(SETTINGS | {"gallery": address, "camera": "feeder"}) as ours:
            step(ours, [Figure(6, 100, cls=CAT)])
            camera = ours._pipeline.last.matcher(ours._pipeline.last.tracks[0].space).camera
            return camera.cohort.ids[:-1].tolist(), camera.spreads.meetings

    visit(address, MISO, TOFU, OTHER, camera="feeder")
    cohort, meetings = learned()
    assert (cohort, meetings > 10) == ([1, 2, 3], True)
    visit(address, 3, camera="feeder")
    assert learned() == ([1, 2, 3, 5], meetings)
    with Gallery(address) as gallery:
        assert gallery.search(clothes(TOFU), camera="feeder")[0].match
        with pytest.raises(ValueError, match=r"'yard' has shown no cat.*feeder"):
            gallery.identify(clothes(0), "cat", camera="yard")
        gallery.forget(1)
    assert not sql(address, "SELECT * FROM reidplus_cameras")


def test_a_restart_finds_what_a_camera_has_learned_of_its_arrivals(address):
    def arrivals(script, camera="feeder"):
        with Tracker(SETTINGS | {"gallery": address, "camera": camera}) as ours:
            for figures in script:
                step(ours, figures)
            last = ours._pipeline.last
            return last.matcher(ours._pipeline.encoders.kind_of(CAT)[0]).camera.statistics.arrivals

    learned = arrivals([frame for who in (0, 1, 2, 0, 1) for frame in walk(who, 100, 200, 2, cls=CAT) + empty(5)])
    found = arrivals(empty(0.1))
    assert len(learned) > 1
    assert found.keys() == learned.keys()
    for route in learned:
        np.testing.assert_allclose(found[route], learned[route], atol=1e-3)
    assert not arrivals(empty(0.1), camera="yard")


@pytest.mark.parametrize(("names", "each"), [(1, 1), (2, 1), (1, 3), (5, 3)])
def test_an_enrolled_photo_gets_its_name(names, each):
    with Gallery("home.db", model="colour") as gallery:
        for who in range(names):
            gallery.enroll(f"Cat {who}", [clothes(who, 40 + n, 100 - n) for n in range(each)], cls="cat")
        found = gallery.identify([clothes(who) for who in (*range(names), 6)], "cat")
    assert [name for name, _ in found] == [*(f"Cat {who}" for who in range(names)), None]


def test_enrolling_says_which_names_are_confused():
    for name, pictures in {"Miso": [0, 0, 0], "Twin": [0, 0], "Mixed": [1, 2], "Lone": [5]}.items():
        Path("cats", name).mkdir(parents=True)
        for n, who in enumerate(pictures):
            cv2.imwrite(f"cats/{name}/{n}.png", clothes(who, 30 + 3 * n + len(pictures), 90 + n))
    lines = reidplus("gallery", "enroll", "home.db", "cats", "--class", "cat", "--model", "colour").splitlines()
    assert "Miso: 3 of 3 photos are recognised by the others. It is easily confused with Twin." in lines
    assert "Lone: one photo can't be checked; add more." in lines
    assert any(line.startswith("Mixed: 0 of 2 photos are recognised by the others; add more") for line in lines)


def test_two_overlapping_boxes_on_one_cat_are_one_subject():
    class Detector:
        def __init__(self):
            self.names = {0: "cat"}

        def detect(self, *_, **__):
            return Boxes(np.array(found), (240, 480))

    found = [[10, 10, 210, 210, 0.8, 0], [40, 20, 220, 200, 0.6, 0]]
    assert photos.crop_of(draw([]), "cat", Detector()).shape == (200, 200, 3)
    found[1][:4] = [250, 20, 430, 200]
    with pytest.raises(ValueError, match="none is clearly the largest"):
        photos.crop_of(draw([]), "cat", Detector())


def test_auto_goes_on_with_the_encoder_that_the_gallery_recorded(address):
    with Gallery(address, write_onnx("pets.onnx")) as gallery:
        gallery.enroll("Miso", clothes(MISO), "cat")
    result = visit(address, MISO, model="auto")
    assert (result.names, len(result.embeddings[0])) == (["Miso"], 12)


def test_the_users_own_classes_get_the_model_of_their_kind(monkeypatch):
    asked = []
    monkeypatch.setattr(loading, "require", lambda model, *_: asked.append(model.model) or colour.load())
    ours = Tracker({"class_kinds": {"Piglet": "animal", "worker": "person"}}, ["worker", "piglet", "crate"])
    step(ours, [])
    assert asked == []
    step(ours, [Figure(0, 100, cls=1)])
    assert asked == ["dinov2"]
    step(ours, [Figure(1, 300, cls=0)])
    assert asked == ["dinov2", "auto"]
    with pytest.raises(ValueError, match=r"'class_kinds' has 'pig'.*'piglet'"):
        Tracker({"class_kinds": {"pig": "animal"}}, ["piglet"])


def test_a_live_stream_goes_on_by_motion_while_its_model_loads(monkeypatch):
    arrived = threading.Event()
    monkeypatch.setattr(pool.loading, "require", lambda *_: arrived.wait(30) and colour.load())
    ours, cat = Tracker({"frame_rate": "live"}), [Figure(0, 100, cls=CAT)]
    for _ in range(3):
        result = step(ours, cat)
        assert (result.ids.tolist(), result.embeddings) == ([1], [None])
    arrived.set()
    eventually(lambda: step(ours, cat).embeddings[0] is not None)
    assert step(ours, cat).ids.tolist() == [1]


def test_format_1_migrates_whole_in_both_databases(address, monkeypatch):
    tables = ("counters", "classes", "identities", "views", "sightings", "gone")
    with closing(sqlite3.connect(":memory:")) as old:
        old.executescript((HELPERS / "format_1.sql").read_text())
        stored = {table: old.execute(f"SELECT * FROM reidplus_{table}").fetchall() for table in tables}
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        database = PostgresDatabase(address) if "://" in address else SqliteDatabase(Path(address))
        database.prepare(create=True)
    with closing(database), database.transaction(write=True):
        database.run("DELETE FROM reidplus_counters")
        for table, row in ((table, list(row)) for table, own in stored.items() for row in own):
            marks = ["?"] * len(row)
            if table == "identities" and row[-1]:
                row[-1], marks[-1] = database.encode_mean(np.frombuffer(row[-1], "<f2")), database.mean_in
            database.run(f"INSERT INTO reidplus_{table} VALUES ({', '.join(marks)})", *row)
    with Gallery(address) as gallery:
        assert [(one.id, one.name, one.recognised) for one in gallery.identities()] == [
            (1, "Ada", False),
            (2, "Ada", True),
        ]
        assert [tuple(one[:4]) for one in gallery.sightings()] == stored["sightings"]
        assert gallery.identify(clothes(0))[0][0] == "Ada"
        for new, old in zip(sql(address, "SELECT * FROM reidplus_views ORDER BY id"), stored["views"], strict=True):
            assert (new[0], new[3:]) == (old[0], old[3:])
            if len(weights := np.frombuffer(old[2], "<f4")):  # its several views are pooled
                mean = np.average(np.frombuffer(old[1], "<f2").reshape(len(weights), -1), 0, weights)
                assert np.allclose(np.frombuffer(new[1], "<f2"), mean, atol=1e-3)
                assert np.frombuffer(new[2], "<f4").tolist() == pytest.approx([weights.sum()])
        with pytest.raises(ValueError, match="no correction to take back"):
            gallery.undo()
        assert gallery.name(2, "Ada") == 1
    assert rows(address) == [("Ada", 1)]


def test_a_third_name_takes_few_right_names_from_the_other_two(data, osnet):
    people = [sorted(own.iterdir()) for own in sorted(data("photos/market1501").iterdir())[:24]]
    kept = []
    for first in range(0, len(people), 3):
        with Gallery(f"{first}.db", osnet) as gallery:
            asked, answers = [(str(n), photo) for n in (0, 1) for photo in people[first + n][3:]], []
            for n in range(3):
                gallery.enroll(str(n), people[first + n][:3])
                answers.append([gallery.identify(photo)[0][0] for _, photo in asked] if n else [])
        kept += [after == own for (own, _), before, after in zip(asked, *answers[1:], strict=True) if before == own]
    assert len(kept) > 40
    assert np.mean(kept) > 0.8  # the same share of strangers is now spread over three


def test_undo_takes_back_a_renaming_and_leaves_other_names(address):
    visit(address, MISO, TOFU)
    with Gallery(address) as gallery:
        for who, name in [(1, "Ann"), (2, "Bob"), (1, "Anna")]:
            gallery.name(who, name)
        for names in (["Ann", "Bob"], ["Ann", None], [None, None]):
            gallery.undo()
            assert [one.name for one in gallery.identities()] == names


def test_a_name_outlasts_its_first_visit_while_another_was_given_to_it(address):
    visit(address, MISO), visit(address, TOFU)
    with Gallery(address) as gallery:
        gallery.name(1, "Ann"), gallery.name(2, "Ann")
        gallery.undo(1)
        assert visit(address, TOFU).names == ["Ann"]
        gallery.undo()
        assert not any(one.name for one in gallery.identities())


def test_a_correction_that_conflicts_is_said_and_does_not_outweigh_the_rest(address, said):
    enroll(address, "cat", Miso=MISO, Tofu=TOFU)
    for who in (MISO, TOFU, TOFU):
        visit(address, who)
    with Gallery(address) as gallery:
        gallery.name("v1", "Miso"), gallery.name("v2", "Tofu")
        assert said == []
        gallery.name("v3", "Miso")
    assert ["v3 looks more like Tofu" in message for message in said] == [True]
    assert [visit(address, who).names for who in (MISO, TOFU)] == [["Miso"], ["Tofu"]]


def test_every_stored_visit_has_a_picture_and_a_vector(address):
    """Each comes back to the same spot, so that its track goes on and is in question until it leaves."""
    with Tracker(SETTINGS | {"gallery": address, "visit_gap": 1}) as ours:
        for figures in (walk(MISO, 100, 100, 0.8, cls=CAT) + empty(1.5)) * 3 + walk(MISO, 100, 100, 0.8, cls=CAT):
            step(ours, figures)
    stored = "SELECT vector NOTNULL, number IN (SELECT number FROM reidplus_pictures) FROM reidplus_sightings"
    assert sql(address, stored) == [(True, True)] * 4


def test_what_a_gallery_learns_does_not_depend_on_its_writers_timing(monkeypatch):
    def learned(address, period):
        monkeypatch.setattr("ultralytics_reid_plus.gallery.live.sync.PERIOD", period)
        clock = itertools.count(1.8e9, 0.003 / period)
        monkeypatch.setattr("ultralytics_reid_plus.gallery.live.session.time", SimpleNamespace(time=clock.__next__))
        random = np.random.default_rng(0)
        visit(address, MISO, TOFU, paint=lambda figures: draw(figures) // 2 + random.integers(0, 60, 3, np.uint8))
        return sql(address, "SELECT learned, weights FROM reidplus_views ORDER BY id")

    assert learned("hasty.db", 0.002) == learned("slow.db", 3)
