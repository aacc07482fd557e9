import os
import shutil
from pathlib import Path

import pytest
from galleries import enroll
from labelled import footage
from scenes import empty, together, walk

from ultralytics_reid_plus import track_recordings
from ultralytics_reid_plus.recordings import joining

NAME = "<img src=x onerror=alert(1)> Zoë"


@pytest.fixture
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    for flag in flags + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_report_shows_the_count_occupancy_pictures_timelines_and_doubts(browser, monkeypatch):
    monkeypatch.setattr(joining, "DOUBT", 10)  # every join is a close one
    enroll("home.db", **{NAME: 1})
    script = walk(0, 60, 300, 2) + empty(12) + together(walk(0, 400, 300, 6), walk(1, 60, 160, 6))
    video, labels = footage("door", script)
    track_recordings(video, "out", detections=labels, tracker={"model": "colour", "gallery": "home.db", "camera": NAME})
    browser.get(Path("out/report.html").absolute().as_uri())

    def find(selector):
        return browser.find_elements("css selector", selector)

    assert find("#count")[0].text == "2"
    assert [title.text for title in find("h3")] == ["id 2", f"{NAME} (id 1)"]
    assert [image.get_property("naturalWidth") for image in find("img")] == [40, 40, 40]
    assert find("svg")[0].get_attribute("aria-label") == f"{NAME}: at most 2 at once"
    assert find("polygon")[0].rect["height"] == pytest.approx(find("svg")[0].rect["height"], abs=1)
    line, late = find("#id-2 .line")[0].rect, find("#id-2 .line i")[1].rect
    assert ((late["x"] - line["x"]) / line["width"], late["width"] / line["width"]) == pytest.approx(
        (0.7, 0.3), abs=0.02
    )
    (doubtful,) = find(".doubtful")
    assert doubtful.text.endswith("doubtful join")
    assert not browser.get_log("browser")
    assert not browser.execute_script("return performance.getEntriesByType('resource').length")
