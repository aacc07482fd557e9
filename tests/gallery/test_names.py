import io
import math
from pathlib import Path

import numpy as np
import pytest
from commands import reidplus
from galleries import enroll, eventually, listed, sql
from PIL import Image
from scenes import CAT, DOG, RATE, Figure, clothes, config, draw, in_order, scripted_model, together, walk, write_video
from ultralytics.utils import ASSETS
from ultralytics.utils.plotting import Annotator

from ultralytics_reid_plus import Gallery


def pil(who):
    return Image.fromarray(clothes(who)[..., ::-1])


def test_identify_names_the_enrolled_and_no_stranger(address):
    with Gallery(address, model="colour") as gallery:
        ((name, similarity),) = gallery.identify([clothes(0)], cls="cat")
        assert name is None and math.isnan(similarity)
        assert gallery.enroll("Miso", [clothes(0), pil(0).resize((50, 90))], cls="cat").added == 2
        gallery.enroll("Tofu'); --", clothes(1), cls="cat")
    with Gallery(address, model="colour") as gallery:
        answers = gallery.identify([clothes(1), np.zeros((0, 0, 3)), clothes(2), pil(0)], cls="cat")
        assert [name for name, _ in answers] == ["Tofu'); --", None, None, "Miso"]
        assert answers[0][1] > 0.99 > 0.6 > answers[2][1]
        assert gallery.identify([clothes(0)])[0][0] is None  # a person is not compared with cats
        assert gallery.identify([]) == []
        with pytest.raises(ValueError, match="'Miso' is of class 'cat'"):
            gallery.enroll("Miso", clothes(3))
        with pytest.raises(ValueError, match="one line of 1 to 200"):
            gallery.enroll(" ", clothes(3))


