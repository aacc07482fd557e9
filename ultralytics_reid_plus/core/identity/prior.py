"""The one prior: the log odds that an object is a known one and not a stranger, before anyone has looked at it.

A stranger is compared with every candidate, so each gets an equal share of the odds. One that was lost just here and
now gets more, and one that can't have come here gets none. The odds are then lowered until only the share of strangers
that the user allows would pass. They rise again where returns are far more common than strangers.
"""

from __future__ import annotations

import math

from ...common.settings import Settings
from ..parameters import Parameters, offset
from ..tracklet import Location
from .scores import Scorer

SAME, DIFFERENT = math.inf, -math.inf  # the odds of what someone has stated, or what can't be otherwise
_CHANCES = 1.5  # that a stranger's track has of an old id, in those of one comparison: by place too, and on each view


class Prior:
    def __init__(self, settings: Settings, params: Parameters, scorer: Scorer) -> None:
        self._p = params
        self._returns = self._strangers = 0.0  # among the latest arrivals
        self._for_ids = scorer.threshold(settings.wrong_id_rate / _CHANCES) + offset(settings, "reid_thresh", params)
        self._for_names = scorer.threshold(settings.wrong_name_rate) + offset(settings, "name_thresh", params)

    def arrive(self, returned: bool) -> None:
        """Count an arrival, so that the share of returns is known: it is near 1 in a room, and low in a street."""
        fade = 1 - 1 / self._p.arrivals
        self._returns = fade * self._returns + returned
        self._strangers = fade * self._strangers + (not returned)

    def of_name(self, names: int) -> float:
        return -math.log(max(names, 1)) - self._for_names

    def of_return(self, candidates: int, nearness: float = 0.0) -> float:
        """That it is one of so many `candidates`, whose `nearness` is known."""
        if nearness == DIFFERENT:
            return DIFFERENT
        p = self._p
        regulars = (self._returns + 1) / (p.usual_returns * self._strangers + 1)  # against a usual scene's
        share = 1 / max(candidates, 1) + math.exp(p.near_odds) * nearness
        return math.log(share) + min(math.log(max(regulars, 1)), p.doubt_odds / 2) - self._for_ids

    def of_staying(self, belief: float, away: float) -> float:
        """That a track is still on its object, by motion's `belief` in a box that came after `away` seconds.

        The longer it was away, the more it is like any return, which its looks must prove.
        """
        p = self._p
        spot = Location(0, 0, 0, 1, 0)
        nearness = self.nearness(spot, spot._replace(time=away))  # motion has explained how far it went
        by_motion = p.stay_odds + min(max(belief, 0), p.doubt_odds) / 2
        as_return = min(max(self.of_return(1), -p.doubt_odds), 0)
        return nearness * by_motion + (1 - math.exp(-away / p.near_seconds)) * as_return

    def nearness(self, there: Location, here: Location) -> float:
        """From 0 to 1: the density at `here` of a random walk from `there`. `DIFFERENT` if it is out of reach."""
        p = self._p
        gap = abs(here.time - there.time)
        size = (here.size + there.size) / 2
        shake = abs(here.travel - there.travel) / size
        distance = math.hypot(here.x - there.x, here.y - there.y) / size
        if distance > 1 + p.top_speed * gap + shake:
            return DIFFERENT
        radii = 1 + 2 * p.near_speed * gap + shake / 4  # in those of a box
        growth = math.log(here.size / there.size)
        return math.exp(-gap / p.near_seconds - 2 * (distance**2 + 4 * growth**2) / radii**2) / radii**2
