import csv
import json
from pathlib import Path

import cv2
import pytest
from commands import call, refusal, reidplus
from galleries import enroll, listed, sql
from scenes import RETURN, clothes, config, play, tracker

AWKWARD = '=1+1, "<script>alert(1)</script>"'


@pytest.fixture
def tracked(address):
    """Ada is enrolled as id 1, and came back within one visit; a stranger is id 3."""
    enroll(address, Ada=0)
    sql(address, "UPDATE reidplus_counters SET value = 3 WHERE name = 'next_id'")
    ours = tracker(gallery=address, camera="<b>door</b>")
    play(RETURN, ours)
    ours.close()
    return address


def test_enroll_a_folder_per_name(address):
    for name, who in {"Miso": 0, "Zoe\u0308": 1, "Empty": None}.items():
        Path("cats", name).mkdir(parents=True)
        if who is not None:
            cv2.imencode(".png", clothes(who))[1].tofile(f"cats/{name}/1.png")
    Path("cats/Miso/notes.txt").touch()
    code, out, err = call("gallery", "enroll", address, "cats", "--class", "cat", "--model", config())
    assert "No photo of 'Empty'" in code
    assert "Miso: id 1, 1 photos added, 1 skipped" in out
    assert "notes.txt" in err
    rows = json.loads(reidplus("gallery", "list", address, "--json"))
    assert [(row["name"], row["class"], row["enrolled"]) for row in rows] == [("Miso", "cat", 1), ("Zoë", "cat", 1)]


def test_list_name_and_merge(tracked):
    assert "Ada" in reidplus("gallery", "list", tracked)
    assert "Did you mean 'Ada'" in refusal("gallery", "merge", tracked, 3, "Adda")
    assert "same identity" in refusal("gallery", "merge", tracked, 1, "Ada")
    reidplus("gallery", "name", tracked, "Ada", "Ada L")
    assert [(one.id, one.name, one.enrolled, one.sightings) for one in listed(tracked).values()] == [
        (1, "Ada L", 3, 1),
        (3, None, 0, 1),
    ]
    assert play(RETURN, tracker(gallery=tracked)) == {0: [1], 1: [3]}
    reidplus("gallery", "name", tracked, 3, "Bo")
    assert "merge 3 into it" in refusal("gallery", "name", tracked, 3, "Ada L")
    reidplus("gallery", "merge", tracked, "Bo", "Ada L")
    assert list(listed(tracked)) == [1]


def test_search(tracked):
    cv2.imwrite("who.png", clothes(1))
    hits = json.loads(reidplus("gallery", "search", tracked, "who.png", "--top", 2, "--json"))
    assert [(hit["id"], hit["match"]) for hit in hits] == [(3, True), (1, False)]
    cv2.imwrite("nobody.png", clothes(2))
    assert reidplus("gallery", "search", tracked, "nobody.png").endswith("is not a match.\n")
    assert hits[0]["similarity"] > 0.99 > 0.6 > hits[1]["similarity"]
    assert "can't be read" in refusal("gallery", "search", tracked, "nowhere.png", "--model", "colour")


def test_forget_leaves_no_vector_or_thumbnail(tracked):
    secrets = [
        blob
        for row in (
            *sql(tracked, "SELECT learned, enrolled, thumbnail FROM reidplus_views WHERE id = 1"),
            *sql(
                tracked,
                "SELECT vector, picture FROM reidplus_sightings JOIN reidplus_pictures USING (number) WHERE id = 1",
            ),
        )
        for blob in row
        if blob
    ]
    running = tracker(gallery=tracked)

    def on_disk():
        stored = b"".join(path.read_bytes() for path in Path().glob("home.db*"))
        return sum(
            any(
                blob[n : n + 200] in stored
                for n in range(700, len(blob) - 200, 200)
                if len(set(blob[n : n + 200])) > 60
            )
            for blob in secrets
        )

    assert "://" in tracked or on_disk() >= 2
    assert reidplus("gallery", "forget", tracked, "Ada").strip() == "Deleted ids: 1"
    assert on_disk() == 0
    assert sql(tracked, "SELECT id FROM reidplus_views UNION SELECT id FROM reidplus_sightings") == [(3,)]
    running.close()


def test_users_text_stays_text_in_the_csv_and_the_page(tracked):
    reidplus("gallery", "name", tracked, 3, AWKWARD)
    reidplus("gallery", "export", tracked, "--output", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert sorted((row["id"], row["name"]) for row in rows) == [("1", "Ada"), ("3", f"'{AWKWARD}")]
    assert reidplus("gallery", "export", tracked) == Path("out.csv").read_text(encoding="utf-8-sig")
    reidplus("gallery", "report", tracked)
    page = Path("gallery.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "<b>" not in page
    assert (page.count("&lt;script&gt;"), page.count("<i style")) == (1, 2)
    assert [page.count(f'alt="v{visit}"') for visit in (1, 2)] == [3, 2]  # one a second, and at most three
    assert "reidplus review GALLERY</code>" in page and tracked not in page
    assert "http://" not in page and "https://" not in page


def test_a_missing_gallery_is_not_made_and_an_output_cannot_be_the_gallery():
    assert "There is no gallery" in refusal("gallery", "list", "typo.db")
    assert not Path("typo.db").exists()
    enroll("home.db", Ada=0)
    assert "must end in .csv" in refusal("gallery", "export", "home.db", "--output", "home.db")
    assert list(listed("home.db")) == [1]
