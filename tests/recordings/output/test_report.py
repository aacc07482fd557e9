from pathlib import Path

import pytest
import yaml
from commands import reidplus
from galleries import enroll
from labelled import footage
from runs import track
from scenes import empty, together, walk

from ultralytics_reid_plus import track_recordings

NAME = "<img src=x onerror=alert(1)> Zoë"


def test_the_report_shows_the_count_occupancy_pictures_and_timelines(browser):
    enroll("home.db", **{NAME: 1})
    script = walk(0, 60, 300, 2) + empty(12) + together(walk(0, 400, 300, 6), walk(1, 60, 160, 6))
    video, labels = footage("door", script)
    track_recordings(video, "out", detections=labels, tracker={"model": "colour", "gallery": "home.db", "camera": NAME})
    browser.get(Path("out/report.html").absolute().as_uri())

    def find(selector):
        return browser.find_elements("css selector", selector)

    assert find("#count")[0].text == "2"
    assert [title.text for title in find("h3")] == ["id 2", f"{NAME} (id 1)"]
    assert [image.get_property("naturalWidth") for image in find("article[id] img")] == [40, 40, 40]
    assert find(".camera svg")[0].get_attribute("aria-label") == f"{NAME}: at most 2 at once"
    assert find("polygon")[0].rect["height"] == pytest.approx(find(".camera svg")[0].rect["height"], abs=1)
    line, late = find("#id-2 .line")[0].rect, find("#id-2 .line i")[1].rect
    assert ((late["x"] - line["x"]) / line["width"], late["width"] / line["width"]) == pytest.approx(
        (0.7, 0.3), abs=0.02
    )
    assert not browser.get_log("browser")
    assert not browser.execute_script("return performance.getEntriesByType('resource').length")


def test_questions_are_shown_with_their_pictures_and_how_to_answer_them(browser, monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.recordings.joining.questions.SUREST", 0)  # every decision is asked about
    folder = "Zoë's day"
    assert track(folder, door=walk(0, 60, 300, 2) + empty(12) + walk(0, 400, 300, 3)).count == 1
    browser.get(Path(folder, "report.html").absolute().as_uri())
    (question,) = browser.find_elements("css selector", ".question")
    assert question.text.startswith("1. Joined as id 1. 1.9 s depend on it.")
    assert [image.get_property("naturalWidth") for image in question.find_elements("tag name", "img")] == [40, 40]
    assert browser.find_element("id", "review").text == "reidplus review FOLDER"
    assert not browser.find_elements("css selector", "input, script")
    assert "Counted 2, where it was 1" in reidplus("correct", folder, "answer", "1=different")
    assert not browser.get_log("browser")


def test_places_are_drawn_and_counted_and_cameras_that_overlap_count_once(browser):
    places = {
        "door": {NAME: {"line": [[200, 0], [200, 240]]}, "till": {"zone": [[250, 0], [480, 0], [480, 240], [250, 240]]}}
    }
    Path("places.yaml").write_text(yaml.safe_dump(places), "utf-8")
    track(door=walk(0, 60, 400, 4), yard=walk(0, 60, 400, 4), places="places.yaml")
    browser.get(Path("out/report.html").absolute().as_uri())

    def texts(selector):
        return [element.text for element in browser.find_elements("css selector", selector)]

    assert texts(".totals tr")[1:] == [
        f"door {NAME} 1 1 right a box's centre",
        "door till 1 1 stays, of 1.7 s in all the feet of people and vehicles, and the centre of other boxes",
    ]
    assert texts(".flows tr")[1] == f"door: {NAME} door: till 1"
    assert {"50", "450", "200", NAME, "till"} <= set(texts(".frame text"))
    frame, line = (browser.find_element("css selector", one).rect for one in (".frame image", ".frame polyline"))
    assert (line["x"] - frame["x"]) / frame["width"] == pytest.approx(200 / 480, abs=0.01)
    assert texts("#id-1 .soft") == ["person. Visits: 2, of 3.9 s in all."]
