"""The pool of encoders: which one each class uses, loading it when the class first occurs, and encoding boxes."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from ..common import log
from ..common.arrays import Floats, Ints, Pixels
from ..common.classes import Classes, Space
from ..common.measurements import Embedded
from ..common.settings import AUTO, DETECTOR, DINOV2, OTHER_CLASSES, ModelChoice, Settings
from ..profiling.meter import Meter
from . import detector_features
from .crops import cut, is_grey, jpeg, sharpness, shrunk
from .encoder import Encoded, RegionEncoder
from .models import download, intel, loading
from .runtimes.base import ModelError, unit_rows

_AUTO = ModelChoice.model_validate({"model": AUTO})
_FOR_ANIMALS = ModelChoice.model_validate({"model": DINOV2})
_COLOUR_STANDS_IN = "the colour descriptor in place of the default encoder"
_PEOPLE_MODEL_STANDS_IN = "the model for people in place of DINOv2"


@dataclass
class Request:
    """The boxes of one frame that are to be encoded. `Encoders.encode` fills in `embedded`."""

    image: Pixels | None
    regions: Floats  # [box, 4 or 5]: xywh or xywhr
    index: Ints  # [box]: its row in the detector's output
    wanted: dict[int, Space]  # the boxes to encode, each with the space whose encoder it needs
    features: Floats | None = None  # [detection, dimension]: the detector's own vectors
    embedded: dict[int, Embedded] = field(default_factory=dict)  # by box


class Encoders:
    """All encoders of a tracker. Each is known by a name, which is its model and preprocessing as text."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._classes = Classes({})
        self._choices = {str(choice): choice for choice in settings.models.values()} if settings.with_reid else {}
        self.loaded: dict[str, RegionEncoder] = {}
        self._by_class: dict[int, ModelChoice] = {}
        self._by_family: dict[str, ModelChoice] = {}  # what `auto` stands for, by class family
        self._wanted: set[int] | None = None  # the classes that get an appearance, or None for all
        self._spaces: dict[int, tuple[Space, str]] = {}
        self._loading: dict[str, Future[RegionEncoder]] = {}
        self._failed: set[str] = set()
        self._lacks_animal_model = False
        self.has_failed = False  # an encoder raised an error on some frame, which motion alone then decided
        self.with_pictures = bool(settings.gallery and settings.thumbnails)
        self.needs_features = DETECTOR in self._choices
        for name, choice in self._choices.items():
            # `auto` is loaded when a class first needs it, or now if it is the only model and is already downloaded.
            at_hand = len(self._choices) == 1 and choice.model == AUTO and intel.is_at_hand(intel.DEFAULT)
            if name != DETECTOR and (choice.model != AUTO or at_hand):
                self.encoder(name)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_loading": {}, "_spaces": {}}

    def use(self, classes: Classes, recorded: Mapping[str, ModelChoice] | None = None) -> None:
        """Resolve the settings' class names against the detector's. `recorded` has a gallery's models, by family."""
        keys, models = self._settings.reid_classes, self._settings.models
        self._wanted = None if keys is None else {classes.number(key, "reid_classes") for key in keys}
        self._by_class = {classes.number(key, "model"): models[key] for key in models if key != OTHER_CLASSES}
        self._by_family = {"animal": _FOR_ANIMALS, **(recorded or {})}
        self._choices |= {str(choice): choice for choice in self._by_family.values()}
        self._classes = classes
        self._spaces = {}

    def kind_of(self, cls: int) -> tuple[Space, str]:
        """Return a class's embedding space and its name. The space's encoder is "" while the class has none."""
        if cls not in self._spaces:
            name = self._encoder_name(cls)
            usable = name not in self._loading and name not in self._failed
            self._spaces[cls] = Space(name if usable else "", self._classes.family(cls)), self._classes.name(cls)
        return self._spaces[cls]

    def prepare(self, classes: Iterable[int], wait: bool = True) -> bool:
        """Load the encoders of these classes, now or in a thread. Returns whether a class's space has changed."""
        changed = False
        for name in [name for name, job in self._loading.items() if job.done()]:
            changed = self._finish_loading(name, self._loading.pop(name), fatal=False)
        names = {self.kind_of(cls)[0].encoder for cls in classes}  # without those that are loading or have failed
        for name in names - {"", DETECTOR, *self.loaded}:
            job: Future[RegionEncoder] = Future()
            if wait:
                self._load_into(job, name)
                if self._finish_loading(name, job, fatal=True) and name not in self.loaded:
                    self.prepare(classes)
            else:
                self._loading[name] = job
                self._spaces = {}
                threading.Thread(target=self._load_into, args=(job, name), name="reidplus-model", daemon=True).start()
            changed = True
        return changed

    def encoder(self, name: str) -> RegionEncoder:
        """Return the encoder of this name, loading it now if necessary."""
        if name not in self.loaded:
            self.loaded[name] = self._load(name)
        return self.loaded[name]

    def stand_ins(self) -> list[str]:
        """Return a phrase for each fallback that is in use because a model's weights can't be downloaded."""
        phrases = [_COLOUR_STANDS_IN] if any(encoder.loaded.stands_in for encoder in self.loaded.values()) else []
        return [*phrases, _PEOPLE_MODEL_STANDS_IN] if self._lacks_animal_model else phrases

    def recipe(self, name: str) -> tuple[str, str]:
        """Return an encoder's label, and the JSON from which a gallery can load it again.

        `auto` goes by the name of the model that it stands for, since a later release may have another default.
        """
        choice = self._choices[name]
        if choice.model == AUTO:
            return intel.DEFAULT, choice.model_copy(update={"model": intel.DEFAULT}).model_dump_json(exclude_none=True)
        path = Path(choice.model).expanduser()
        found = choice.model_copy(update={"model": str(path.absolute())}) if path.exists() else choice
        return path.name, found.model_dump_json(exclude_none=True)

    def _encoder_name(self, cls: int) -> str:
        """Return the name of the encoder that a class should use, or "" if it gets no appearance."""
        if not self._settings.with_reid or (self._wanted is not None and cls not in self._wanted):
            return ""
        choice = self._by_class.get(cls, self._settings.models[OTHER_CLASSES])
        usual = self._by_family.get(self._classes.family(cls), choice)
        return str(usual if choice.model == AUTO and choice.overrides in ({}, usual.overrides) else choice)

    def _load(self, name: str) -> RegionEncoder:
        settings = self._settings
        choice = self._choices[name]
        if settings.gallery and choice.model in (AUTO, DINOV2):
            try:  # a fallback's vectors would be of no use once the real model is there
                loading.require(choice, loading.choose_device(settings.device), settings.fp16)
            except download.MissingWeightsError as error:
                raise ModelError(
                    f"{error} With a gallery, 'auto' doesn't fall back to the colour descriptor."
                ) from None
        options = {"device": settings.device, "fp16": settings.fp16, "batch": settings.batch}
        return RegionEncoder(choice.model, **options, **choice.overrides)

    def _load_into(self, job: Future[RegionEncoder], name: str) -> None:
        try:
            job.set_result(self._load(name))
        except Exception as error:
            job.set_exception(error)

    def _finish_loading(self, name: str, job: Future[RegionEncoder], fatal: bool) -> bool:
        """Take in a finished load, and return True.

        A failure is raised if `fatal`, and is otherwise a warning. If DINOv2's weights are missing, animals fall back
        to the model for people either way.
        """
        error = job.exception()
        self._spaces = {}
        if name == DINOV2 and isinstance(error, download.MissingWeightsError):
            log.warn_once(f"{error} Until then animals get the model for people, which confuses more of them.", DINOV2)
            self._by_family["animal"] = _AUTO
            self._lacks_animal_model = True
        elif error is None or fatal:
            self.loaded[name] = job.result()
        else:
            log.warn(f"the stream goes on by motion alone for the classes that need '{name}'. {error}")
            self._failed.add(name)
        return True

    def sample_cosine(self, space: Space) -> float:
        """Return a first estimate of the cosine between two different objects in a space."""
        if space.encoder == DETECTOR:
            return detector_features.STRANGER_COSINE
        return self.encoder(space.encoder).loaded.stranger_cosine

    def signature(self, space: Space) -> Floats:
        """Return the embeddings `[pattern, dimension]` of fixed patterns, by which a gallery recognises the encoder."""
        return self.encoder(space.encoder).loaded.signature

    def crop_cost(self, space: Space) -> float:
        """Return what one crop takes from the crop budget, where a crop of the default model takes 1."""
        return self.encoder(space.encoder).loaded.cost if space.encoder not in ("", DETECTOR) else 1.0

    def smallest_chunk(self) -> int:
        """Return the fewest crops that a forward pass costs.

        On a CPU, a fixed batch costs the same whether it is full or not.
        """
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
        """Take the wanted boxes' vectors from the detector's own features."""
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
        """Put a box's embedding into its request, with its crop's sharpness, greyness and thumbnail."""
        if not vector.any():
            log.warn_once("the ReID model gave a vector that is zero or not finite. Such crops are ignored.")
            return
        picture = partial(jpeg, shrunk(crop)) if self.with_pictures else None
        request.embedded[column] = Embedded(vector.copy(), sharpness(crop), is_grey(crop), picture)
