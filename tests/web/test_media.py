import io
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree import ElementTree

import av
import pytest
from runs import table, track
from scenes import together, walk
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from ultralytics_reid_plus.corrections.commands import Command
from ultralytics_reid_plus.recordings.correct import Corrector
from ultralytics_reid_plus.web.clips import CLIPS

PAIR = together(walk(0, 60, 420, 8, y=60), walk(1, 420, 60, 8, y=175))  # two parts of 40 frames
YELLOW_LEFT = """
const video = document.querySelector("video:not([hidden])"), canvas = new OffscreenCanvas(480, 240);
canvas.getContext("2d").drawImage(video, 0, 0, 480, 240);
const row = canvas.getContext("2d").getImageData(0, 25, 480, 1).data;
return [...Array(480).keys()].find(x => row[4 * x] > 170 && row[4 * x + 1] > 150 && row[4 * x + 2] < 110);
"""


@pytest.fixture
def address(serve):
    track(door=PAIR)
    return serve("out")


def get(address, path, **headers):
    origin, token = address.split("/?token=")
    request = Request(origin + path, headers={"Authorization": f"Bearer {token}"} | headers)
    try:
        response = build_opener(ProxyHandler({})).open(request)
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read()


def frames_in(content):
    with av.open(io.BytesIO(content)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        return len(list(container.decode()))


def wait(browser, script):
    return WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script(f"return {script}"))


def wait_for_frame(browser, frame):
    wait(browser, f"document.querySelector('#player[aria-busy=false] .frame')?.textContent == {frame}")


def open_visit(browser, address, query=""):
    browser.get(address.replace("/?", f"/visits/v1?{query}&"))


def test_a_visit_plays_to_its_end_and_steps_by_frame_across_its_parts(browser, address):
    open_visit(browser, address, "frame=40")
    wait_for_frame(browser, 40)
    for keys, frame in ((Keys.RIGHT, 41), (Keys.RIGHT * 2, 43), (Keys.LEFT * 4, 39)):
        ActionChains(browser).send_keys(keys).perform()
        wait_for_frame(browser, frame)
        assert browser.execute_script(YELLOW_LEFT) == pytest.approx(PAIR[frame - 1][0].row[0] - 1, abs=2)
    browser.refresh()
    wait_for_frame(browser, 39)
    browser.execute_script("document.getElementById('speed').value = 4")
    ActionChains(browser).send_keys(" ").perform()
    wait_for_frame(browser, 80)
    assert not browser.get_log("browser")


def test_split_and_swap_happen_once_and_at_the_frame_on_screen(browser, address):
    for frame, verb in ((30, "swap"), (60, "split")):
        open_visit(browser, address, f"frame={frame - 1}")
        wait_for_frame(browser, frame - 1)
        browser.find_element("css selector", "[aria-label='Next frame']").click()
        wait_for_frame(browser, frame)
        ActionChains(browser).double_click(browser.find_element("css selector", f"form.{verb} button")).perform()
        wait(browser, "document.querySelector('#receipt.done')")
        browser.refresh()
    log = Corrector(Path("out"), None).listed()
    assert len(log) == 2
    assert "swap 1 2 --frame 30" in log[1]
    assert "split 1 --frame 60" in log[2]
    assert [row["first_frame"] for row in table()][-1] == "60"


def test_clips_come_in_ranges_and_the_download_is_the_whole_visit_under_a_safe_name(address):
    Corrector(Path("out"), None).correct(Command("name", ("1",), name='../Zoë "<b>;'))
    status, _, moment = get(address, "/visits/v1/clip.mp4?around=50&file=door")
    assert (status, frames_in(moment)) == (200, 41)
    assert get(address, "/visits/v1/clip.mp4?around=50", Range="bytes=10-19")[::2] == (206, moment[10:20])
    _, headers, whole = get(address, "/visits/v1/clip.mp4?download")
    assert frames_in(whole) == 80
    assert unquote(headers["Content-Disposition"]).endswith("''Zoë-b-door-2026-03-01_09-00-00-v1.mp4")
    assert get(address, "/visits/v1/frame.jpg?frame=9")[2].startswith(b"\xff\xd8")
    assert get(address, "/visits/v1/frame.jpg?frame=ten")[0] == 400
    for path in ("/visits/v9", "/visits/v1/clip.mp4?file=yard", "/pictures/tracks.csv", "/individuals/9/path.svg"):
        assert get(address, path)[0] == 404


def test_the_path_runs_along_the_feet(address):
    svg = ElementTree.fromstring(get(address, "/individuals/1/path.svg?camera=door")[2])
    ends = [float(end.get(axis)) for end in svg.findall("{*}circle") for axis in ("cx", "cy")]
    assert ends == pytest.approx([60, 110, 420, 110], abs=6)
    assert svg.find("{*}image") is not None


def test_forget_erases_the_clips(browser, address):
    get(address, "/visits/v1/clip.mp4")
    (clip,) = CLIPS._sizes
    browser.get(address.replace("/?", "/individuals/1/forget?"))
    browser.find_element("css selector", "form.forget button").click()
    wait(browser, "document.querySelector('#receipt.done')")
    assert not clip.parent.exists()


def test_pictures_stand_in_for_footage_that_is_gone(browser, address):
    next(Path().rglob("door.avi")).unlink()
    open_visit(browser, address)
    assert "moved, changed or deleted" in browser.find_element("id", "pictures").text
    assert wait(browser, "document.querySelector('#pictures img').naturalWidth")
    assert get(address, "/visits/v1/clip.mp4")[0] == 404


def test_a_gallerys_visit_plays_but_is_not_cut_at_a_frame(browser, serve):
    track(tracker={"gallery": "home.db"}, door=walk(0, 60, 300, 2))
    address = serve("home.db")
    open_visit(browser, address, "frame=12")
    wait_for_frame(browser, 12)
    assert not browser.find_elements("css selector", "form.split, form.swap, main .notice")
    assert frames_in(get(address, "/visits/v1/clip.mp4?download")[2]) == 20
    assert b"Review a results folder" in get(address, "/places")[2]
