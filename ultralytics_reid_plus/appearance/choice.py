"""Which model a class uses, and loading it when that class first occurs."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path

from ..common import log
from ..common.classes import Classes, Space
from ..common.settings import AUTO, DETECTOR, DINOV2, OTHER_CLASSES, ModelChoice, Settings
from . import download, loading
from .encoder import RegionEncoder
from .runtime import ModelError

_AUTO = ModelChoice.model_validate({"model": AUTO})
_FOR_ANIMALS = ModelChoice.model_validate({"model": DINOV2})
_COLOUR_STANDS_IN = "the colour descriptor in place of OSNet"
_PEOPLE_MODEL_STANDS_IN = "the model for people in place of DINOv2"


class Models:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._classes = settings, Classes({})
        self._choices = {str(choice): choice for choice in settings.models.values()} if settings.with_reid else {}
        self.loaded: dict[str, RegionEncoder] = {}
        self._by_class: dict[int, ModelChoice] = {}
        self._by_family: dict[str, ModelChoice] = {}  # in place of `auto`
        self._wanted: set[int] | None = None
        self._spaces: dict[int, tuple[Space, str]] = {}
        self._loading: dict[str, Future[RegionEncoder]] = {}
        self._failed: set[str] = set()
        self._lacks_animal_model = False
        self.with_pictures = bool(settings.gallery and settings.thumbnails)
        self.needs_features = DETECTOR in self._choices
        for name, choice in self._choices.items():
            # `auto` waits until a class needs it, unless it is likely to and there is nothing to download.
            at_hand = len(self._choices) == 1 and choice.model == AUTO and download.cached_file(*download.OSNET)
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
        self._classes, self._spaces = classes, {}

    def kind_of(self, cls: int) -> tuple[Space, str]:
        """Where a class's embeddings lie, and its name. The encoder is "" while the class gets no appearance."""
        if cls not in self._spaces:
            name = self._name(cls)
            usable = name not in self._loading and name not in self._failed
            self._spaces[cls] = Space(name if usable else "", self._classes.family(cls)), self._classes.name(cls)
        return self._spaces[cls]

    def prepare(self, classes: Iterable[int], wait: bool = True) -> bool:
        """Load the models of these classes, now or in a thread. Says whether a class has changed its space."""
        changed = False
        for name in [name for name, job in self._loading.items() if job.done()]:
            changed = self._finish(name, self._loading.pop(name), fatal=False)
        names = {self.kind_of(cls)[0].encoder for cls in classes}  # without those that are loading or have failed
        for name in names - {"", DETECTOR, *self.loaded}:
            job: Future[RegionEncoder] = Future()
            if wait:
                self._load_into(job, name)
                if self._finish(name, job, fatal=True) and name not in self.loaded:
                    self.prepare(classes)
            else:
                self._loading[name], self._spaces = job, {}
                threading.Thread(target=self._load_into, args=(job, name), name="reidplus-model", daemon=True).start()
            changed = True
        return changed

    def encoder(self, name: str) -> RegionEncoder:
        if name not in self.loaded:
            self.loaded[name] = self._load(name)
        return self.loaded[name]

    def stand_ins(self) -> list[str]:
        """A phrase for each model that runs in place of one whose weights can't be had."""
        phrases = [_COLOUR_STANDS_IN] if any(encoder.loaded.stands_in for encoder in self.loaded.values()) else []
        return [*phrases, _PEOPLE_MODEL_STANDS_IN] if self._lacks_animal_model else phrases

    def recipe(self, name: str) -> tuple[str, str]:
        """A model's label, and the JSON from which a gallery can find it again."""
        choice, path = self._choices[name], Path(self._choices[name].model).expanduser()
        found = choice.model_copy(update={"model": str(path.absolute())}) if path.exists() else choice
        return path.name, found.model_dump_json(exclude_none=True)

    def _name(self, cls: int) -> str:
        if not self._settings.with_reid or (self._wanted is not None and cls not in self._wanted):
            return ""
        choice = self._by_class.get(cls, self._settings.models[OTHER_CLASSES])
        return str(self._by_family.get(self._classes.family(cls), choice) if choice == _AUTO else choice)

    def _load(self, name: str) -> RegionEncoder:
        settings, choice = self._settings, self._choices[name]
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

    def _finish(self, name: str, job: Future[RegionEncoder], fatal: bool) -> bool:
        error, self._spaces = job.exception(), {}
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
