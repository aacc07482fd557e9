"""What the review page reads and does, in a folder, a folder with its gallery, and a gallery."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from runs import DOOR, YARD, table, track

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.corrections.commands import Command, parse
from ultralytics_reid_plus.formats.video import Video
from ultralytics_reid_plus.recordings import plan
from ultralytics_reid_plus.recordings.correct import Corrector
from ultralytics_reid_plus.recordings.joining.anchors import Footage
from ultralytics_reid_plus.recordings.joining.questions import side_of
from ultralytics_reid_plus.recordings.tracking import passes
from ultralytics_reid_plus.web import folder
from ultralytics_reid_plus.web.collection import TABLES, PhotoObject
from ultralytics_reid_plus.web.folder import FolderCollection
from ultralytics_reid_plus.web.gallery import GalleryCollection

WORK = Path("out/.first_pass")


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["folder", "both", "gallery"])
def collection(request):
    track(door=DOOR, yard=YARD, tracker={} if request.param == "folder" else {"gallery": "g.db"})
    with closing(GalleryCollection("g.db") if request.param == "gallery" else FolderCollection("out")) as opened:
        yield opened


def pieces():
    return [piece for path in WORK.glob("*.done") for piece in passes.load(WORK, path.stem).pieces]


def test_it_shows_what_the_run_wrote(collection):
    rows = table()
    assert {key: one.id for key, one in collection.visits().items()} == {f"v{r['visit']}": int(r["id"]) for r in rows}
    assert len(collection.rows("identities")) == len(collection.individuals()) == 3
    assert all(collection.csv(name).startswith(b"\xef\xbb\xbf") for name in TABLES)
    for row in rows:
        (part,) = collection.footage(f"v{row['visit']}")
        assert (part.first_frame, part.last_frame) == (int(row["first_frame"]), int(row["last_frame"]))
        assert part.video == Path(row["file"])
    keys = [one.pictures[0] for one in collection.individuals().values()]
    keys += [camera.picture for camera in collection.cameras()]
    assert all(collection.picture(key).startswith(b"\xff\xd8") for key in keys)
    assert not any(map(collection.picture, ["", "../run.json", "piece-x-1", "v999-0", "t999", "v1-99"]))
    Path(rows[0]["file"]).write_bytes(b"other footage")
    assert collection.footage(f"v{rows[0]['visit']}") == []


def test_corrections_from_several_threads_are_logged_and_undone(collection):
    before = collection.version()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(collection.correct, [parse("name", ["1", "Tofu"]), parse("name", ["2", "ann"])]))
    assert collection.version() != before
    assert collection.names() == ["ann", "Tofu"]
    (number,) = [entry.number for entry in collection.log() if "Tofu" in entry.text]
    collection.correct(Command("undo", number=number))
    assert collection.names() == ["ann"]


def test_changes_by_the_command_line_show(collection):
    assert collection.names() == []
    if Path("g.db").exists():
        with Gallery("g.db") as gallery:
            gallery.name(1, "Ann")
    else:
        Corrector(Path("out")).correct(parse("name", ["1", "Ann"]))
    if isinstance(collection, FolderCollection):
        collection.prepared.wait()
    assert collection.names() == ["Ann"]
    assert b"Ann" in collection.csv("identities")


def test_forgetting_erases_one_and_leaves_the_others(collection):
    collection.correct(parse("name", ["1", "Ann"]))
    keys = collection.individuals()[1].pictures
    pictures = set(map(collection.picture, keys))
    others = {id: (one.seconds, one.pictures) for id, one in collection.individuals().items() if id != 1}
    collection.forget(1)
    assert {id: (one.seconds, one.pictures) for id, one in collection.individuals().items()} == others
    assert not any(map(collection.picture, keys))
    if isinstance(collection, FolderCollection):
        assert pictures.isdisjoint(piece.picture for piece in pieces())
        assert not any(b"Ann" in path.read_bytes() for path in Path("out").glob("*.[cj]s*"))
        track(door=DOOR, yard=YARD, overwrite=True, tracker={"gallery": "g.db"} if Path("g.db").exists() else {})
        assert {int(row["id"]) for row in table()} == others.keys()


def test_undoing_a_split_erases_nobody_with_the_forgotten_half():
    track(door=DOOR)
    with closing(FolderCollection("out")) as collection:
        first, last = collection.individuals()[1].visits
        collection.correct(parse("split", [last.key]))
        collection.forget(max(collection.individuals()))
        collection.correct(Command("undo"))
        assert collection.individuals()[1].visits == [first]
        assert collection.picture(first.pictures[0])


def test_a_photo_finds_its_individual(collection):
    for visit in collection.visits().values():
        (part,) = collection.footage(visit.key)
        middle = len(part.frames) // 2
        image = list(Video(part.video))[part.frames[middle] - 1]
        assert collection.search(image, PhotoObject("person", tuple(part.boxes[middle]), 1.0))[0].id == visit.id


def test_a_question_is_about_the_moment_of_its_picture():
    track(door=DOOR)
    footage = Footage(plan.load(Path("out"), None)[0].reels, WORK)
    for piece in pieces():
        assert side_of(piece, 1, footage).anchor.second == pytest.approx(piece.picture_second, abs=1e-3)
        later = footage.cut(piece, side_of(piece, 1, footage).frame + 1)[1:]
        assert not any(side_of(part, 1, footage).picture for part in later)


def test_a_large_folders_files_follow_a_correction(monkeypatch):
    monkeypatch.setattr(folder, "FEW_BOXES", 0)
    monkeypatch.setattr(folder, "PAUSE_SECONDS", 1000)
    track(door=DOOR)
    with closing(FolderCollection("out")) as collection:
        collection.correct(parse("name", ["1", "Ann"]))
        assert collection.names() == ["Ann"]
        assert table()[0]["name"] == ""
        assert "follow in a moment" in collection.about().warnings[-1]
    assert table()[0]["name"] == "Ann"


def test_places_are_saved_and_counted_and_a_users_file_is_kept():
    track(door=DOOR)
    Path("out/places.yaml").write_text("mine")
    with closing(FolderCollection("out")) as collection:
        ((camera, (width, height), _),) = collection.cameras()
        x = float(np.mean(collection.paths(1)[camera][0][:, 0]))
        with pytest.raises(ValueError, match="misses the picture"):
            collection.save_places({camera: {"gate": {"line": [[2 * width, 0], [2 * width, height]]}}})
        for name in ("gate", "=gate"):
            path = collection.save_places({camera: {name: {"line": [[x, 0], [x, height]], "right": "in"}}})
        assert (path.name, Path("out/places.yaml").read_text()) == ("places1.yaml", "mine")
        (count,) = collection.place_counts()
        assert count.crossings["in"] == sum(row["direction"] == "in" for row in table(name="places")) > 0


def test_reading_and_correcting_load_no_torch():
    track(door=DOOR, tracker={"gallery": "g.db"})
    program = """
import sys
from ultralytics_reid_plus.corrections.commands import parse
from ultralytics_reid_plus.web.folder import FolderCollection
from ultralytics_reid_plus.web.gallery import GalleryCollection
for id, one in enumerate([FolderCollection("out"), GalleryCollection("g.db")], 1):
    one.questions(), one.footage("v1"), one.picture(one.cameras()[0].picture), one.rows("hours")
    one.correct(parse("name", [str(id), f"Ann {id}"]))
    one.close()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_question_that_is_answered_with_different_is_asked_again_only_after_undo(collection, monkeypatch):
    def asked():
        return [{one.a.id, one.b.id} for one in collection.questions() if not one.joined]

    monkeypatch.setattr("ultralytics_reid_plus.recordings.joining.questions.SUREST", 0)
    monkeypatch.setattr("ultralytics_reid_plus.web.gallery.SUREST", 0)
    collection.correct(parse("name", ["1", "Ann"]))  # each change has the questions made again
    collection.correct(parse("undo"))
    before = asked()
    collection.correct(next(one for one in collection.questions() if not one.joined).different)
    assert before[0] not in asked() and len(collection.log()) == 1
    collection.correct(parse("undo"))
    assert before[0] in asked()
