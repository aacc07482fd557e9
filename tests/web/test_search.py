from contextlib import closing
from pathlib import Path

import cv2
import pytest
from PIL import Image
from runs import DOOR, track
from scenes import Figure, draw, figure_finder
from selenium.webdriver.support.wait import WebDriverWait

from ultralytics_reid_plus.web import media
from ultralytics_reid_plus.web.app import build, serving
from ultralytics_reid_plus.web.folder import FolderCollection


@pytest.fixture
def page(browser):
    track(door=DOOR)
    with (
        closing(FolderCollection("out", detector=figure_finder())) as collection,
        serving(build(collection)) as address,
    ):
        browser.get(address.replace("/?", "/search?"))
        yield browser


def wait(browser, script):
    return WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script(f"return {script}"))


def choose(browser, name):
    browser.find_element("id", "photo").send_keys(str(Path(name).absolute()))


def likeliest(browser, chosen):
    wait(browser, f"document.querySelector('[aria-pressed=true]')?.value === '{chosen}'")
    links = browser.find_element("css selector", ".hit").find_elements("css selector", "a")
    return [link.get_dom_attribute("href") for link in links]


def test_each_object_of_a_photo_finds_its_individual_with_all_visits(page):
    cv2.imwrite("two.png", draw([Figure(0, 100, width=50, height=125), Figure(1, 300)]))
    choose(page, "two.png")
    assert likeliest(page, 0) == ["/individuals/1", "/visits/v1", "/visits/v2"]
    page.find_element("css selector", "#results button[value='1']").click()
    assert likeliest(page, 1) == ["/individuals/2", "/visits/v3"]
    assert not page.get_log("browser")


def test_a_file_that_is_no_usable_photo_gets_a_message(page, monkeypatch):
    monkeypatch.setattr(media, "MOST_PIXELS", 10**6)
    Path("notes.jpg").write_text("not a photo")
    Path("cut.png").write_bytes(cv2.imencode(".png", draw([]))[1].tobytes()[:300])
    Image.new("RGB", (4, 4)).save("dot.png")
    Image.new("1", (2000, 2000)).save("vast.png")
    with Path("film.jpg").open("wb") as file:
        file.truncate(33 * 2**20)
    messages = {
        "notes.jpg": "can't be read as a photo",
        "dot.png": "under 8 pixels",
        "cut.png": "it is damaged",
        "vast.png": "megapixels",
        "film.jpg": "over 32 MB",
    }
    for name, message in messages.items():
        choose(page, name)
        assert wait(page, f"document.querySelector('#state.refused')?.textContent.includes({message!r})")
