"""One stream's use of a gallery: its ids, the identities that others know, names, and reporting what it sees."""

from __future__ import annotations

import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from ..common import limits
from ..common.arrays import Floats
from ..common.classes import Space
from ..common.settings import Settings
from ..core.calibration import Calibration
from ..core.memory import Identity, IdentityState, Name
from ..core.parameters import Parameters
from ..core.track import Track
from . import naming
from .records import Encoder, Merge, Visit, check_encoder
from .sync import Sync, connect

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


class Session:
    def __init__(
        self, settings: Settings, params: Parameters, signature: Callable[[Space], tuple[str, Floats]]
    ) -> None:
        self._settings, self._params, self._signature = settings, params, signature
        self.camera = settings.camera if isinstance(settings.camera, str) else (settings.camera or ["frames"])[0]
        self._encoders: dict[Space, Encoder] = {}
        self._stays: dict[Track, _Stay] = {}
        self._sent: OrderedDict[int, tuple[float, float]] = OrderedDict()  # by id: the stream's time and the real time
        self._now, self._news, self._connected, self.is_open = 0.0, 0, False, False
        self._highest = 0  # id given, which a copy in another process must not get again from `memory`
        self._listed: object = None
        self._told: set[int] = set()  # and those that others merged, on this frame
        self._own: set[int] = set()  # ids that this stream merged, and has reported already
        self._connect()

    def __getstate__(self) -> dict[str, object]:
        self.flush()
        return vars(self) | {"sync": None, "_listed": None, "_connected": False, "is_open": False}

    def open(self, classes: Mapping[str, Space]) -> None:
        """Reserve ids, unless the gallery has another encoder's vectors for one of the classes."""
        if not self._connected:
            self._connect()
        try:
            for cls in classes.keys() & self.sync.cache.encoders.keys():
                check_encoder(cls, self.sync.cache.encoders[cls], self._encoder(classes[cls]))
            self.sync.start(self._highest)
        except ValueError:
            self.close()
            raise
        self.is_open = True

    def flush(self) -> None:
        if self._connected:
            self.report_all()
            self.sync.flush()

    def restart(self) -> None:
        if self._connected:
            self.report_all()
        self._stays = {}
        self._sent.clear()

    def close(self) -> None:
        self.restart()
        if self._connected:
            self._connected = self.is_open = False
            self.sync.leave(self)

    def next_id(self) -> int:
        return self.stored_id() or self.sync.temporary_id()

    def stored_id(self) -> int | None:
        self._highest = max(self._highest, (id := self.sync.next_id()) or 0)
        return id

    def count(self, space: Space) -> int:
        return self.sync.cache.count(self._shared(space))

    def stranger_cosine(self, space: Space, prior: float) -> float:
        names = self.sync.cache.names.get(self._shared(space))
        return names.stranger_cosine(prior) if names else prior

    def nearest(self, track: Track, query: Floats, count: int, here: Callable[[int], bool]) -> list[Identity]:
        """The identities most like a track, but for those that this stream has `here`."""
        cache, own = self.sync.cache, track.identity
        found = [known for known in cache.nearest(self._shared(own.space), query, 2 * count) if not here(known.id)]
        if track.young(self._now) and (since := cache.first_seen(own.id)):
            # Two cameras that meet someone at once would each give way to the other. Only the later does.
            found = [known for known in found if (known.first_seen, known.id) < (since, own.id)]
        return [Identity(own.space, known.id, known.appearance, IdentityState.ABSENT) for known in found[:count]]

    def news(self) -> list[Merge]:
        """The merges and deletions that others made since the last call."""
        self._news, merges = self.sync.cache.news(self._news)
        self._told = {merge.id for merge in merges}
        news = [merge for merge in merges if merge.id not in self._own]
        self._own -= self._told
        return news

    def review_names(
        self, viewed: Collection[Track], tracks: list[Track], calibration: Callable[[Space], Calibration]
    ) -> dict[Track, Name | None]:
        """Check the names of the tracks that have a new view, or of all if the gallery's names changed."""
        listed, before = self.sync.cache.names, self._listed
        if not listed and listed is before:
            return {}
        self._listed, given = listed, {track: track.identity.name for track in tracks}
        for track in viewed if listed is before else tracks:
            space, given[track] = track.identity.space, None
            if space.encoder and (names := listed.get(self._shared(space))):
                rivals = [name for other, name in given.items() if name and other.visible]
                given[track] = naming.review(track, names, rivals, calibration(space), self._settings.name_thresh)
        return naming.once_each(given)

    def report(self, tracks: list[Track], merged: dict[int, int], now: float) -> None:
        """Tell the gallery of the tracks that are due, that changed identity, or that ended."""
        self._now, clock = now, time.time()
        stays, self._stays = self._stays, {}
        for track in tracks:
            identity, stay = track.identity, stays.get(track)
            if not 0 < identity.id <= limits.STORED_IDS or not identity.space.encoder:
                continue
            if stay is not None and merged.get(stay.id) == identity.id:
                if stay.reported and stay.id not in self._told:
                    self._own.add(stay.id)
                    self.sync.merge(stay.id, identity.id)
                stay.id = identity.id
            if stay is None or stay.id != identity.id:
                stay = _Stay(identity.id, clock, clock, now)
            else:
                del stays[track]
            self._stays[track] = stay
            if track.visible:
                stay.last_seen, stay.frames = clock, stay.frames + 1
            if self._due(stay, track, clock):
                self._send(track, stay)
        self.report_all(stays)
        # A file plays faster than real time, so what this stream saw ages by its own clock too.
        while self._sent and now - next(iter(self._sent.values()))[0] > self._settings.matched_seconds + REPORT_SECONDS:
            id, (_, seen) = self._sent.popitem(last=False)
            self.sync.cache.outdate(id, seen)

    def report_all(self, stays: dict[Track, _Stay] | None = None) -> None:
        for track, stay in list((self._stays if stays is None else stays).items()):
            if stay.reported:
                self._send(track, stay)

    def _connect(self) -> None:
        self.sync: Sync = connect(str(self._settings.gallery), self._settings, self)
        self._news, self._listed = self.sync.cache.news_count, None
        self._connected = True

    def _due(self, stay: _Stay, track: Track, clock: float) -> bool:
        if stay.reported is None:
            lasting = track.place.time - stay.began >= LEAST_SECONDS - 1e-6 and stay.frames >= LEAST_FRAMES
            return lasting and track.embedding is not None
        if not track.visible:
            return stay.last_seen > stay.reported[1]
        return max(self._now - stay.reported[0], clock - stay.reported[1]) >= REPORT_SECONDS

    def _send(self, track: Track, stay: _Stay) -> None:
        identity = track.identity
        if not identity.space.encoder:
            return
        visit = Visit(stay.id, track.cls, self._encoder(identity.space), self.camera, stay.first_seen, stay.last_seen)
        if identity.id == stay.id:
            for view in (views := track.take_unsynced(self._now)):
                visit.views.add(view)
            best = max(views, key=lambda view: (view.clean, view.weight), default=None)
            if best is not None and best.picture and not stay.pictured:
                visit.thumbnail, stay.pictured = best.picture(), best.clean
            if (seen_as := identity.name.id if identity.name else 0) != stay.seen_as and seen_as != identity.id:
                visit.seen_as = stay.seen_as = seen_as
        stay.reported = self._now, time.time()
        self.sync.report(visit)
        self._sent[stay.id] = track.place.time, stay.last_seen
        self._sent.move_to_end(stay.id)
        if len(self._sent) > self._settings.gallery_size:
            self._sent.popitem(last=False)

    def _encoder(self, space: Space) -> Encoder:
        if space not in self._encoders:
            self._encoders[space] = Encoder.of(*self._signature(space))
        return self._encoders[space]

    def _shared(self, space: Space) -> Space:
        return Space(self.sync.cache.key(self._encoder(space)), space.family)
