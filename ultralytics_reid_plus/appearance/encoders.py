"""The embeddings of the boxes that were chosen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..common import log
from ..common.arrays import Floats, Ints, Pixels
from ..common.classes import Space
from ..common.measurements import Embedded
from ..common.settings import DETECTOR
from ..profiling.meter import Meter
from . import detector_features
from .choice import Models
from .crops import cut, is_grey, jpeg, sharpness, shrunk
from .encoder import Encoded
from .runtime import unit_rows


@dataclass
class Request:
    """A frame's boxes, of which the `wanted` ones are to be `embedded`."""

    image: Pixels | None
    regions: Floats  # xywh or xywhr
    index: Ints  # their rows in the detector's output
    wanted: dict[int, Space]
    features: Floats | None = None  # the detector's own, by row of its output
    embedded: dict[int, Embedded] = field(default_factory=dict)


class Encoders(Models):
    has_failed = False  # on some frame, which motion alone then decided

    def sample_cosine(self, space: Space) -> float:
        if space.encoder == DETECTOR:
            return detector_features.STRANGER_COSINE
        return self.encoder(space.encoder).loaded.stranger_cosine

    def signature(self, space: Space) -> Floats:
        """The vectors that a gallery knows the encoder by."""
        return self.encoder(space.encoder).loaded.signature

    def crop_cost(self, space: Space) -> float:
        return self.encoder(space.encoder).loaded.cost if space.encoder not in ("", DETECTOR) else 1.0

    def smallest_chunk(self) -> int:
        """How many crops any forward pass costs: a fixed batch on a CPU is paid for whether it is full or not."""
        runtimes = [encoder.model for encoder in self.loaded.values()]
        return min((runtime.fixed_batch or 1 if runtime.on_cpu else 1 for runtime in runtimes), default=1)

    def encode(self, requests: Sequence[Request], meter: Meter) -> None:
        """Answer all the requests, with each encoder's crops in one batch."""
        for name in dict.fromkeys(space.encoder for request in requests for space in request.wanted.values()):
            jobs = [(r, [column for column, space in r.wanted.items() if space.encoder == name]) for r in requests]
            try:
                with meter.profile("extractor"):
                    encoded = self._features(jobs) if name == DETECTOR else self._embed(name, jobs, meter)
            except Exception as error:
                log.warn_once(f"the ReID model failed, so motion alone decides such frames: {error!r}", topic="encode")
                self.has_failed = True
                continue
            places = ((request, column) for request, columns in jobs for column in columns)
            with meter.profile("quality_filter"):
                for (request, column), found in zip(places, encoded, strict=True):
                    if found is not None:
                        self._measure(request, column, *found)

    def _embed(self, name: str, jobs: list[tuple[Request, list[int]]], meter: Meter) -> Sequence[Encoded | None]:
        frames = [(r.image, r.regions[columns].tolist()) for r, columns in jobs if columns and r.image is not None]
        meter.count("padding", self.encoder(name).padding(sum(len(regions) for _, regions in frames)))
        return self.encoder(name).embed_regions(frames)

    def _features(self, jobs: list[tuple[Request, list[int]]]) -> Sequence[Encoded | None]:
        if any(request.features is None for request, _ in jobs):
            raise ValueError("'model: detector' needs model.track(), or a vector per box in update(feats=...)")
        encoded = []
        for request, columns in jobs:
            vectors = unit_rows(np.asarray(request.features)[request.index[columns]])
            for vector, region in zip(vectors, request.regions[columns].tolist(), strict=True):
                crop = None if request.image is None else cut(request.image, region)
                encoded.append(None if crop is None else Encoded(vector, crop))
        return encoded

    def _measure(self, request: Request, column: int, vector: Floats, crop: Pixels) -> None:
        if not vector.any():
            log.warn_once("the ReID model gave a vector that is zero or not finite. Such crops are ignored.")
            return
        picture = partial(jpeg, shrunk(crop)) if self.with_pictures else None
        request.embedded[column] = Embedded(vector.copy(), sharpness(crop), is_grey(crop), picture)
