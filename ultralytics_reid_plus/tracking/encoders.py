"""Which encoder a class uses, and the views of the boxes that were chosen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .. import log
from ..appearance import detector_features, loading
from ..appearance.crops import cut, jpeg, shrunk
from ..appearance.encoder import ReIDPlus
from ..appearance.quality import SMALL_OR_BLURRED, is_grey, sharpness
from ..appearance.runtime import unit_rows
from ..arrays import Floats, Pixels
from ..classes import Classes
from ..config import DETECTOR, OTHER_CLASSES, ModelChoice, Settings
from ..identity.calibration import Prior, prior_for
from ..identity.gallery.records import Encoder, check_encoder
from ..identity.memory import Space, View
from ..profiling.meter import Meter
from .engine import Plan


@dataclass
class Frame:
    """A frame on its way through the tracker."""

    image: Pixels | None
    plan: Plan
    features: Floats | None = None  # the detector's own, by row of its output
    views: dict[int, View] = field(default_factory=dict)  # by column of the plan's detections


def describe(encoder: ReIDPlus) -> Encoder:
    """The encoder as a gallery records it."""
    return Encoder.of(encoder._name, encoder._loaded.signature)


class Encoders:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._choices = {str(choice): choice for choice in settings.models.values()} if settings.with_reid else {}
        self._loaded: dict[str, ReIDPlus] = {}
        self._classes: Classes | None = None
        self._by_class: dict[int, ModelChoice] = {}
        self._wanted: set[int] | None = None
        self._spaces: dict[int, tuple[Space, str]] = {}
        self.needs_features = DETECTOR in self._choices
        for name in self._choices:
            # Beside models for named classes, `auto` waits until a class needs it, which may be never.
            if name != DETECTOR and (name != "auto" or len(self._choices) == 1):
                self.encoder(name)

    def encoder(self, name: str) -> ReIDPlus:
        if name not in self._loaded:
            settings, choice = self._settings, self._choices[name]
            if settings.gallery:
                loading.require(choice, settings.device, settings.fp16)
            self._loaded[name] = ReIDPlus(
                choice.model, device=settings.device, fp16=settings.fp16, batch=settings.batch, **choice.overrides
            )
        return self._loaded[name]

    def use(self, classes: Classes) -> None:
        """Resolve the class names of the settings against the detector's."""
        if classes is not self._classes:
            keys, models = self._settings.reid_classes, self._settings.models
            self._wanted = None if keys is None else {classes.number(key, "reid_classes") for key in keys}
            self._by_class = {classes.number(key, "model"): models[key] for key in models if key != OTHER_CLASSES}
            self._classes, self._spaces = classes, {}

    def kind_of(self, cls: int) -> tuple[Space, str]:
        """Where a class's vectors lie, and its name. The space's encoder is "" if the class gets no appearance."""
        if cls not in self._spaces:
            assert self._classes is not None
            wanted = self._settings.with_reid and (self._wanted is None or cls in self._wanted)
            choice = self._by_class.get(cls, self._settings.models[OTHER_CLASSES])
            self._spaces[cls] = Space(str(choice) if wanted else "", self._classes.family(cls)), self._classes.name(cls)
        return self._spaces[cls]

    def prior(self, space: Space) -> Prior:
        if space.encoder == DETECTOR:
            return prior_for(detector_features.STRANGER_COSINE, space.family)
        return prior_for(self.encoder(space.encoder)._loaded.stranger_cosine, space.family)

    def for_gallery(self, space: Space) -> Encoder:
        return describe(self.encoder(space.encoder))

    def check_gallery(self, stored: Mapping[str, Encoder]) -> None:
        """Refuse a gallery that has another encoder's vectors for a class that this tracker would encode."""
        assert self._classes is not None
        for space, name in map(self.kind_of, self._classes.names):
            if space.encoder:
                encoder = self.encoder(space.encoder)  # loaded now, so that missing weights stop the run at its start
                if name in stored:
                    check_encoder(name, stored[name], describe(encoder))

    def smallest_chunk(self) -> int:
        """How many crops any forward pass costs: a fixed batch on a CPU is paid for whether it is full or not."""
        runtimes = [encoder.model for encoder in self._loaded.values()]
        return min((runtime.fixed_batch or 1 if runtime.on_cpu else 1 for runtime in runtimes), default=1)

    def encode(self, frames: Sequence[Frame], meter: Meter) -> None:
        """Fill in the views of all the frames, with each encoder's crops in one batch."""
        for name in dict.fromkeys(space.encoder for frame in frames for space in frame.plan.wanted.values()):
            jobs = [(f, [c for c, space in f.plan.wanted.items() if space.encoder == name]) for f in frames]
            try:
                with meter.profile("extractor"):
                    vectors = self._features(jobs) if name == DETECTOR else self._embed(name, jobs, meter)
            except Exception as error:
                log.warn_once(f"the ReID model failed, so motion alone decides such frames: {error!r}", topic="encode")
                continue
            places = ((frame, column) for frame, columns in jobs for column in columns)
            with meter.profile("quality_filter"):
                for (frame, column), vector in zip(places, vectors, strict=True):
                    self._judge(frame, column, vector)

    def _embed(self, name: str, jobs: list[tuple[Frame, list[int]]], meter: Meter) -> Sequence[Floats | None]:
        requests = [(f.image, f.plan.found.regions[columns].tolist()) for f, columns in jobs if f.image is not None]
        meter.count("padding", self.encoder(name)._padding(sum(len(regions) for _, regions in requests)))
        return self.encoder(name)._embed_regions(requests)

    def _features(self, jobs: list[tuple[Frame, list[int]]]) -> Sequence[Floats | None]:
        vectors: list[Floats] = []
        for frame, columns in jobs:
            if frame.features is None:
                raise ValueError("'model: detector' needs model.track(), or a vector per box in update(feats=...)")
            vectors.extend(unit_rows(np.asarray(frame.features)[frame.plan.found.index[columns]]))
        return vectors

    def _judge(self, frame: Frame, column: int, vector: Floats | None) -> None:
        crop = None if frame.image is None else cut(frame.image, frame.plan.found.regions[column].tolist())
        if vector is None or crop is None:
            return
        if not vector.any():
            log.warn_once("the ReID model gave a vector that is zero or not finite. Such crops are ignored.")
            return
        sharp = sharpness(crop) >= self._settings.min_sharpness
        weight = float(frame.plan.weights[column]) * (1 if sharp else SMALL_OR_BLURRED)
        picture = partial(jpeg, shrunk(crop)) if self._settings.gallery and self._settings.thumbnails else None
        clean = sharp and bool(frame.plan.clean[column])
        frame.views[column] = View(vector.copy(), weight, clean, is_grey(crop), picture)
