"""A gallery gives what a results folder gives."""

import csv
import io
import re
from pathlib import Path

from labelled import footage
from runs import table
from scenes import walk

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


def test_both_pages_keep_text_as_text_and_may_load_and_run_nothing():
    with tracked_gallery(camera=MARKUP) as gallery:
        gallery.report("gallery.html")
    for path in ("gallery.html", "out/report.html"):
        page = Path(path).read_text(encoding="utf-8")
        assert "&#34;&gt;&lt;script&gt;" in page
        assert "<script" not in page
        policies = re.findall(r'Content-Security-Policy" content="(.*)"', page)
        assert policies == ["default-src 'none'; img-src data:; style-src 'unsafe-inline'"]
