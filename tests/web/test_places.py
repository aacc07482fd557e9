from pathlib import Path

import numpy as np
import pytest
from runs import table, track
from scenes import walk
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.wait import WebDriverWait

from ultralytics_reid_plus.common.places import read_places, shapes_of

WALK = walk(0, 60, 420, 3)
OWN = "# measured by the door\ndoor:\n  mat: {zone: [[0.1, 0.1], [0.4, 0.1], [0.4, 0.9], [0.1, 0.9]], anchor: centre}\n"


def wait(browser, script):
    return WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script(f"return {script}"))


def tap(browser, *points, pointer="mouse"):
    """At pixels of the camera's picture."""
    actions = ActionBuilder(browser, mouse=PointerInput(pointer, pointer), duration=0)
    for point in points:
        script = "return new DOMPoint(...arguments).matrixTransform(document.getElementById('scene').getScreenCTM())"
        spot = browser.execute_script(f"{script}.toJSON()", *point)
        actions.pointer_action.move_to_location(round(spot["x"]), round(spot["y"])).pointer_down().pointer_up()
    actions.perform()


def fill(browser, **fields):
    for name, text in fields.items():
        browser.find_element("css selector", f"#editor [name={name}]").clear()
        browser.find_element("css selector", f"#editor [name={name}]").send_keys(text)
    browser.find_element("css selector", "#editor .primary").click()


def listed(browser, text):
    wait(
        browser, f"document.readyState == 'complete' && document.querySelector('.places').innerText.includes({text!r})"
    )


def saved(name="out/places.yaml"):
    return {place.name: place for place in shapes_of(read_places(Path(name)))["door"]}


def test_places_are_drawn_by_mouse_finger_and_keyboard_and_are_counted(browser, serve):
    track(door=WALK)
    browser.get(serve("out").replace("/?", "/places?"))
    tap(browser, (240, 10), (240, 230))
    fill(browser, name="<i>gate</i>", right="in", left="out")
    listed(browser, "Crossings: 1 in")
    listed(browser, "<i>gate</i>")

    browser.find_element("css selector", "[value=zone]").click()
    tap(browser, (300, 100), (400, 100), (400, 220), (300, 220), pointer="touch")
    fill(browser, name="007")
    listed(browser, "Stays: 1")

    browser.find_element("css selector", "[value=ruler]").click()
    browser.execute_script("document.getElementById('scene').focus()")
    ActionChains(browser).send_keys(Keys.ENTER, Keys.LEFT * 10, Keys.ENTER).perform()
    fill(browser, name="rod", metres="1.5")
    listed(browser, "1.5 m")

    places = saved()
    assert places["<i>gate</i>"].points == pytest.approx(np.array([[240, 10], [240, 230]]), abs=1)
    assert places["007"].points == pytest.approx(np.array([[300, 100], [400, 100], [400, 220], [300, 220]]), abs=1)
    assert places["rod"].points.tolist() == [[240, 120], [120, 120]]
    assert float(table(name="identities")[0]["distance"]) == pytest.approx(4.5, rel=0.2)
    assert not browser.get_log("browser")


def test_a_refusal_keeps_the_drawing_and_editing_keeps_the_users_own_file(browser, serve):
    Path("mine.yaml").write_text(OWN)
    track(door=WALK, places="mine.yaml")
    browser.get(serve("out").replace("/?", "/places?"))
    tap(browser, (240, 10), (240, 230))
    fill(browser, name="mat")
    wait(browser, "document.querySelector('#state.refused')?.textContent.includes('Give another name')")
    fill(browser, name="gate")
    listed(browser, "gate")

    browser.find_element("css selector", "[aria-label='Edit mat']").click()
    fill(browser, name="rug")
    listed(browser, "rug")
    browser.find_element("css selector", "[aria-label='Delete gate']").click()
    browser.switch_to.alert.accept()
    wait(browser, "document.querySelectorAll('.places li').length == 1")
    assert [(place.name, place.anchor) for place in saved().values()] == [("rug", "centre")]
    assert Path("mine.yaml").read_text() == OWN


def test_a_places_file_that_the_user_put_in_the_folder_is_not_overwritten(browser, serve):
    track(door=WALK)
    Path("out/places.yaml").write_text(OWN)
    browser.get(serve("out").replace("/?", "/places?"))
    tap(browser, (240, 10), (240, 230))
    fill(browser, name="gate")
    listed(browser, "gate")
    assert Path("out/places.yaml").read_text() == OWN
    assert list(saved(browser.find_element("css selector", ".soft code").text)) == ["gate"]
