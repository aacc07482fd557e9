"""What users do in the page, in a real browser."""

import re
from pathlib import Path

import pytest
import requests
from browsing import User
from commands import reidplus
from galleries import eventually, listed
from runs import table, track
from scenes import empty, together, walk

from ultralytics_reid_plus.web import views

NAME = '"><img src=x onerror=alert(1)> Zoë'
# Ids 1 and 2 are there together. Id 3 comes later, and id 1 again after that.
DAY = together(walk(0, 60, 200, 2), walk(1, 420, 300, 2)) + empty(11) + walk(2, 60, 300, 2) + empty(11)
DAY += walk(0, 400, 200, 3)


@pytest.fixture(params=["out", "home.db"])
def target(request):
    track(door=DAY, tracker={"gallery": "home.db"} if request.param == "home.db" else {})
    return request.param


@pytest.fixture
def folder():
    track(door=DAY)
    return "out"


def ids():
    return [int(row["id"]) for row in table()]


def test_a_user_names_merges_undoes_drops_and_forgets(browser, serve, target):
    user = User(browser, serve(target))
    assert "token" not in browser.current_url
    assert user.texts("#count, #longest a") == ["3", "Id 1"]
    assert "at most 2 at once" in user.texts("#busiest")[0]

    assert user.name(1, NAME).startswith("Done.")
    assert user.texts("h1") == [NAME]
    assert user.find("datalist option").get_attribute("value") == NAME
    assert user.name(2, "Tofu").startswith("Done.")
    assert user.name(3, " tofu").startswith("Done.")
    assert user.texts("h1") == ["Tofu"]
    assert ("does not look like Tofu" in user.texts("#receipt")[0]) == (target == "home.db")
    user.go("/history")
    assert user.click(".undo button").startswith("Done.")
    user.go("/individuals")
    assert user.texts(".cards b") == [NAME, "Tofu", "Id 3"]

    user.go("/individuals/3")
    user.click("[href*='?merge']")
    user.click(".cards a")
    assert user.click(".merge button").startswith("Done.")
    assert user.texts("h1") == [NAME] and "3 visits" in user.texts("#facts")[0]

    user.go("/individuals/2")
    assert user.click("#actions .drop button").startswith("Done.")
    user.go("/")
    assert user.texts("#count") == ["1"]
    assert not browser.get_log("browser")

    user.go("/individuals/1")
    user.click("a.danger")
    assert "can't be undone" in user.texts("main")[0]
    assert user.click(".forget button").startswith("Done.")
    assert NAME not in user.texts(".cards b")
    assert 1 not in (ids() if target == "out" else listed(target))


def test_a_swap_and_a_split_change_the_results(browser, serve, folder):
    user = User(browser, serve(folder))
    user.go("/individuals/2")
    user.find("#visits summary").click()
    user.find(".swap option:last-child").click()
    assert user.type(".swap [name=frame]", "10\n").startswith("Done.")
    assert "swap 2 1 --frame 10" in reidplus("correct", "out", "list")
    user.go("/history")
    user.click(".undo button")
    user.go("/individuals/1")
    user.find("#visits summary").click()
    assert "Counted 4" in user.click(".split button")


def test_no_action_is_repeated_or_applied_to_what_has_changed(browser, serve, folder):
    user = User(browser, serve(folder))
    user.go("/individuals/2")
    fields = browser.execute_script("return Object.fromEntries(new FormData(document.querySelector('#actions .drop')))")
    cookies = {cookie["name"]: cookie["value"] for cookie in browser.get_cookies()}
    said = user.click("#actions .drop button")
    assert ids() == [1, 3, 1]
    reidplus("correct", "out", "undo")
    browser.refresh()
    assert user.texts("#receipt") == [said]
    requests.post(f"{user.root}/actions/drop", fields, cookies=cookies)  # as by a double click
    browser.back()
    assert ids() == [1, 2, 3, 1]

    user.go("/individuals/2")
    user.find("#actions [name=name]").send_keys("Bo")
    reidplus("correct", "out", "name", 1, "Ann")  # which is about another, and so stops nothing
    assert user.type("#actions [name=name]", "\n").startswith("Done.")

    user.find("#actions [name=name]").click()
    reidplus("correct", "out", "merge", 3, 2)
    assert "Not done. Id 2 has changed" in user.click("#actions .drop button")
    assert ids() == [1, 2, 2, 1]


def test_questions_are_answered_from_the_keyboard(browser, serve, monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.recordings.joining.questions.SUREST", 0)  # every decision is asked about
    track(door=walk(0, 60, 300, 2) + empty(12) + walk(0, 400, 300, 3))
    user = User(browser, serve("out"))
    user.go("/questions?all=1")
    assert "counted as one" in user.texts("#question")[0]
    assert [user.find(f".side:{side}-child img").get_property("naturalWidth") for side in ("first", "last")] == [40, 40]
    user.find("body").send_keys("p")
    eventually(
        lambda: browser.execute_script("return [...document.querySelectorAll('video')].every(v => v.currentTime)")
    )
    assert len(user.texts("video")) == 2
    user.type("body", "k")
    assert "You skipped 1" in user.texts("#finished")[0]
    user.click("#finished a")
    assert "Counted 2, where it was 1" in user.type("body", "d")
    assert user.texts("#finished h2") == ["Nothing is in doubt"]


def test_outside_changes_show_lists_are_paged_and_every_view_fits_a_phone(browser, serve, folder, monkeypatch):
    monkeypatch.setattr(views, "PAGE_LENGTH", 2)
    user = User(browser, serve(folder))
    user.go("/individuals")
    reidplus("correct", "out", "name", 3, "W" * 60)
    eventually(lambda: user.texts(".cards b") == ["W" * 60, "Id 1"])
    user.click("[rel=next]")
    assert user.texts(".cards b") == ["Id 2"]
    user.type("[name=q]", "ww\n")
    assert user.texts("#total") == ["1 individual"]

    browser.set_window_size(360, 800)
    for path in ("/", "/questions", "/individuals", "/individuals/3", "/individuals/3/forget", "/visits", "/history"):
        user.go(path)
        assert browser.execute_script("return [innerWidth, document.documentElement.scrollWidth <= 360]") == [360, True]
    assert not browser.get_log("browser")


def test_the_tables_download_and_a_wrong_address_is_explained(serve, folder):
    address = serve(folder)
    root = address.partition("/?")[0]
    with requests.Session() as user:
        links = re.findall(r'href="/tables/(\w+\.csv)"', user.get(address).text)
        assert len(links) == 4
        for name in links:
            assert user.get(f"{root}/tables/{name}").content == Path("out", name).read_bytes()
        for path in ("/individuals/99", "/individuals?merge=x", "/tables/run.csv", "/nothing"):
            answer = user.get(root + path)
            assert answer.status_code == 404 and "Not found" in answer.text
