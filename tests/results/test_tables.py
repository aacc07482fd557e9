"""The totals by identity, by hour and by move."""

import math
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from runs import table, track
from scenes import empty, walk

from ultralytics_reid_plus.results.passages import Passage
from ultralytics_reid_plus.results.tables import Presence, Visitor, real_time, tables_of, write_table
from ultralytics_reid_plus.results.travel import Odometer

UTC = ZoneInfo("UTC")


def tables(*visits, passages=(), zone=UTC, **visitor):
    visitors = defaultdict(lambda: Visitor(**{"name": None, "cls": "person"} | visitor))
    return tables_of(visitors, [Presence(*visit) for visit in visits], passages, zone)


def test_time_on_two_cameras_at_once_counts_once():
    (total,) = tables((1, "a", 0, 47), (1, "b", 1, 46), (1, "b", 100, 103)).identities
    assert (total.first_seen, total.last_seen, total.visits, total.seconds) == (0, 103, 3, 50)
    assert total.cameras == ("a", "b")


@pytest.mark.parametrize(
    ("visits", "moves"),
    [
        ("a 0 10, b 15 20, a 40 50", ["ab", "ba"]),
        ("a 0 10, a 30 40", []),
        ("a 0 10, b 8 20", []),
        ("a 0 10, b 8 20, c 15 30", []),
        ("a 0 47, b 1 45, c 60 70", ["ac"]),
        ("a 0 47, b 1 45, b 60 70, a 61 70", []),
        ("a 0 10, b 8 20, a 40 50", ["ba"]),
        ("a 0 nan, b 8 20", []),
    ],
)
def test_being_on_two_cameras_at_once_is_no_move(visits, moves):
    rows = [(1, camera, float(start), float(end)) for camera, start, end in map(str.split, visits.split(","))]
    assert [move.origin + move.destination for move in tables(*rows).moves] == moves


def test_a_zone_around_others_hides_no_move():
    stays = [Passage(1, "a", place, "stay", None, *times) for place, *times in [("floor", 0, 99), ("till", 30, 40)]]
    passages = [*stays, Passage(1, "a", "door", "crossing", "in", 5, 5)]
    moves = tables((1, "a", 0, 99), passages=passages, name="Ann").moves
    assert moves == [(1, "Ann", "a: door", "a: till", 5, 30, "place")]


@pytest.mark.parametrize(
    ("zone", "start", "hours"),
    [
        ("Europe/Paris", "2026-10-25T01:30+02:00", ["01:00+02:00", "02:00+02:00", "02:00+01:00"]),
        ("Europe/Paris", "2026-03-29T00:30+01:00", ["00:00+01:00", "01:00+01:00", "03:00+02:00"]),
        ("Asia/Kathmandu", "2026-03-01T23:30+05:45", ["23:00+05:45", "00:00+05:45", "01:00+05:45"]),
    ],
)
def test_a_visit_is_shared_among_local_hours(zone, start, hours):
    first = datetime.fromisoformat(start).timestamp()
    rows = tables((1, "a", first, first + 9000), zone=ZoneInfo(zone)).hours
    assert [real_time(row.hour, ZoneInfo(zone)).isoformat(timespec="minutes")[11:] for row in rows] == hours
    assert [(row.visitors, row.new, row.seconds) for row in rows] == [(1, 1, 1800), (1, 0, 3600), (1, 0, 3600)]


def test_the_hours_agree_with_counting_second_by_second():
    random = np.random.default_rng(0)
    present = np.zeros((20, 4 * 3600), bool)  # [id, second]
    visits = []
    for id, start, length in random.integers([0, 0, 1], [20, 12_000, 1200], (80, 3)).tolist():
        visits.append((id, "a", start + 0.001, start + length))
        present[id, start : start + length] = True
    hours = present.reshape(20, 4, 3600).swapaxes(0, 1)
    for row, hour in zip(tables(*visits, returning=True).hours, hours, strict=True):
        assert (row.visitors, row.new, row.peak) == (hour.any(axis=1).sum(), 0, hour.sum(axis=0).max())
        assert row.seconds == pytest.approx(hour.sum(), abs=0.1)


def test_what_an_unknown_length_hides_stays_empty():
    made = tables((1, "=a", 60, math.nan))
    for name in ("identities.csv", "hours.csv"):
        write_table(Path(name), name, made, UTC)
    (identity,) = table(".", "identities")
    (hour,) = table(".", "hours")
    assert (identity["seconds"], identity["cameras"], identity["returning"]) == ("", "'=a", "0")
    assert list(hour.values()) == ["1970-01-01T00:00:00+00:00", "'=a", "", "person", "", "1", "1", "", "", ""]


def travel(scales, **paths):
    """Each camera's path is an x for each frame at 10 fps, or NaN while the object is out of sight."""
    odometer = Odometer(scales)
    for camera, xs in paths.items():
        frames = np.flatnonzero(~np.isnan(xs))
        ltwh = np.array([(xs[frame], 0, 40, 100) for frame in frames])
        odometer.observe(camera, frames, frames / 10, np.ones_like(frames), ltwh)
    return odometer.travels()[1]


def test_distance_leaves_out_jitter_absences_and_a_second_cameras_view():
    jitter = np.random.default_rng(0).normal(0, 1.5, 601)
    stroll = np.linspace(0, 300, 601)
    assert travel({}, a=jitter) == (0, 60, "px")
    assert travel({}, a=stroll + jitter).distance == pytest.approx(300, abs=5)
    assert travel({}, a=np.r_[stroll, np.full(30, np.nan), stroll])[:2] == pytest.approx((600, 120))
    assert travel({"a": 0.01, "b": 0.005}, a=stroll, b=2 * stroll, c=stroll) == (pytest.approx(3), 60, "m")


def test_a_run_counts_in_named_directions_and_measures_by_its_ruler():
    Path("places.yaml").write_text(
        "door:\n  gate: {line: [[200, 0], [200, 240]], right: in, left: out}\n"
        "  ruler: {line: [[0.25, 0.5], [0.75, 0.5]], metres: 6}\n"
    )
    track(
        door=walk(0, 60, 300, 3) + empty(2) + walk(0, 400, 160, 3),
        yard=empty(20) + walk(0, 60, 300, 3),
        places="places.yaml",
    )
    (identity,) = table(name="identities")
    assert (float(identity["distance"]), float(identity["speed"])) == pytest.approx((12, 12 / 5.8), rel=0.02)
    assert (identity["unit"], identity["cameras"]) == ("m", "door, yard")
    rows = [(row["camera"], row["place"], row["direction"], row["crossings"]) for row in table(name="hours")]
    assert rows == [
        ("door", "", "", ""),
        ("door", "gate", "in", "1"),
        ("door", "gate", "out", "1"),
        ("yard", "", "", ""),
    ]
    assert [(row["id"], row["from"], row["to"]) for row in table(name="moves")] == [("1", "door", "yard")]
