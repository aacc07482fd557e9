"""What passes between the stores and the rest."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.measurements import same_vectors
from ..core.memory import Appearance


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

    @classmethod
    def of(cls, label: str, signature: Floats) -> Encoder:
        return cls(hashlib.sha256(signature.astype("<f2").tobytes()).hexdigest()[:16], label, signature)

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
    views: Appearance = field(default_factory=Appearance)
    thumbnail: bytes | None = None
    seen_as: int | None = None  # the named identity that it was recognised as; 0 takes that back

    def join(self, later: Visit) -> None:
        if later.thumbnail and (not self.thumbnail or later.views.clean):
            self.thumbnail = later.thumbnail
        if later.encoder.key != self.encoder.key:  # its class changed, and with it the model
            self.views = Appearance()
        self.cls, self.encoder = later.cls, later.encoder
        self.views.absorb(later.views)
        self.last_seen = later.last_seen
        self.seen_as = self.seen_as if later.seen_as is None else later.seen_as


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
    enrolled: Floats | None


@dataclass
class Changes:
    revision: int
    encoders: dict[str, Encoder] = field(default_factory=dict)  # by class
    entries: list[Entry] = field(default_factory=list)
    gone: list[Merge] = field(default_factory=list)


class Listing(NamedTuple):
    id: int
    name: str | None
    recognised: bool  # the name is that of another identity, which this one was recognised as
    cls: str
    first_seen: float | None
    last_seen: float | None
    enrolled: int
    sightings: int


class Sighting(NamedTuple):
    id: int
    camera: str
    first_seen: float
    last_seen: float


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
