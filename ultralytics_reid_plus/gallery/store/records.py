"""What passes between the stores and the rest."""

from __future__ import annotations

import hashlib
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...common.arrays import Floats
from ...common.measurements import same_vectors
from ...core.identity.camera import Statistics
from ...core.identity.matcher import Known
from ...core.parameters import Parameters
from ...core.tracklet import Tracklet, remembered
from ...core.visits import Visit
from ...formats.recording import Position

UNKNOWN_CAMERA = "\nunknown"  # of an appearance whose sightings are gone
DETAILED = 2000  # the latest identities, of which a process keeps the weight and the mean's length too
MOST_INCREMENTS = 60  # the reports of one visit whose views are kept apart while they wait for the store
UNKNOWN_COSINE = 0.5  # an encoder's `sample_cosine`, until it has been loaded and that is measured


class GalleryError(ValueError):
    """The gallery can't be used or can't do what was asked. The message names the cause and the fix."""


class UnavailableError(GalleryError):
    """The store failed for a reason that may pass, such as a lock or a full disk."""


class Period(NamedTuple):
    """A span of footage time, in seconds since the epoch, with both ends."""

    first: float
    last: float

    def widened(self, seconds: float) -> Period:
        return Period(self.first - seconds, self.last + seconds)

    def overlaps(self, other: Period) -> bool:
        return self.first <= other.last and other.first <= self.last

    def joined(self, other: Period | None) -> Period:
        return self if other is None else Period(min(self.first, other.first), max(self.last, other.last))


class Periods:
    """A collection of periods that counts those which overlap a period, in logarithmic time."""

    def __init__(self) -> None:
        self._firsts: list[float] = []  # both are sorted
        self._lasts: list[float] = []

    def __len__(self) -> int:
        return len(self._firsts)

    def add(self, period: Period) -> None:
        insort(self._firsts, period.first)
        insort(self._lasts, period.last)

    def remove(self, period: Period) -> None:
        del self._firsts[bisect_left(self._firsts, period.first)]
        del self._lasts[bisect_left(self._lasts, period.last)]

    def overlapping(self, period: Period) -> int:
        return bisect_right(self._firsts, period.last) - bisect_left(self._lasts, period.first)


@dataclass(frozen=True, eq=False)
class Encoder:
    """An encoder is known by its vectors of a few fixed patterns, so its file's name and format don't matter."""

    key: str
    label: str
    signature: Floats
    model: str | None = None  # JSON, from which it can be loaded again
    family: str | None = None  # of the class that it is recorded for
    sample_cosine: float = UNKNOWN_COSINE

    @classmethod
    def of(
        cls,
        signature: Floats,
        label: str,
        model: str | None = None,
        family: str | None = None,
        sample_cosine: float = UNKNOWN_COSINE,
    ) -> Encoder:
        key = hashlib.sha256(signature.astype("<f2").tobytes()).hexdigest()[:16]
        return cls(key, label, signature, model, family, sample_cosine)

    def same_as(self, other: Encoder) -> bool:
        return same_vectors(self.signature, other.signature)


@dataclass
class VisitReport:
    """A visit so far, and what has been seen of it since its last report."""

    id: int
    cls: str
    encoder: Encoder
    camera: str
    first_seen: float  # both by this machine's clock, when it was tracked
    last_seen: float
    token: str  # the same for all reports of one visit
    first_id: int  # the first that it was shown with
    span: tuple[Position, Position] | None = None  # in a recording
    views: list[Tracklet] = field(default_factory=list)  # one for each report, for `folded`
    pictures: list[bytes] = field(default_factory=list)
    thumbnail: bytes | None = None
    moved: bool = False  # what was stored of it is of `id`, and not of the name that it had then
    learned: Statistics | None = None  # by its camera, by now
    trace: str | None = None  # a `sightings.Trace`, of a visit with a final id
    filmed: float | None = None  # when it began, if its footage is dated
    seconds: float | None = None  # none if the frame rate is a guess
    absorbed: list[str] = field(default_factory=list)  # tokens of sightings that turned out to be part of this one

    @classmethod
    def of(cls, visit: Visit[Any], kind: str, encoder: Encoder, token: str, first_id: int) -> VisitReport:
        first, last = visit.first, visit.last
        span = first.position and (first.position, last.position)
        times = first.time, last.time
        return cls(visit.id, kind, encoder, visit.camera, *times, token, first_id, span, seconds=float(visit.seconds))

    @property
    def period(self) -> Period:
        """In which it was filmed. Footage with no date counts as filmed when it was tracked."""
        if self.span:
            return Period(*(position.recording.began + position.second for position in self.span))
        if self.filmed is not None:
            return Period(self.filmed, self.filmed + (self.seconds or 0))
        return Period(self.first_seen, max(self.first_seen, self.last_seen))

    @property
    def clean(self) -> bool:
        return any(views.clean for views in self.views)

    def add(self, appearances: Sequence[Tracklet]) -> None:
        self.views += filter(
            None, [folded(None, [appearance._replace(camera=self.camera) for appearance in appearances])]
        )

    def join(self, later: VisitReport, increments: int = MOST_INCREMENTS) -> None:
        """Only the latest `increments` of its views stay apart."""
        if later.thumbnail and (not self.thumbnail or later.clean):
            self.thumbnail = later.thumbnail
        views = later.views if later.encoder.key != self.encoder.key else self.views + later.views
        self.views = []
        self.add(views[:-increments])
        self.views += views[-increments:]
        self.id = later.id
        self.cls = later.cls
        self.encoder = later.encoder
        self.last_seen = later.last_seen
        self.span = later.span
        self.seconds = later.seconds
        self.pictures = self.pictures + later.pictures
        self.moved = self.moved or later.moved
        self.learned = later.learned or self.learned
        self.absorbed = self.absorbed + later.absorbed