def test_photos_as_phones_save_them(said):
    folder = Path("みそ/trip")
    folder.mkdir(parents=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    pil(0).rotate(90, expand=True).save(folder / "turned.JPG", exif=exif, quality=95)
    pil(0).convert("RGBA").save(folder / "透明.PNG")
    pil(0).convert("RGBA").save(folder / "透明 copy.png")
    pil(0).resize((2, 2)).save(folder / "tiny.png")
    for junk in ("notes.txt", "broken.jpeg", ".DS_Store"):
        (folder / junk).write_text("junk")
    with Gallery("home.db", model="colour") as gallery:
        done = gallery.enroll("みそ", "みそ")
        ((name, similarity),) = gallery.identify([clothes(0)])
        with pytest.raises(ValueError, match="No photo of 'Ada' could be used"):
            gallery.enroll("Ada", "nowhere")
    assert (done.added, name) == (2, "みそ")
    assert similarity > 0.98
    reasons = {Path(file).name: reason for file, reason in done.skipped.items()}
    assert sorted(reasons) == ["broken.jpeg", "notes.txt", "tiny.png", "透明.PNG"]
    assert "under 8 pixels" in reasons["tiny.png"]
    assert "enrolled already" in reasons["透明.PNG"]
    assert sum("skipped" in message for message in said) == 5


def test_whole_photos_with_a_detector(data, osnet):
    bus = Image.open(ASSETS / "bus.jpg")
    alone, other = bus.crop((0, 300, 235, 1000)), bus.crop((215, 300, 500, 1000))
    with Gallery("home.db", osnet, detector=data("models/yolo11n.pt")) as gallery:
        done = gallery.enroll("Beige", [alone, bus, bus.crop((300, 0, 800, 200))])
        assert [name for name, _ in gallery.identify([alone.resize((150, 450)), other])] == ["Beige", None]
    assert "none is clearly the largest" in done.skipped["image 1"]
    assert "found no person" in done.skipped["image 2"]
    ((thumbnail,),) = sql("home.db", "SELECT thumbnail FROM reidplus_views")
    assert max(Image.open(io.BytesIO(thumbnail)).size) == 128


def test_tracks_get_steady_names_and_enrolled_views_stay_as_they_are(address):
    enroll(address, "cat", Miso=0, Tofu=1)
    before = sql(address, "SELECT enrolled FROM reidplus_views WHERE id < 3 ORDER BY id")
    script = together(walk(0, 60, 120, 6, cls=CAT), walk(1, 200, 260, 6, cls=DOG), walk(2, 340, 400, 6, cls=CAT))
    script[30][0] = Figure(5, script[30][0].x, cls=CAT)  # something passes in front for a frame
    results = scripted_model(script).track(write_video(script), tracker=config(gallery=address))
    steady = [result.reid.names for result in results[5:] if len(result.boxes) == 3]
    assert in_order(steady) == [["Miso", "Tofu", None]]
    assert (results[-1].reid.similarity[:2] > 0.9).all()
    assert np.isnan(results[-1].reid.similarity[2])
    assert results[-1][1].reid.names == ["Tofu"]
    assert sql(address, "SELECT enrolled FROM reidplus_views WHERE id < 3 ORDER BY id") == before
    assert [(one.name, one.sightings) for one in listed(address).values()] == [("Miso", 1), ("Tofu", 1), (None, 1)]
    assert results[-1].boxes.id.tolist() == [1, 2, 3]
    assert (results[0].reid.status, results[-1].reid.status) == (
        ["named", "named", "undecided"],
        ["named", "named", "unknown"],
    )


def test_a_name_is_on_one_box_of_a_frame():
    enroll("home.db", Ada=0)
    script = together(walk(0, 60, 120, 3), walk(0, 200, 260, 3), walk(1, 340, 400, 3))  # or nothing would differ here
    results = scripted_model(script).track(write_video(script), tracker=config(gallery="home.db"))
    assert in_order([result.reid.names for result in results[5:]]) in ([["Ada", None, None]], [[None, "Ada", None]])


def test_the_name_is_drawn_on_the_box_and_in_the_saved_video(monkeypatch):
    enroll("home.db", Zoë=0)
    labels, label = [], Annotator.box_label
    monkeypatch.setattr("ultralytics.utils.plotting.check_font", lambda font: font)  # which would download one
    monkeypatch.setattr(
        Annotator, "box_label", lambda *args, **kw: labels.append((args[2], kw["color"])) or label(*args, **kw)
    )
    script = together(walk(0, 60, 120, 1), walk(1, 300, 360, 1))
    model = scripted_model(script)
    *_, last = model.track(
        write_video(script), tracker=config(gallery="home.db"), save=True, project=Path("out").absolute()
    )
    (stranger, colour), (friend, same_colour) = labels[-2:]
    assert (friend, stranger, same_colour) == ("id:1 Zoë 0.90", "id:2 person 0.90", colour)
    assert last.plot().shape == last.orig_img.shape
    assert last.boxes.cls.tolist() == [0, 0]


def test_a_running_tracker_picks_up_changes(address):
    figures = [Figure(0, 100), Figure(1, 300)]
    model, file = scripted_model(iter(lambda: figures, None)), config(gallery=address, frame_rate=RATE)
    merged = {}

    def shown():
        (result,) = model.track(draw(figures), tracker=file, persist=True)
        merged.update(result.reid.merged)
        return list(zip(result.boxes.id.int().tolist(), result.reid.names, strict=True)) if len(result.boxes) else []

    eventually(lambda: shown() and len(listed(address)) == 2)
    reidplus("gallery", "name", address, 1, "Ada")
    eventually(lambda: shown() == [(1, "Ada"), (2, None)])
    enroll(address, Bo=1)
    (bo,) = (one.id for one in listed(address).values() if one.enrolled and one.name == "Bo")
    eventually(lambda: shown() == [(1, "Ada"), (bo, "Bo")])
    assert merged == {2: bo}
    reidplus("gallery", "forget", address, "Ada")
    eventually(lambda: shown() == [(3, None), (bo, "Bo")])
    model.predictor.trackers[0].close()
    assert 1 not in listed(address)
