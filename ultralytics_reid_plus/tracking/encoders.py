"""Which encoder a class uses, and the views of the boxes that were chosen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from .. import log
from ..appearance.crops import cut
from ..appearance.encoder import ReIDPlus
from ..appearance.quality import SMALL_OR_BLURRED, sharpness
from ..arrays import Pixels
from ..classes import Classes
from ..config import Settings
from ..identity.calibration import Prior, prior_for
from ..identity.memory import Space, View
from .engine import Plan


@dataclass
class Frame:
    """A frame on its way through the tracker."""

    image: Pixels | None
    plan: Plan
    views: dict[int, View] = field(default_factory=dict)  # by column of the plan's detections


class Encoders:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._encoders: dict[str, ReIDPlus] = {}
        if settings.with_reid:
            self._encoders[settings.model] = ReIDPlus(settings.model, device=settings.device, batch=settings.batch)
        self._classes: Classes | None = None
        self._wanted: set[int] | None = None
        self._spaces: dict[int, Space] = {}

    def use(self, classes: Classes) -> None:
        """Resolve the class names of the settings against the detector's."""
        if classes is not self._classes:
            keys = self._settings.reid_classes
            self._wanted = None if keys is None else {classes.number(key, "reid_classes") for key in keys}
            self._classes, self._spaces = classes, {}

    def space_of(self, cls: int) -> Space:
        """Where a class's vectors lie. Its encoder is "" if it gets no appearance."""
        if cls not in self._spaces:
            assert self._classes is not None
            wanted = self._settings.with_reid and (self._wanted is None or cls in self._wanted)
            self._spaces[cls] = Space(self._settings.model if wanted else "", self._classes.family(cls))
        return self._spaces[cls]

    def prior(self, space: Space) -> Prior:
        return prior_for(self._encoders[space.encoder]._loaded.stranger_cosine, space.family)

    def encode(self, frames: Sequence[Frame]) -> None:
        """Fill in the views of all the frames, with each encoder's crops in one batch."""
        batches: dict[str, list[tuple[Frame, int, Pixels]]] = defaultdict(list)
        for frame in frames:
            for column, space in frame.plan.wanted.items():
                region = frame.plan.found.regions[column].tolist()
                if frame.image is not None and (crop := cut(frame.image, region)) is not None:
                    batches[space.encoder].append((frame, column, crop))
        for name, batch in batches.items():
            try:
                vectors = self._encoders[name].predict_batch([crop for _, _, crop in batch])
            except Exception as error:
                log.warn_once(f"the ReID model failed, so motion alone decides such frames: {error!r}", topic="encode")
                continue
            for (frame, column, crop), vector in zip(batch, vectors, strict=True):
                if not vector.any():
                    log.warn_once("the ReID model gave a vector that is zero or not finite. Such crops are ignored.")
                    continue
                sharp = sharpness(crop) >= self._settings.min_sharpness
                weight = float(frame.plan.weights[column]) * (1 if sharp else SMALL_OR_BLURRED)
                frame.views[column] = View(vector.copy(), weight, sharp and bool(frame.plan.clean[column]))
