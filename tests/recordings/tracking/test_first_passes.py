"""When a first pass is used again, and what leaves it when a gallery forgets someone."""

import base64
from pathlib import Path

import pytest
from commands import call, reidplus
from galleries import listed
from models import write_onnx
from runs import DOOR, arguments, table, track
from scenes import config, empty, together, walk

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.appearance.encoder import RegionEncoder
from ultralytics_reid_plus.appearance.models import loading, sources
from ultralytics_reid_plus.recordings.joining import joiner
from ultralytics_reid_plus.recordings.tracking import passes

WORK = Path("out/.first_pass")
COLOUR = "Made with the colour descriptor"
# Ids 1 and 2 are there together. Id 3 comes later, and id 1 again after that.
DAY = together(walk(0, 60, 200, 3), walk(1, 420, 300, 3)) + empty(12) + walk(2, 60, 300, 3) + empty(12)
DAY += walk(0, 400, 200, 4)


@pytest.fixture
def bands():
    return Path(write_onnx("bands.onnx", metadata={"sample_cosine": "0"})).absolute()


@pytest.fixture
def go_online(bands, monkeypatch):
    """The tests are offline. After this call, `auto` finds weights."""

    def connect():
        monkeypatch.setattr(sources, "_from_intel", lambda name: bands)
        monkeypatch.setattr(loading, "_missing", {})

    yield connect
    loading._load.cache_clear()


def report():
    return Path("out/report.html").read_text()


def kept():
    return [passes.load(WORK, path.stem) for path in WORK.glob("*.done")]


def test_a_stand_in_is_said_and_its_pass_lasts_until_the_real_encoder_is_there(go_online):
    words = [*arguments(door=DOOR), "--tracker", config("auto.yaml", model="auto"), "--overwrite"]
    for rerun in (False, True):
        code, out, err = call(*words)
        assert not code
        assert ("tracked before" in err) == rerun
        assert COLOUR in out.splitlines()[-1]
        assert COLOUR in report()
    assert COLOUR in reidplus("correct", "out", "name", 1, "Ann").splitlines()[-1]
    assert COLOUR in report()
    go_online()
    for rerun in (False, True):
        _, out, err = call(*words)
        assert ("tracked before" in err) == rerun
        assert "Made with" not in out + report()
    assert len(kept()) == 1


def test_the_model_for_people_is_said_to_stand_in_for_animals(go_online, said):
    go_online()
    for _ in range(2):
        (phrase,) = track(door=DOOR, tracker={"model": "auto"}, classes="cat", overwrite=True).stand_ins
        assert "people" in phrase
        assert phrase in report()
    assert sum("tracked before" in message for message in said) == 1


def test_a_pass_in_which_the_model_failed_says_so_and_is_made_again(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RegionEncoder, "embed_regions", None)
        assert "motion alone" in track(door=DOOR).caveat
    summary = track(door=DOOR, overwrite=True)
    assert (summary.count, summary.caveat) == (2, "")


def test_a_reencoded_gallery_gets_a_pass_by_its_new_encoder(bands):
    first = track(door=DAY, tracker={"gallery": "old.db"})
    track(door=DAY, tracker={"gallery": "old.db", "model": "auto"}, overwrite=True)
    reidplus("gallery", "reencode", "old.db", "new.db", "--model", bands)
    again = track(door=DAY, tracker={"gallery": "new.db", "model": "auto"}, overwrite=True)
    assert [visit.id for visit in again.visits] == [visit.id for visit in first.visits]
    (done,) = kept()
    assert done.encoders()["person"].label == "bands.onnx"


def run(**options):
    return [visit.id for visit in track(door=DAY, tracker={"gallery": "home.db"}, overwrite=True, **options).visits]


def data_from(first, last):
    """The pictures and vectors, as files have them, of the pieces that begin between two seconds."""
    pieces = [piece for done in kept() for piece in done.pieces if first <= piece.spans[0].first <= last]
    found = [
        data
        for piece in pieces
        for data in (piece.picture, piece.appearance and piece.appearance.mean.tobytes())
        if data
    ]
    return {base64.b64encode(data) for data in found}


def on_disk(data):
    files = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    return {one for one in data if any(one in file for file in files)}


def forget(id):
    with Gallery("home.db") as gallery:
        gallery.forget(id)


@pytest.mark.parametrize("then", ["track", "correct"])
def test_a_forgotten_persons_pictures_and_vectors_leave_the_folder(then):
    track(door=DAY, stride=2)
    stale = data_from(14, 19)
    assert run() == [1, 2, 3, 1]
    own = stale | data_from(14, 19)
    others = data_from(0, 4)
    assert len(on_disk(own)) >= 2
    forget(3)
    run() if then == "track" else reidplus("correct", "out", "name", 2, "Bo")
    assert not on_disk(own)
    assert on_disk(others) == others
    assert [int(row["id"]) for row in table()] == [1, 2, 1]
    assert run() == run(stride=3) == [1, 2, 1]
    assert not data_from(14, 19)


@pytest.mark.parametrize(("id", "shown"), [(2, False), (3, True)])
def test_the_report_has_no_first_frame_that_shows_a_forgotten_person(id, shown):
    run()
    forget(id)
    for _ in range(2):
        run()
        assert ("<image " in report()) == shown


def test_the_others_joins_do_not_depend_on_what_was_erased(monkeypatch):
    """Without someone's vectors all odds differ a little. The patch makes them differ so much that none is joined."""
    run()
    forget(3)
    run()
    monkeypatch.setattr(joiner.Joiner, "join", lambda self, pieces: [self.single(piece) for piece in pieces])
    assert run() == [1, 2, 1]


def test_a_correction_does_not_bring_a_forgotten_person_back():
    run()
    reidplus("correct", "out", "merge", 3, 2)
    forget(2)
    assert run() == run() == [1, 1]
    assert set(listed("home.db")) == {1}
    assert not data_from(14, 19)


@pytest.mark.parametrize("by", ["reject", "split"])
def test_forgetting_a_visit_that_was_taken_from_someone_leaves_them(by):
    run()
    if by == "reject":
        with Gallery("home.db") as gallery:
            gallery.name(1, "Ann")
            gallery.reject("v4")
    else:
        reidplus("correct", "out", "split", 1, "--frame", 300)
    assert run() == [1, 2, 3, 4]
    forget(4)
    assert run() == run() == [1, 2, 3]
    assert not data_from(29, 35)
    assert len(data_from(0, 4)) == 4
