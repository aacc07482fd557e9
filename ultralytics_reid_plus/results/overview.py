"""The headline figures and the charts with which the live page and the hand-outs begin."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from .tables import HOUR, HourTotal, Presence, Visitor, hour_totals, seconds_present

MOST_BARS = 31
SHORT_STEPS = {5: "5 seconds", 10: "10 seconds", 30: "30 seconds", 60: "minute", 300: "5 minutes"}


class ChartBar(NamedTuple):
    label: str
    visitors: int
    visits: int  # those that began in it


class Overview(NamedTuple):
    classes: list[tuple[str, int]]  # how many individuals were seen of each, the commonest first
    visits: int
    start: float
    end: float
    busiest: HourTotal  # of all cameras together
    longest_id: int  # who was in view longest within one day
    longest_name: str | None
    longest_seconds: float
    charts: dict[str, list[ChartBar]]  # by title


def summarise(visitors: Mapping[int, Visitor], visits: Sequence[Presence], zone: tzinfo | None) -> Overview | None:
    """None if there are no visits. Each individual counts once, however many cameras and classes there are."""
    if not visits:
        return None
    visits = [Presence(visit.id, "", visit.start, visit.last) for visit in visits]
    hours = hour_totals(dict.fromkeys(visitors, Visitor(None, "")), visits, [], zone)
    start = min(visit.start for visit in visits)
    end = max(visit.end for visit in visits)
    arrivals = [datetime.fromtimestamp(visit.start, zone) for visit in visits]
    stays = defaultdict(list)
    for visit, arrival in zip(visits, arrivals, strict=True):
        stays[visit.id, arrival.date()].append(visit)
    longest_seconds, longest_id = max((seconds_present(own) or 0.0, id) for (id, _), own in stays.items())
    return Overview(
        classes=Counter(visitors[id].cls for id in sorted({visit.id for visit in visits})).most_common(),
        visits=len(visits),
        start=start,
        end=end,
        busiest=max(hours, key=lambda hour: hour.visitors),
        longest_id=longest_id,
        longest_name=visitors[longest_id].name,
        longest_seconds=longest_seconds,
        charts=_by_minute(visits, start, end, zone) | _by_hour(hours, arrivals, zone) | _by_day(stays),
    )


def _by_minute(visits: Sequence[Presence], start: float, end: float, zone: tzinfo | None) -> dict[str, list[ChartBar]]:
    """For footage that is too short for its hours to say much."""
    step = next((step for step in SHORT_STEPS if end - start < step * MOST_BARS), None)
    if step is None:
        return {}
    bars = []
    for first in range(int(start // step) * step, int(end) + 1, step):
        present = [visit for visit in visits if visit.start < first + step and visit.end >= first]
        label = datetime.fromtimestamp(first, zone).strftime("%H:%M:%S" if step < 60 else "%H:%M")
        begun = sum(visit.start >= first for visit in present)
        bars.append(ChartBar(label, len({visit.id for visit in present}), begun))
    return {f"Every {SHORT_STEPS[step]}": bars}


def _by_hour(
    hours: Sequence[HourTotal], arrivals: Sequence[datetime], zone: tzinfo | None
) -> dict[str, list[ChartBar]]:
    visitors = Counter[int]()
    for total in hours:
        visitors[datetime.fromtimestamp(total.hour, zone).hour] += total.visitors
    visits = Counter(arrival.hour for arrival in arrivals)
    title = "By hour" if hours[-1].hour - hours[0].hour < 24 * HOUR else "By hour, all days added up"
    return {title: [ChartBar(f"{hour:02}:00", visitors[hour], visits[hour]) for hour in range(24)]}


def _by_day(stays: Mapping[tuple[int, date], Sequence[Presence]]) -> dict[str, list[ChartBar]]:
    """A visit belongs to the day on which it began. One day alone has no chart."""
    visitors = Counter(day for _, day in stays)
    visits = Counter[date]()
    for (_, day), own in stays.items():
        visits[day] += len(own)
    span = (max(visitors) - min(visitors)).days + 1
    if span == 1:
        return {}
    days = [max(visitors) - timedelta(ago) for ago in reversed(range(min(span, MOST_BARS)))]
    title = "By day" if span <= MOST_BARS else f"By day, the last {MOST_BARS}"
    return {title: [ChartBar(f"{day.day} {day:%b}", visitors[day], visits[day]) for day in days]}
