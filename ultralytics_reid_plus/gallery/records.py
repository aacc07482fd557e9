"""What passes between the stores and the rest."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.classes import Space
from ..common.measurements import same_vectors
from ..common.recording import Position
from ..core.memory import Appearance
from .cameras import Camera
from .naming import Known


class GalleryError(ValueError):
    """The gallery can't be used or can't do what was asked. The message names the cause and the fix."""


class UnavailableError(GalleryError):
    """The store failed for a reason that may pass, such as a lock or a full disk."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """An encoder is known by its vectors of a few fixed patterns, so its file's name and format don't matter."""

    key: str
    label: str
    signature: Floats
    model: str | None = None  # JSON, from which it can be loaded again; format 1 recorded none
    family: str | None = None  # of the class that it is recorded for

    @classmethod
    def of(cls, signature: Floats, label: str, model: str | None = None, family: str | None = None) -> Encoder:
        return cls(hashlib.sha256(signature.astype("<f2").tobytes()).hexdigest()[:16], label, signature, model, family)

    def same_as(self, other: Encoder) -> bool:
        return same_vectors(self.signature, other.signature)


@dataclass
class Visit:
    """What one camera has seen of an identity since it last reported."""

    id: int
    cls: str
    encoder: Encoder
    camera: str
    first_seen: float
    last_seen: float
    token: str  # the same for all reports of one stay
    first_id: int  # the first that it was shown with
    span: tuple[Position, Position] | None = None  # in a recording
    views: Appearance = field(default_factory=Appearance)
    pictures: list[bytes] = field(default_factory=list)
    thumbnail: bytes | None = None
    moved: bool = False  # what was stored of it is of `id`, and not of the name that it had then
    learned: Camera | None = None  # what its camera has learned by now

    def join(self, later: Visit) -> None:
        if later.thumbnail and (not self.thumbnail or later.views.clean):
            self.thumbnail = later.thumbnail
        if later.encoder.key != self.encoder.key:  # its class changed, and with it the model
            self.views = Appearance()
        self.cls, self.encoder = later.cls, later.encoder
        self.views.absorb(later.views)
        self.last_seen = later.last_seen
        self.id, self.span, self.pictures = later.id, later.span, self.pictures + later.pictures
        self.moved, self.learned = self.moved or later.moved, later.learned or self.learned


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
    mean: Floats | None  # of the learned views
    learned: Appearance | None  # left out where only the mean was asked for
    known: Known | None = None  # what people taught of a name


@dataclass
class Changes:
    revision: int
    encoders: dict[str, Encoder] = field(default_factory=dict)  # by class
    entries: list[Entry] = field(default_factory=list)
    gone: list[Merge] = field(default_factory=list)
    cameras: dict[tuple[str, Space], Camera] = field(default_factory=dict)  # only in a snapshot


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
    last_seen: float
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

    def __str__(self) -> str:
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


def check_encoder(cls: str, stored: Encoder | None, used: Encoder) -> None:
    if stored is not None and not stored.same_as(used):
        raise GalleryError(
            f"The gallery's vectors of class '{cls}' were made by another encoder, '{stored.label}', and can't be "
            f"compared with those of '{used.label}'. Use that model and its preprocessing, or a new gallery."
        )
