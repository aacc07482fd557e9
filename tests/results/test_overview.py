import math
from datetime import timezone

from ultralytics_reid_plus.results.overview import summarise
from ultralytics_reid_plus.results.tables import HOUR, Presence, Visitor


def test_one_on_two_cameras_counts_once_and_days_without_visits_are_shown():
    visitors = {1: Visitor("Ann", "person"), 2: Visitor(None, "cat"), 3: Visitor("Not seen", "cat")}
    nine = 9 * HOUR
    visits = [
        Presence(1, "door", nine, nine + 40),
        Presence(1, "yard", nine + 10, nine + 47),
        Presence(2, "yard", nine + 20, nine + 30),
        Presence(2, "door", nine + 49 * HOUR, math.nan),
    ]
    overview = summarise(visitors, visits, timezone.utc)
    assert overview.classes == [("person", 1), ("cat", 1)]
    assert (overview.busiest.hour, overview.busiest.visitors, overview.busiest.peak) == (nine, 2, 2)
    assert (overview.longest_name, overview.longest_seconds) == ("Ann", 47)
    assert overview.charts["By day"] == [("1 Jan", 2, 3), ("2 Jan", 0, 0), ("3 Jan", 1, 1)]
    assert overview.charts["By hour, all days added up"][9:11] == [("09:00", 2, 3), ("10:00", 1, 1)]
    assert summarise(visitors, [], None) is None
