"""One log of corrections, through a folder of results and through a gallery."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import refusal, reidplus
from galleries import eventually, listed, sql
from runs import outputs, table, track
from scenes import RATE, empty, step, together, walk

from ultralytics_reid_plus import Gallery, Tracker
from ultralytics_reid_plus.gallery.store import schema
from ultralytics_reid_plus.recordings import manifest, statements
from ultralytics_reid_plus.recordings.output import video

# Visits 1 and 2 are there together. Visit 3 is of a third object, and visit 4 of the first again.
DAY = together(walk(0, 60, 200, 3), walk(1, 420, 300, 3)) + empty(12) + walk(2, 60, 300, 3) + empty(12)
DAY += walk(0, 400, 200, 4)
PLAIN = [(1, ""), (2, ""), (3, ""), (1, "")]


@pytest.fixture(params=[{}, {"gallery": "home.db"}], ids=["none", "gallery"])
def keys(request):
    track(door=DAY, tracker=request.param)
    return request.param


def correct(*words):
    return reidplus("correct", "out", *words)


def visits():
    return [(int(row["id"]), row["name"]) for row in table()]


def stored(address="home.db"):
    names = {id: one.name or "" for id, one in listed(address).items()}
    with Gallery(address) as gallery:
        return [(one.id, names[one.id]) for one in gallery.sightings()]


def test_undoing_a_merge_takes_the_name_from_the_stranger(keys):
    correct("name", 2, "Ann")
    correct("merge", 3, "Ann")
    assert visits()[2] == (2, "Ann")
    correct("undo")
    assert visits() == [(1, ""), (2, "Ann"), (3, ""), (1, "")]
    assert not keys or stored() == visits()


def test_undoing_an_answer_takes_the_name_from_the_stranger(keys, monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.recordings.joining.questions.SUREST", 0)
    correct("name", 2, "Ann")
    (number,) = [row["question"] for row in table(name="questions") if (row["id_a"], row["id_b"]) == ("2", "3")]
    correct("answer", f"{number}=same")
    assert visits()[2] == (2, "Ann")
    correct("undo")
    assert visits() == [(1, ""), (2, "Ann"), (3, ""), (1, "")]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("name v4 Bo", [*PLAIN[:3], (4, "Bo")]),
        ("split v4", [*PLAIN[:3], (4, "")]),
        ("merge v4 2", [*PLAIN[:3], (2, "")]),
        ("merge 3 2", [(1, ""), (2, ""), (2, ""), (1, "")]),
        ("drop v4", PLAIN[:3]),
        ("drop 1", PLAIN[1:3]),
    ],
)
def test_a_folder_and_a_gallery_take_the_same_verbs(keys, words, expected):
    correct(*words.split())
    assert visits() == expected
    track(door=DAY, tracker=keys, stride=2, overwrite=True)
    assert visits() == expected
    if not keys:
        correct("undo")
        assert visits() == PLAIN
        return
    assert stored() == expected
    assert reidplus("gallery", "corrections", "home.db").count("\n") == correct("list").count("\n") == 1
    reidplus("gallery", "undo", "home.db")
    assert (sorted(stored()), correct("list")) == (sorted(PLAIN), "No corrections.\n")
    track(door=DAY, tracker=keys, overwrite=True)
    assert visits() == PLAIN
    verb, *rest = words.replace("v4", f"v{table()[3]['visit']}").split()
    reidplus("gallery", verb, "home.db", *rest)
    assert [(min(id, 4), name) for id, name in stored()] == expected


def test_a_rejected_visit_loses_the_name(keys):
    correct("name", 1, "Ann")
    correct("reject", "v4", "Ann")
    assert visits() == [(1, "Ann"), (2, ""), (3, ""), (4, "")]


def test_a_swap_exchanges_two_ids_from_a_frame_on(keys):
    def left_ids():
        rows = np.loadtxt("out/door.txt", delimiter=",")
        return [int(min(rows[rows[:, 0] == frame], key=lambda row: row[2])[1]) for frame in (5, 28)]

    correct("swap", 1, 2, "--frame", 22)
    assert left_ids() == [1, 2]
    track(door=DAY, tracker=keys, overwrite=True)
    assert left_ids() == [1, 2]
    correct("undo")
    assert left_ids() == [1, 1]


def test_a_gallery_splits_and_swaps_between_visits(address):
    track(door=DAY, tracker={"gallery": address})
    assert "within v4" in refusal("gallery", "split", address, 1, "--frame", 310)
    with Gallery(address) as gallery:
        gallery.swap(1, 3, frame=100)
        assert [id for id, _ in stored(address)] == [1, 2, 1, 3]
        new = gallery.split(1, frame=100)
        assert [id for id, _ in stored(address)] == [1, 2, new, 3]
        gallery.undo(), gallery.undo()
    assert (stored(address), list(listed(address))) == (PLAIN, [1, 2, 3])


def test_a_name_given_after_a_merge_stays_with_one_when_that_is_undone(address):
    track(door=DAY, tracker={"gallery": address})
    with Gallery(address) as gallery:
        gallery.merge(3, 2), gallery.name(2, "Ann")
        gallery.undo(1)
        assert [(one.number, one.visits) for one in gallery.corrections()] == [(2, [2])]
        assert stored(address) == [(1, ""), (2, "Ann"), (3, ""), (1, "")]
        gallery.merge(3, 2)
        assert gallery.forget("Ann") == [2]
        assert (gallery.corrections(), list(listed(address))) == ([], [1])


def test_a_running_tracker_gives_an_id_again_once_its_merge_is_undone():
    with Tracker({"model": "colour", "frame_rate": RATE, "gallery": "home.db"}) as ours, Gallery("home.db") as gallery:
        for figures in together(walk(0, 100, 100, 2), walk(1, 300, 300, 2)) + empty(5):
            step(ours, figures)
        eventually(lambda: len(listed("home.db")) == 2)
        gallery.merge(2, 1)
        eventually(lambda: step(ours, []).merged == {2: 1})
        gallery.undo()
        ours._pipeline.session.flush()
        assert [step(ours, figures) for figures in walk(1, 200, 200, 3)][-1].ids.tolist() == [2]


def test_other_footage_of_the_same_name_is_not_corrected():
    track(door=walk(0, 60, 300, 3))
    correct("name", 1, "Ann")
    for file in Path().glob("door.*"):
        file.unlink()
    track(door=walk(1, 60, 300, 3), overwrite=True)
    assert visits() == [(1, "")]


@pytest.mark.parametrize("failing", [(statements, "saving"), (manifest.Manifest, "begin"), (video, "draw")])
@pytest.mark.parametrize("words", [["undo"], ["drop", 3]])
def test_a_command_that_fails_changes_nothing(keys, words, failing, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    track(door=DAY, tracker=keys, video=failing[0] is video, overwrite=True)
    correct("name", 1, "Ann"), correct("name", 2, "Bo")
    before = outputs("out"), keys and stored()
    with monkeypatch.context() as patch:
        patch.setattr(*failing, full)
        assert "No space" in refusal("correct", "out", *words)
    assert (outputs("out"), keys and stored()) == before
    correct(*words)
    assert correct("list").count("\n") == (1 if words == ["undo"] else 3)


def test_entries_and_questions_keep_their_numbers(keys, monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.recordings.joining.questions.SUREST", 0)
    correct("drop", 3)
    correct("undo")
    asked = {(row["id_a"], row["id_b"]): row["question"] for row in table(name="questions")}
    for _ in range(2):
        correct("answer", f"{asked['1', '1']}=different", f"{asked['2', '3']}=same")
        assert sorted(id for id, _ in visits()) == [1, 2, 2, 4]
        assert [one["number"] for one in json.loads(Path("out/corrections.json").read_text())] == [2, 3]
    correct("undo", 2)
    assert correct("list").startswith("3. answer")


def test_the_corrections_of_format_3_can_be_undone(address, monkeypatch):
    """Id 1 was named Ann, id 2 was then given to her, and she was renamed. Visit 3 was said not to be her."""
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:3])
        for statement in [
            "identities (id, class, name, revision) VALUES (1, 'person', 'Anna', 0), (3, 'person', NULL, 0)",
            "views (id, clean, photos) VALUES (1, 0, 0), (3, 0, 0)",
            "gone VALUES (2, 1, 0)",
            "sightings (id, camera, first_seen, last_seen, number) VALUES (1, '', 1, 1, 1), (1, '', 2, 2, 2), "
            "(3, '', 3, 3, 3)",
            "corrections (number, holder, denied, origin, christened, visits, vectors, views, former) VALUES "
            "(1, 1, NULL, 1, 1, '[1]', '', 0, NULL), (2, 1, NULL, 2, 0, '[2]', '', 0, NULL), "
            "(3, 1, NULL, 1, 0, '[]', '', 0, 'Ann'), (4, 3, 1, 1, 0, '[3]', '', 0, NULL)",
        ]:
            sql(address, f"INSERT INTO reidplus_{statement}")
        sql(address, "UPDATE reidplus_counters SET value = 4 WHERE name IN ('next_id', 'correction')")
    assert stored(address) == [(1, "Anna"), (1, "Anna"), (3, "")]
    with Gallery(address) as gallery:
        for expected in (
            [(1, "Anna")] * 3,
            [(1, "Ann")] * 3,
            [(1, "Ann"), (4, ""), (1, "Ann")],
            [(1, ""), (4, ""), (1, "")],
        ):
            gallery.undo()
            assert stored(address) == expected
