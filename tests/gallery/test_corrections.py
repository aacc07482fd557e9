"""What the gallery holds after a class, an id or a file changed."""

import time
from pathlib import Path

import cv2
import pytest
from commands import reidplus
from galleries import eventually, listed, sql
from models import write_onnx
from scenes import CAT, DOG, RATE, clothes, config, draw, empty, play, scripted_model, step, together, tracker, walk

from ultralytics_reid_plus import Gallery, ReIDPlus, Tracker
from ultralytics_reid_plus.gallery.store import sightings
from ultralytics_reid_plus.gallery.store.records import unpack

SETTINGS = {"model": "colour", "frame_rate": RATE}


def test_a_track_may_change_to_a_class_with_another_model(address):
    ours = tracker(model={"dog": "colour", "cat": str(write_onnx("cats.onnx")), "default": "colour"}, gallery=address)
    assert play(walk(0, 100, 150, 2, cls=DOG) + walk(0, 150, 300, 6, cls=CAT), ours) == {0: [1]}
    ours.close()
    assert [row.cls for row in listed(address).values()] == ["cat"]


def test_a_name_enrolled_with_another_file_of_the_same_weights_arrives(osnet):
    import torch

    halved = {key: value.half().float() for key, value in torch.load(osnet).items()}
    torch.save(halved, "copy.pt")
    with Tracker(SETTINGS | {"model": str(osnet), "gallery": "home.db"}) as ours:
        step(ours, [])
        with Gallery("home.db", model="copy.pt") as gallery:
            gallery.enroll("Ann", [clothes(0)], cls="person")
        eventually(lambda: step(ours, walk(0, 100, 100, 1)[0]).names == ["Ann"])


def test_a_corrected_swap_leaves_no_vector_of_the_other_object(address):
    ours = tracker(gallery=address)
    before, after = (together(walk(a, 200, 200, 5), walk(b, 260, 260, 5)) for a, b in ((0, 1), (1, 0)))
    ids = play(before + empty(0.5) + after, ours)
    ours.close()
    appearances = ReIDPlus("colour").predict_batch([clothes(0), clothes(1)])
    for id, blob, weights in sql(address, "SELECT id, learned, weights FROM reidplus_views"):
        assert (unpack(blob, len(weights) // 4) @ appearances[id - 1]).min() > 0.95
    assert (ids[0][-1], ids[1][-1]) == (1, 2)


def test_a_merge_of_two_absent_identities_is_reported(address):
    with Tracker(SETTINGS | {"gallery": address}) as ours:
        for figures in together(walk(0, 100, 100, 2), walk(1, 300, 300, 2)) + empty(5):
            step(ours, figures)
        eventually(lambda: len(listed(address)) == 2)
        reidplus("gallery", "merge", address, 2, 1)
        eventually(lambda: step(ours, []).merged == {2: 1})


def test_a_merge_that_is_undone_and_made_again_is_reported_again(address):
    with Tracker(SETTINGS | {"gallery": address}) as ours, Gallery(address) as gallery:
        for figures in together(walk(0, 100, 100, 2), walk(1, 300, 300, 2)) + empty(5):
            step(ours, figures)
        eventually(lambda: len(listed(address)) == 2)
        before = sql(address, "SELECT number, id FROM reidplus_sightings ORDER BY id")
        for _ in range(2):
            gallery.merge(2, 1)
            eventually(lambda: step(ours, []).merged == {2: 1})
            assert ours.resolve(2) == 1
            gallery.undo()
            eventually(lambda: ours.resolve(2) == 2)
            assert sql(address, "SELECT number, id FROM reidplus_sightings ORDER BY id") == before
        gallery.merge(1, 2)
    with Tracker(SETTINGS | {"gallery": address}) as restarted:
        assert (restarted.resolve(1), restarted.resolve(2)) == (2, 2)


@pytest.mark.parametrize("word", ["Memory", "MEMORY"])
def test_memory_in_any_case_makes_no_file(word):
    Gallery(word, model="colour").close()
    tracker(gallery=word).close()
    assert not list(Path().iterdir())


def test_a_folder_of_images_is_stored_when_track_returns(monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.gallery.live.sync.PERIOD", 3.0)
    Path("lapse").mkdir()
    for number, figures in enumerate(script := walk(0, 100, 120, 1)):
        cv2.imwrite(f"lapse/{number}.png", draw(figures))
    model = scripted_model(script)
    model.track("lapse", tracker=config(gallery="home.db", frame_rate=RATE), persist=True)
    assert list(listed("home.db")) == [1]


def test_retention_leaves_no_bytes_of_a_named_identitys_sighting():
    with Gallery("home.db", model="colour") as gallery:
        gallery.enroll("Ann", [clothes(0)], cls="person")
    old = time.time() - 5 * 86400
    sql(
        "home.db",
        "INSERT INTO reidplus_sightings (id, camera, first_seen, last_seen, number) VALUES (1, 'bedroom', ?, ?, 1)",
        old,
        old,
    )
    with Tracker(SETTINGS | {"gallery": "home.db", "retention_days": 1}) as ours:
        step(ours, [])
        eventually(lambda: not sql("home.db", "SELECT * FROM reidplus_sightings"))
        eventually(lambda: not any(b"bedroom" in file.read_bytes() for file in Path().glob("home.db*")))


def test_a_sighting_that_can_never_be_stored_is_left_out_and_said(address, said, monkeypatch):
    write = sightings.write
    monkeypatch.setattr(sightings, "write", lambda database, id, *rest: write(database, id, *rest) if id > 1 else 1 / 0)
    ours = tracker(gallery=address)
    play(together(walk(0, 100, 100, 2), walk(1, 300, 300, 2)), ours)
    ours.close()
    assert list(listed(address)) == [2]
    assert ["left out" in message for message in said] == [True]
