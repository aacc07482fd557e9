"""Unnamed identities are matched by the footage's own time, and durations are the footage's or none."""

import csv
import io
import math
import os
import re
import time
from pathlib import Path

import pytest
from galleries import listed, sql
from hypothesis import given
from hypothesis import strategies as st
from runs import track
from scenes import RATE, config, draw, empty, ids_of, scripted_model, step, walk, write_video

from ultralytics_reid_plus import Gallery, Tracker
from ultralytics_reid_plus.gallery.store import schema
from ultralytics_reid_plus.gallery.store.records import Period, Periods

MARCH, HOUR, DAY = 1_772_355_600, 3600, 86400
VISIT = walk(0, 100, 200, 2)


def id_at(tracker, start, script=VISIT):
    results = [step(tracker, figures, start + n / RATE) for n, figures in enumerate(script)]
    return int(results[-1].ids[0])


def id_in_a_run(gallery, start, **keys):
    with Tracker({"model": "colour", "gallery": gallery} | keys) as tracker:
        return id_at(tracker, start)


def exported(address):
    with Gallery(address) as gallery:
        gallery.export(text := io.StringIO())
    return list(csv.DictReader(io.StringIO(text.getvalue())))


def test_timestamps_decide_who_is_matched_in_any_order(address):
    starts = [0, 180 * DAY, 23 * HOUR, 180 * DAY - 23 * HOUR, -25 * HOUR, 46 * HOUR]
    assert [id_in_a_run(address, MARCH + start) for start in starts] == [1, 2, 1, 2, 3, 1]
    assert listed(address)[1].first_seen == pytest.approx(MARCH, abs=0.3)


@pytest.mark.parametrize("gallery", ["home.db", "memory"])
def test_the_streams_of_one_process_may_be_months_apart(gallery):
    with Tracker({"model": "colour", "gallery": gallery}) as tracker:
        ids = []
        for start in (0, 180 * DAY, HOUR, 180 * DAY + HOUR):
            ids.append(id_at(tracker, MARCH + start))
            tracker.reset()
            tracker._pipeline.session.flush()
    assert ids[0] != ids[1]
    assert ids[2:] == ids[:2]


def test_a_stream_meets_those_who_were_filmed_later_when_its_time_nears_theirs():
    assert id_in_a_run("home.db", MARCH + 4.5 * HOUR) == 1
    with Tracker({"model": "colour", "gallery": "home.db", "gallery_hours": 1}) as tracker:
        for hour in range(4):
            step(tracker, [], MARCH + hour * HOUR)
        assert id_at(tracker, MARCH + 4 * HOUR) == 1


def test_a_files_time_decides_for_a_live_tracker():
    ids = []
    for number, start in enumerate([0, 180 * DAY, 2 * HOUR]):
        script = VISIT + empty(0.1 * number)
        os.utime(video := write_video(script, f"{number}.avi"), (MARCH + start, MARCH + start))
        ids += ids_of(scripted_model(script).track(video, tracker=config(gallery="home.db")), script)[0]
    assert ids == [1, 2, 1]


def test_recordings_are_matched_by_their_time_whenever_the_command_runs(address):
    def id_on(day, name, padding):
        summary = track(name, {"gallery": address}, f"2026-{day}+00:00", **{name: VISIT + empty(padding)})
        return summary.visits[0].id

    assert id_on("03-01T09:00", "a", 0.1) == 1
    sql(address, "UPDATE reidplus_identities SET last_seen = last_seen - 3 * 86400")  # the next job starts late
    assert [id_on("09-01T09:00", "b", 0.2), id_on("03-02T08:00", "c", 0.3), id_on("02-28T10:00", "d", 0.4)] == [2, 1, 1]


@pytest.mark.parametrize("start", [7e8, 4e9])
def test_a_wrong_clock_deletes_nothing(address, start):
    id_in_a_run(address, time.time())
    for _ in range(2):
        id_in_a_run(address, start, retention_days=1)
    assert [one.sightings for one in listed(address).values()] == [1, 2]


def test_timestamps_that_are_no_dates_count_as_now():
    assert [id_in_a_run("home.db", start) for start in (0, 5 * DAY, time.time())] == [1, 1, 1]


def test_a_gallery_of_format_3_gets_its_footage_times(address, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:3])
        for id in (1, 2):
            columns = "id, class, first_seen, last_seen, revision"
            sql(address, f"INSERT INTO reidplus_identities ({columns}) VALUES (?, 'person', 2e9, 2e9 + 4, 0)", id)
            sql(address, "INSERT INTO reidplus_views (id, clean, photos) VALUES (?, 0, 0)", id)
        columns = "id, camera, first_seen, last_seen, number, began, first_second, last_second"
        values = "(1, 'door', 2e9, 2e9, 1, 1e9, 5, 8), (2, 'door', 2e9, 2e9 + 4, 2, NULL, NULL, NULL)"
        sql(address, f"INSERT INTO reidplus_sightings ({columns}) VALUES {values}")
    times = [(1e9 + 5, 1e9 + 8), (2e9, 2e9 + 4)]
    assert sql(address, "SELECT first_filmed, last_filmed FROM reidplus_identities ORDER BY id") == times
    with Gallery(address) as gallery:
        assert [(one.first_seen, one.last_seen) for one in gallery.sightings()] == times


def test_a_guessed_rate_gives_no_duration(address, said):
    model, file = scripted_model(script := walk(0, 100, 200, 6)), config(gallery=address)

    before = time.time()
    events = [e for figures in script for e in model.track(draw(figures), tracker=file, persist=True)[0].reid.events]
    events += model.predictor.trackers[0].pipeline.close()
    assert [(event.kind, math.isnan(event.seconds)) for event in events] == [("arrived", True), ("left", True)]
    assert all(before <= event.time <= time.time() for event in events)
    assert 'tracker="botsort_reidplus.yaml,frame_rate=5"' in said[0]
    (row,) = exported(address)
    assert (row["seconds"], row["last_seen"]) == ("", "")
    with Gallery(address) as gallery:
        assert math.isnan(gallery.sightings()[0].last_seen)
        gallery.report("page.html")
    assert re.search(r"v1: frames, [-\d]+ [:\d]+</p>", Path("page.html").read_text())
    assert "nan%" not in Path("page.html").read_text()


@pytest.mark.parametrize("stamped", [False, True])
def test_a_stored_duration_is_the_footages_however_fast_it_is_tracked(stamped):
    with Tracker({"model": "colour", "gallery": "home.db", "frame_rate": "auto" if stamped else 5}) as tracker:
        for number, figures in enumerate(walk(0, 100, 200, 6)):
            step(tracker, figures, MARCH + number / 5 if stamped else None)
    assert float(exported("home.db")[0]["seconds"]) == pytest.approx(11.8, abs=0.21)


periods = st.tuples(st.integers(0, 9), st.integers(0, 9)).map(lambda ends: Period(*sorted(ends)))


@given(st.lists(periods), st.lists(periods), periods)
def test_periods_are_counted_as_by_comparing_each(kept, removed, asked):
    counted = Periods()
    for period in removed + kept:
        counted.add(period)
    for period in removed:
        counted.remove(period)
    assert counted.overlapping(asked) == sum(period.overlaps(asked) for period in kept)
