"""One stream's tie to a gallery: its ids, the identities that others know, names, and reporting what it sees."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ...arrays import Floats
from ...config import Settings
from .. import naming
from ..calibration import Calibration
from ..memory import Identity, Space
from ..naming import Names
from ..tracklet import DISAGREE, Tracklet
from . import hub
from .records import LAST_ID, Encoder, Merge, Visit

LEAST_SECONDS, LEAST_FRAMES = 0.6, 5  # a shorter track is a flicker, and is not stored
REPORT_SECONDS = 1.0  # of footage or of real time, whichever passes first


@dataclass
class _Stay:
    """An identity's time on one track."""

    id: int
    first_seen: float
    last_seen: float
    began: float  # in the stream's time
    frames: int = 0
    reported: tuple[float, float] | None = None  # the stream's time and the real time
    pictured: bool = False
    seen_as: int = 0


class Link:
    def __init__(self, address: str, settings: Settings, encoder_of: Callable[[Space], Encoder]) -> None:
        self._settings, self._encoder_of = settings, encoder_of
        self.hub = hub.connect(address, settings, self)
        self.camera = "camera"
        self._encoders: dict[Space, Encoder] = {}
        self._stays: dict[Tracklet, _Stay] = {}
        self._news = self.hub.mirror.news_count
        self._listed = self.hub.mirror.names
        self._now = 0.0

    def next_id(self) -> int:
        return self.hub.next_id() or self.hub.temporary_id()

    def count(self, space: Space) -> int:
        return self.hub.mirror.count(self._shared(space))

    def names(self, space: Space) -> Names | None:
        return self.hub.mirror.names.get(self._shared(space))

    def nearest(self, tracklet: Tracklet, query: Floats, count: int, here: Callable[[int], bool]) -> list[Identity]:
        """The identities most like a track, but for those that this stream has `here`."""
        mirror, own = self.hub.mirror, tracklet.identity
        found = [known for known in mirror.nearest(self._shared(own.space), query, 2 * count) if not here(known.id)]
        if tracklet.young(self._now) and (since := mirror.first_seen(own.id)):
            # Two cameras that meet someone at once would each give way to the other. Only the later does.
            found = [known for known in found if (known.first_seen, known.id) < (since, own.id)]
        return [Identity(own.space, known.id, known.appearance) for known in found[:count]]

    def news(self) -> list[Merge]:
        """Merges and deletions since the last call."""
        if self._news == self.hub.mirror.news_count:
            return []
        self._news, merges = self.hub.mirror.news(self._news)
        return merges

    def name(
        self, viewed: Collection[Tracklet], tracklets: list[Tracklet], calibration: Callable[[Space], Calibration]
    ) -> None:
        """Check the names of the tracks that have a new view, or of all if the gallery's names changed."""
        changed, self._listed = self._listed is not self.hub.mirror.names, self.hub.mirror.names
        if not self._listed and not changed:
            return
        for tracklet in tracklets if changed else viewed:
            identity = tracklet.identity
            names = self.names(identity.space) if identity.space.encoder else None
            query, weight = tracklet.portrait()
            if names is None or query is None:
                identity.name = None
                continue
            own = calibration(identity.space)
            name = naming.review(identity, query, weight, names, own, self._settings.name_thresh)
            is_new = name is not None and (identity.name is None or identity.name.id != name.id)
            rivals = (t.identity.name for t in tracklets if t.visible and t is not tracklet)
            if name and is_new and any(r and r.id == name.id and name.score < r.score + naming.MARGIN for r in rivals):
                name = None
            identity.name = name
        _keep_names_single(tracklets)

    def report(self, tracklets: list[Tracklet], merged: dict[int, int], now: float) -> None:
        """Tell the gallery of the tracks that are due, that changed identity, or that ended."""
        self._now, clock = now, time.time()
        stays, self._stays = self._stays, {}
        for tracklet in tracklets:
            identity, stay = tracklet.identity, stays.get(tracklet)
            if not 0 < identity.id <= LAST_ID or not identity.space.encoder:
                continue
            if stay is not None and merged.get(stay.id) == identity.id:
                if stay.reported:
                    self.hub.merge(stay.id, identity.id)
                stay.id = identity.id
            if stay is None or stay.id != identity.id:
                stay = _Stay(identity.id, clock, clock, now)
            else:
                del stays[tracklet]
            self._stays[tracklet] = stay
            if tracklet.visible:
                stay.last_seen, stay.frames = clock, stay.frames + 1
            if self._due(stay, tracklet, clock):
                self._send(tracklet, stay)
        for tracklet, stay in stays.items():
            if stay.reported:
                self._send(tracklet, stay)

    def report_all(self) -> None:
        for tracklet, stay in list(self._stays.items()):
            if stay.reported:
                self._send(tracklet, stay)

    def restart(self) -> None:
        self.report_all()
        self._stays = {}

    def _due(self, stay: _Stay, tracklet: Tracklet, clock: float) -> bool:
        if stay.reported is None:
            lasting = tracklet.place.time - stay.began >= LEAST_SECONDS - 1e-6 and stay.frames >= LEAST_FRAMES
            return lasting and tracklet.embedding is not None
        if not tracklet.visible:
            return stay.last_seen > stay.reported[1]
        return max(self._now - stay.reported[0], clock - stay.reported[1]) >= REPORT_SECONDS

    def _send(self, tracklet: Tracklet, stay: _Stay) -> None:
        identity = tracklet.identity
        if not identity.space.encoder:
            return
        visit = Visit(
            stay.id, tracklet.cls, self._encoder(identity.space), self.camera, stay.first_seen, stay.last_seen
        )
        if identity.id == stay.id and tracklet.agreement >= DISAGREE:  # views in dispute may be someone else's
            views = list(tracklet.unreported)
            tracklet.unreported.clear()
            for view in views:
                visit.views.add(view)
            best = max(views, key=lambda view: (view.clean, view.weight), default=None)
            if best is not None and best.picture and not stay.pictured:
                visit.thumbnail, stay.pictured = best.picture(), best.clean
            if (seen_as := identity.name.id if identity.name else 0) != stay.seen_as and seen_as != identity.id:
                visit.seen_as = stay.seen_as = seen_as
        stay.reported = self._now, time.time()
        self.hub.report(visit)

    def _encoder(self, space: Space) -> Encoder:
        if space not in self._encoders:
            self._encoders[space] = self.hub.mirror.known_as(self._encoder_of(space))
        return self._encoders[space]

    def _shared(self, space: Space) -> Space:
        return Space(self._encoder(space).key, space.family)


def _keep_names_single(tracklets: list[Tracklet]) -> None:
    """A name is on one box of a frame: the one that is most like it."""
    named = [(t.identity.name, t.identity) for t in tracklets if t.visible and t.identity.name]
    taken = set()
    for name, identity in sorted(named, key=lambda pair: -pair[0].score):
        if name.id in taken:
            identity.name = None
        taken.add(name.id)
