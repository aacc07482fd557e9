"""What a gallery keeps of each camera: its statistics, and in its latest sightings its cohort."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...common.classes import Space
from ...common.settings import Settings
from ...core.identity.camera import Camera, Cohort, Spreads, Statistics
from ...core.identity.matcher import Matcher
from ...core.parameters import Parameters
from ...core.tracklet import Tracklet
from .database import Database
from .records import Encoder, unpack

COHORTS = 256  # cameras, the latest, whose cohorts are kept in memory
_PARAMETERS = Parameters()


class Cameras(NamedTuple):
    """Those of one space, by name."""

    statistics: dict[str, Statistics]
    cohorts: dict[str, Cohort]

    def camera(self, name: str) -> Camera:
        return Camera(_PARAMETERS, self.cohorts.get(name), self.statistics.get(name))

    def matcher(self, name: str, encoder: Encoder, settings: Settings) -> Matcher:
        """The matcher of the camera `name`."""
        matcher = Matcher(settings, _PARAMETERS, encoder.sample_cosine, encoder.family or "", self.camera(name))
        matcher.name = name
        matcher.cohorts = self.cohorts
        return matcher

    def scene_matcher(self, encoder: Encoder, settings: Settings) -> Matcher:
        """A matcher for tracklets of all cameras. It expects what the camera with most views has learned."""
        fullest = max(self.statistics, key=lambda name: self.statistics[name].spreads, default="")
        return self.matcher(fullest, encoder, settings)

    def meet(self, appearance: Tracklet) -> None:
        name = appearance.camera
        self.cohorts[name] = self.cohorts.get(name, Cohort()).joined(appearance, _PARAMETERS.acquaintances)
        if len(self.cohorts) > COHORTS:
            del self.cohorts[next(other for other in self.cohorts if other != name)]


def none() -> Cameras:
    return Cameras({}, {})


def write(database: Database, name: str, space: Space, statistics: Statistics) -> None:
    arrivals = json.dumps({route: row.round(4).tolist() for route, row in statistics.arrivals.items()})
    database.run("DELETE FROM reidplus_cameras WHERE camera = ? AND encoder = ? AND family = ?", name, *space)
    values = (name, *space, arrivals, *statistics.spreads)
    database.run(f"INSERT INTO reidplus_cameras VALUES ({', '.join('?' * len(values))})", *values)


def read(database: Database, encoders: Mapping[str, Encoder]) -> dict[Space, Cameras]:
    """`encoders` has that of each class. A space's encoder is its `key`."""
    found: dict[Space, Cameras] = defaultdict(none)
    for name, encoder, family, text, *spreads in database.run("SELECT * FROM reidplus_cameras"):
        arrivals = {route: np.array(row) for route, row in json.loads(text).items()}
        found[Space(encoder, family)].statistics[name] = Statistics(Spreads(*spreads), arrivals)
    latest = "SELECT camera FROM reidplus_sightings GROUP BY camera ORDER BY MAX(number) DESC LIMIT ?"
    for (name,) in reversed(list(database.run(latest, COHORTS))):
        for space, cohort in _cohorts(database, name, encoders).items():
            found[space].cohorts[name] = cohort
    return dict(found)


def of_encoder(database: Database, encoders: Mapping[str, Encoder], encoder: Encoder) -> Cameras:
    spaces = [Space(own.key, encoder.family or "") for own in encoders.values() if own.same_as(encoder)]
    found = read(database, encoders)
    return next((found[space] for space in spaces if space in found), none())


def _cohorts(database: Database, name: str, encoders: Mapping[str, Encoder]) -> dict[Space, Cohort]:
    rows = database.run(
        "SELECT id, class, vector, weight FROM reidplus_sightings JOIN reidplus_identities own USING (id) "
        "WHERE reidplus_sightings.camera = ? AND vector NOTNULL ORDER BY number DESC LIMIT ?",
        *(name, 8 * _PARAMETERS.acquaintances),
    )
    members: dict[Space, dict[int, Tracklet]] = defaultdict(dict)
    for id, cls, blob, weight in rows:
        encoder = encoders[cls]
        own = members[Space(encoder.key, encoder.family or "")]
        if len(blob) == 2 * encoder.signature.shape[1] and len(own) < _PARAMETERS.acquaintances:
            own.setdefault(id, Tracklet(unpack(blob, 1)[0], weight, id=id))
    return {space: Cohort.of([*own.values()][::-1]) for space, own in members.items()}