def enqueue(waiting: dict[str, VisitReport], report: VisitReport, increments: int = MOST_INCREMENTS) -> None:
    """Add a report to those that wait, by token. It is put behind the sightings that it absorbs."""
    if report.token not in waiting:
        waiting[report.token] = report
        return
    waiting[report.token].join(report, increments)
    if report.absorbed:
        waiting[report.token] = waiting.pop(report.token)


def folded(appearance: Tracklet | None, increments: Iterable[Tracklet]) -> Tracklet | None:
    """A stored appearance after more views. Each step is rounded as in the store, so batching changes nothing."""
    for increment in increments:
        appearance = remembered(appearance, increment, Parameters.memory)
        mean = appearance.mean.astype(np.float16).astype(np.float32)
        appearance = Tracklet(mean, float(np.float32(appearance.weight)), appearance.clean, camera=appearance.camera)
    return appearance


class Merge(NamedTuple):
    """Also how a deletion is told: `into` is then None."""

    id: int
    into: int | None


class Entry(NamedTuple):
    """An identity, as much as matching needs."""

    id: int
    cls: str
    name: str | None
    first_seen: float | None
    last_seen: float | None
    filmed: Period | None
    appearance: Tracklet | None  # of its learned views
    known: Known | None = None  # what people taught of a name


@dataclass
class StoreChanges:
    revision: int
    encoders: dict[str, Encoder] = field(default_factory=dict)  # by class
    entries: list[Entry] = field(default_factory=list)
    gone: list[Merge] = field(default_factory=list)  # an id may be among later entries again, after an `undo`


class Listing(NamedTuple):
    id: int
    name: str | None
    recognised: bool  # the name is that of another identity, which this one was recognised as
    cls: str
    first_seen: float | None
    last_seen: float | None
    enrolled: int
    sightings: int
    file: str | None = None  # the recording of its latest sighting
    second: float | None = None  # at which that begins in it


class Sighting(NamedTuple):
    id: int
    camera: str
    first_seen: float
    last_seen: float  # NaN if its frame rate was not known
    number: int  # of the visit
    file: str | None = None
    first_frame: int | None = None
    last_frame: int | None = None
    first_second: float | None = None  # in the footage
    last_second: float | None = None


class Correction(NamedTuple):
    number: int
    visits: list[int]
    id: int  # that they were given to
    name: str | None  # of that id
    denied: str | None  # the name that they were said not to be
    former: str | None = None  # the name that the id had, if this only renamed it
    said: str = ""  # the command, unless it was `name` or `reject`

    def __str__(self) -> str:
        if self.said:
            return self.said
        if self.former:
            return f"id {self.id}: no longer called {self.former}"
        what = ", ".join(f"v{visit}" for visit in self.visits[:5]) + ", ..." * (len(self.visits) > 5)
        whose = f"{self.name} (id {self.id})" if self.name else f"id {self.id}"
        return f"{what or 'what was learned before'}: {whose}" + (f", and not {self.denied}" if self.denied else "")


@dataclass(frozen=True)
class Enrolment:
    id: int
    added: int
    skipped: dict[str, str]  # each file, or "image <place>", with the reason


class NameCheck(NamedTuple):
    name: str
    photos: int  # that were asked for
    recognised: int  # of those, by the name's other photos
    confused: list[str]  # names that some of them would get

    def __str__(self) -> str:
        if self.photos == 1:
            text = "one photo can't be checked; add more"
        else:
            text = f"{self.recognised} of {self.photos} photos are recognised by the others"
            text += "; add more that are like the camera's view" * (2 * self.recognised <= self.photos)
        return f"{self.name}: {text}." + f" It is easily confused with {', '.join(self.confused)}." * bool(
            self.confused
        )


class Hit(NamedTuple):
    id: int
    name: str | None
    similarity: float
    match: bool  # it scores as a name would have to
    sighting: Sighting | None  # the one that is most like the photo


def pack(vectors: Floats) -> bytes:
    return vectors.astype("<f2").tobytes()


def unpack(blob: bytes, rows: int) -> Floats:
    return np.frombuffer(blob, "<f2").reshape(rows, -1).astype(np.float32)


def brief_appearance(vector: Floats, camera: str, id: int) -> Tracklet:
    """Of an identity of which only the direction is at hand, with a usual visit's weight."""
    return Tracklet(vector.astype(np.float32), 5.0, camera=camera, id=id)


def check_encoder(cls: str, stored: Encoder | None, used: Encoder) -> None:
    if stored is not None and not stored.same_as(used):
        raise GalleryError(
            f"The gallery's vectors of class '{cls}' were made by another encoder, '{stored.label}', and can't be "
            f"compared with those of '{used.label}'. Use that model and its preprocessing, or make a "
            "new gallery from this one's pictures with 'reidplus gallery reencode'."
        )
