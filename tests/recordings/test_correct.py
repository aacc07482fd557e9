"""`reidplus correct`, and a gallery's own corrections of a recording."""

import html
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import call, refusal, reidplus
from galleries import listed
from runs import outputs, table, track
from scenes import empty, together, walk

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.recordings.tracking import first_pass

# Ids 1 and 2 are there together. Id 3 comes later, and id 1 again after that.
DAY = together(walk(0, 60, 200, 3), walk(1, 420, 300, 3)) + empty(12) + walk(2, 60, 300, 3) + empty(12)
DAY += walk(0, 400, 200, 4)
RERUNS = [{}, {"stride": 3}, {"tracker": {"visit_gap": 40}}]


@pytest.fixture(params=["none", "gallery"])
def run(request):
    """Tracks the day, with or without a gallery, and can do so again."""

    def again(tracker=None, **options):
        keys = {"gallery": "home.db"} if request.param == "gallery" else {}
        return track(door=DAY, tracker=keys | (tracker or {}), overwrite=True, **options)

    again()
    assert ids() == [1, 2, 3, 1]
    return again


def ids(frames=((10, 100), (10, 380), (165, 180), (320, 300))):
    """Of the boxes that are near some x on some frames, or None."""
    rows = np.loadtxt("out/door.txt", delimiter=",")
    found = [rows[(rows[:, 0] == frame) & (abs(rows[:, 2] + 20 - x) < 60), 1] for frame, x in frames]
    return [int(own[0]) if len(own) else None for own in found]


def pattern():
    """Which of the four visits are of one object."""
    found = ids()
    return [id and found.index(id) for id in found]


def correct(*words):
    return reidplus("correct", "out", *words)


