"""A gallery gives what a results folder gives."""

import csv
import io
import re
from pathlib import Path

import pytest
from commands import refusal, reidplus
from labelled import footage
from runs import DOOR, YARD, table, track
from scenes import empty, walk

from ultralytics_reid_plus import Gallery, track_recordings

RELEASED = (
    "id,name,class,camera,first_seen,last_seen,seconds,visit,file,first_frame,last_frame,first_second,last_second"
)
MARKUP = '"><script>alert(1)</script>'


def tracked_gallery(**keys):
    video, labels = footage("door", walk(0, 60, 300, 2))
    track_recordings(video, "out", detections=labels, tracker={"model": "colour", "gallery": "home.db"} | keys)
    return Gallery("home.db")


def test_an_export_keeps_its_columns_and_has_the_values_of_visits_csv():
    text = io.StringIO()
    with tracked_gallery() as gallery:
        assert gallery.export(text) == 1
    assert text.getvalue().startswith(f"{RELEASED},")
    (exported,) = csv.DictReader(io.StringIO(text.getvalue()))
    (visit,) = table()
    assert {column: exported[column] for column in visit} == visit | {"visit": f"v{visit['visit']}"}


def test_a_gallery_gives_a_folders_tables_but_for_distances():
    whole = DOOR + walk(1, 160, 300, 2)
    track(a=whole[:-15], b=whole[-15:], tracker={"gallery": "home.db", "camera": "door"}, start="2026-03-01T09:59:45")
    reidplus("correct", "out", "name", 1, "=Ann")
    reidplus("gallery", "export", "home.db", "--tables", "all")
    unknown = {"distance": "", "speed": "", "unit": ""}
    assert table("all", "identities") == [row | unknown for row in table(name="identities")]
    assert [(row["name"], row["visits"]) for row in table("all", "identities")] == [("'=Ann", "2"), ("", "1")]
    assert table("all", "hours") == table(name="hours")
    assert [(row["visitors"], row["new"]) for row in table("all", "hours")] == [("2", "2"), ("2", "0")]


def test_returning_goes_by_when_footage_was_filmed_and_a_span_cuts_the_tables():
    keys = {"gallery": "home.db", "camera": "door", "gallery_hours": 100}
    track("one", keys, "2026-03-01T23:59:59", first=walk(0, 60, 300, 3))
    later = {"second": walk(0, 60, 300, 3) + empty(1) + YARD[:40], "overwrite": True}
    for _ in range(2):
        track("two", keys, "2026-03-03T09:00", **later)
        assert [row["returning"] for row in table("two", "identities")] == ["1", "0"]
    reidplus("correct", "one", "name", 1, "Ann")
    assert [row["returning"] for row in table("one", "identities")] == ["0"]

    def exported(*span):
        reidplus("gallery", "export", "home.db", "--tables", "span", "--output", "sightings.csv", *span)
        rows = [(row["returning"], round(float(row["seconds"]), 1)) for row in table("span", "identities")]
        return rows, len(table(".", "sightings"))

    assert exported("--until", "2026-03-01") == ([("0", 1)], 1)
    assert exported("--since", "2026-03-02", "--until", "2026-03-02") == ([("1", 1.9)], 1)
    assert exported("--since", "2026-03-03T08:00") == ([("1", 2.9), ("0", 2.9)], 2)
    assert exported("--since", "2027-01-01") == ([], 0)


@pytest.mark.parametrize(
    ("span", "reason"),
    [(["--since", "1/3/2026"], "such as 2026-03-01"), (["--since", "2026-03-02", "--until", "2026-03-01"], "before")],
)
def test_a_wrong_span_is_refused_before_anything_is_written(span, reason):
    Gallery("home.db").close()
    assert reason in refusal("gallery", "export", "home.db", "--output", "sightings.csv", *span)
    assert not Path("sightings.csv").exists()


def test_both_pages_keep_text_as_text_and_may_load_and_run_nothing():
    with tracked_gallery(camera=MARKUP) as gallery:
        gallery.report("gallery.html")
    for path in ("gallery.html", "out/report.html"):
        page = Path(path).read_text(encoding="utf-8")
        assert "&#34;&gt;&lt;script&gt;" in page
        assert "<script" not in page
        policies = re.findall(r'Content-Security-Policy" content="(.*)"', page)
        assert policies == ["default-src 'none'; img-src data:; style-src 'unsafe-inline'"]