def test_a_merge_holds_under_other_settings_and_can_be_undone(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(first_pass, "run", None)
        said = correct("merge", 3, 2)
    assert said == "Id 2 has 60 boxes, where it had 30.\nId 3 is gone.\nCounted 2, where it was 3.\n"
    assert ids() == [1, 2, 2, 1]
    for options in RERUNS:
        assert run(**options).count == 2
        assert ids() == [1, 2, 2, 1]
    assert correct("list").startswith("1. merge 3 2 (door at 0:00:16")
    correct("undo")
    assert pattern() == [0, 1, 2, 0]
    assert "no correction" in refusal("correct", "out", "undo")


@pytest.mark.parametrize(("frame", "expected"), [(200, [4, 4]), (310, [1, 4])])
def test_a_split_holds_between_visits_and_within_one(run, frame, expected):
    assert "Id 4 is new" in correct("split", 1, "--frame", frame)
    for options in [None, *RERUNS]:
        if options is not None:
            run(**options)
        assert ids()[:3] == [1, 2, 3]
        assert ids([(304, 380), (320, 300)]) == expected


def test_a_dropped_id_stays_away_and_the_others_stay_as_they_were(run):
    correct("drop", 2)
    for options in RERUNS:
        run(**options)
        assert ids() == [1, None, 3, 1]
    assert {row["id"] for name in ("visits", "tracks") for row in table(name=name)} == {"1", "3"}


def test_a_name_is_in_every_table_and_joins_those_that_share_it(run):
    assert "Id 2 is called =Zoë" in correct("name", 2, "=Zoë")
    run(stride=2)
    assert {row["name"] for row in table(name="tracks") if row["id"] == "2"} == {"'=Zoë"}
    assert "on screen together" in refusal("correct", "out", "name", 1, "=Zoë")
    correct("name", 3, "=Zoë")
    assert [(row["id"], row["name"]) for row in table()] == [("1", ""), ("2", "'=Zoë"), ("2", "'=Zoë"), ("1", "")]
    correct("undo"), correct("undo")
    assert {row["name"] for row in table()} == {""}
    assert pattern() == [0, 1, 2, 0]


def test_what_cannot_hold_is_refused_and_changes_nothing(run):
    correct("merge", 3, 2)
    before = outputs("out")
    for words, reason in {
        "merge 1 2": "on screen together, in door from frame 1",
        "split 2 --frame 100": "contradicts correction 1",
        "split 2 --frame 1": "frames 1 to 180",
        "split 2": "split 8 --frame 656",
        "split 2 --frame 9 --file yard": "not in 'yard'",
        "merge 1 9": "no id 9",
        "merge 1 1": "two different",
        "marge 1 2": "Did you mean 'merge'",
        "answer 99=same": "no question 99",
        "answer 1=perhaps": "1=same",
    }.items():
        assert reason in refusal("correct", "out", *words.split())
    assert outputs("out") == before
    assert "has no run" in refusal("correct", "elsewhere", "list")


def test_answers_are_constraints_and_are_not_asked_again(run, monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.recordings.joining.questions.SUREST", 0)
    run()
    boxes = {(int(frame), int(id)) for frame, id in np.loadtxt("out/door.txt", delimiter=",")[:, :2]}
    asked = {(row["id_a"], row["id_b"]): row for row in table(name="questions")}
    assert all((int(row[f"frame_{side}"]), int(row[f"id_{side}"])) in boxes for row in asked.values() for side in "ab")
    correct("answer", f"{asked['1', '1']['question']}=different", f"{asked['2', '3']['question']}=same")
    assert pattern() == [0, 1, 1, 3]
    answered = {(asked[pair]["frame_a"], asked[pair]["frame_b"], pair[0]) for pair in [("1", "1"), ("2", "3")]}
    assert not answered & {(row["frame_a"], row["frame_b"], row["id_a"]) for row in table(name="questions")}


def test_a_correction_that_no_longer_fits_is_kept_and_said():
    track(door=DAY)
    correct("drop", 3)
    Path("door.det").write_text("".join(Path("door.det").read_text().splitlines(True)[:60]))
    track(door=DAY, overwrite=True)
    assert "Correction 1, drop 3" in Path("out/report.html").read_text()
    assert "kept but not applied" in call("correct", "out", "name", 1, "Ann")[2]
    assert [one["kind"] for one in json.loads(Path("out/corrections.json").read_text())] == ["drop", "name"]
    Path("out/corrections.json").write_text('[{"kind": "merge"}]')
    assert "Correction 1 of" in refusal("correct", "out", "list")


def test_corrections_outlive_the_first_pass_and_the_videos_name():
    track(door=DAY, video=True)
    drawn = Path("out/door.mp4").read_bytes()
    correct("merge", 3, 2)
    assert Path("out/door.mp4").read_bytes() != drawn
    shutil.rmtree("out/.first_pass")
    assert "--overwrite" in refusal("correct", "out", "undo")
    assert track(gate=DAY, overwrite=True).count == 2


@pytest.mark.parametrize("options", RERUNS[1:])
def test_a_gallerys_corrections_are_of_one_visit_and_outlive_other_settings(address, options):
    def rerun(**more):
        keys = {"gallery": address} | more.get("tracker", {})
        return [(one.id, one.name) for one in track(door=DAY, **more | {"tracker": keys}, overwrite=True).visits]

    rerun()
    with Gallery(address) as gallery:
        assert [(int(row["visit"]), int(row["id"])) for row in table()] == [
            (s.number, s.id) for s in gallery.sightings()
        ]
        with pytest.raises(ValueError, match="on screen together"):
            gallery.merge(1, 2)
        gallery.merge(3, 2)
        gallery.name(1, "Ann")
        other = gallery.reject("v4")
        rerun(**options)
        assert ids() == [1, 2, 2, other]
        assert rerun() == [(1, "Ann"), (2, None), (2, None), (other, None)]
        gallery.undo()
        assert rerun()[3] == (1, "Ann")
        gallery.forget(2)
    assert {id for id, _ in rerun(**options)} == {1} == set(listed(address))


def test_a_gallerys_password_is_not_kept_beside_the_results(postgres):
    track(door=DAY, tracker={"gallery": postgres.replace("@", ":secret@")})
    assert "secret" not in Path("out/.first_pass/run.json").read_text()
    assert "Id 3 is gone" in correct("merge", 3, 2, "--gallery", postgres)


def test_a_doubtful_name_is_a_question_and_its_commands_answer_it():
    def asked(**keys):
        track("later", yard=walk(0, 60, 300, 3), tracker={"gallery": "home.db"} | keys, overwrite=True)
        return [
            shlex.split(html.unescape(one))
            for one in re.findall("FOLDER ([^<]*)</code>", Path("later/report.html").read_text())
        ]

    track(door=DAY, tracker={"gallery": "home.db"})
    correct("name", 1, "Ann O'Neil")
    # Some threshold is so near the evidence that the name is in doubt.
    yes, no = next(filter(None, (asked(name_thresh=1 - 0.4**power) for power in range(1, 8))))
    visit = f"v{table('later')[0]['visit']}"
    assert (yes, no) == (["name", visit, "Ann O'Neil"], ["reject", visit, "Ann O'Neil"])
    reidplus("correct", "later", *yes)
    assert table("later")[0]["name"] == "Ann O'Neil"
    assert not asked()


def test_two_ids_that_differ_are_not_asked_about(run, monkeypatch):
    def asked():
        return {(row["id_a"], row["id_b"]) for row in table(name="questions")}

    monkeypatch.setattr("ultralytics_reid_plus.recordings.joining.questions.SUREST", 0)
    run()
    assert ("2", "3") in asked()
    correct("differ", 3, 2)
    assert ("2", "3") not in asked() and ids() == [1, 2, 3, 1]
    assert "differ 3 2" in correct("list")
    correct("undo")
    assert ("2", "3") in asked()
