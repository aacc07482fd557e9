"""Typed, validated settings. The defaults are written in `trackers_cfg/botsort_reidplus.yaml` and nowhere else."""

from __future__ import annotations

import difflib
import math
import os
import reprlib
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, ValidationError

from . import limits, log, paths, yaml_files

TRACKER_TYPE = "botsort_reidplus"
COLOUR, DETECTOR = "colour", "detector"  # models that need no weights
AUTO, DINOV2 = "auto", "dinov2"
OTHER_CLASSES = "default"  # in a mapping from classes to models
_PATH_KEYS = ("model", "gallery", "results_dir")
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it beside the package.
_HOME = _PACKAGE if (_PACKAGE / "trackers_cfg").is_dir() else _PACKAGE.parent
DEFAULTS_FILE = _HOME / "trackers_cfg" / f"{TRACKER_TYPE}.yaml"


def _no_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("true and false are not numbers")
    return value


def _listed(value: object) -> object:
    return [value] if isinstance(value, (str, int)) else value


def _switch_or_listed(value: object) -> object:
    value = {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value
    return value if isinstance(value, bool) else _listed(value)


def _path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _gallery_word(value: object) -> object:
    """So that `none` doesn't become a file of that name."""
    return None if str(value).lower() in ("none", "false") else value


def _repeated(times: int) -> BeforeValidator:
    return BeforeValidator(lambda value: [value] * times if isinstance(value, (int, float)) else value)


_NUMBER = BeforeValidator(_no_bool)
Share = Annotated[float, _NUMBER, Field(ge=0, le=1, description="a number from 0 to 1")]
Amount = Annotated[float, _NUMBER, Field(ge=0, description="a number, 0 or more")]
Positive = Annotated[float, _NUMBER, Field(gt=0, description="a number over 0")]
Crops = Annotated[int, _NUMBER, Field(ge=1, le=limits.CROPS, description=f"a whole number from 1 to {limits.CROPS}")]
Count = Annotated[
    int, _NUMBER, Field(ge=1, le=limits.REMEMBERED, description=f"a whole number from 1 to {limits.REMEMBERED}")
]
Switch = Annotated[bool, Field(description="true or false")]
Text = Annotated[str, BeforeValidator(_path_as_text), Field(min_length=1, max_length=limits.TEXT)]
Name = Annotated[str, BeforeValidator(_number_as_text), Field(min_length=1, max_length=limits.NAME)]
ClassKey = Annotated[int, _NUMBER, Field(ge=0)] | Text


Side = Annotated[int, _NUMBER, Field(ge=8, le=1024)]
Number = Annotated[float, _NUMBER]


class _Keys(BaseModel):
    """The YAML file explains the keys. Here, a description finishes the sentence "It must be ..."."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Overrides(_Keys):
    """Preprocessing in place of a model's own."""

    input_size: Annotated[tuple[Side, Side] | None, _repeated(2)] = Field(
        None, description="[height, width] or one number, from 8 to 1024, or null"
    )
    resize: Literal["stretch", "letterbox"] | None = Field(None, description="stretch, letterbox or null")
    channel_order: Literal["rgb", "bgr"] | None = Field(None, description="rgb, bgr or null")
    mean: Annotated[tuple[Number, Number, Number] | None, _repeated(3)] = Field(
        None, description="three numbers or one, or null"
    )
    std: Annotated[tuple[Positive, Positive, Positive] | None, _repeated(3)] = Field(
        None, description="three numbers or one, over 0, or null"
    )
    interpolation: Literal["nearest", "bilinear", "bicubic", "area"] | None = Field(
        None, description="nearest, bilinear, bicubic, area or null"
    )

    @property
    def overrides(self) -> dict[str, Any]:
        return {key: value for key in _Overrides.model_fields if (value := getattr(self, key)) is not None}


class ModelChoice(_Overrides):
    model: Annotated[Text, AfterValidator(lambda name: COLOUR if name == "color" else name)] = Field(
        description="a model's name or path"
    )

    def __str__(self) -> str:
        return f"{self.model} {self.overrides}" if self.overrides else self.model


class Settings(_Overrides):
    """Every key of the YAML file."""

    tracker_type: str = Field(description=TRACKER_TYPE)
    device: Any = None  # Ultralytics adds the detector's

    with_reid: Switch
    model: Text | dict[ClassKey, Text | dict[str, Any]] = Field(
        description="auto, colour, another model's name or path, or a mapping from classes to those"
    )
    fp16: Switch
    batch: Crops
    reid_classes: Annotated[tuple[ClassKey, ...] | None, BeforeValidator(_listed)] = Field(
        description="a list of class names or numbers, or null"
    )
    class_kinds: dict[Text, Literal["person", "animal", "vehicle"]] | None = Field(
        description="a mapping from class names to person, animal or vehicle, or null"
    )
    class_aliases: dict[ClassKey, ClassKey] | None = Field(
        description="a mapping from classes to the class that each counts as, such as {dog: cat}, or null"
    )
    crop_budget: Crops
    crop_rate: Positive
    smoothing: Share

    min_crop_size: Amount
    min_sharpness: Amount
    max_occlusion: Share
    border_margin: Amount | None = Field(description="a number, 0 or more, or null")

    wrong_id_rate: Share
    reid_thresh: Share
    hold: Amount
    max_tracks: Count
    max_age: Positive

    frame_rate: Literal["auto", "live"] | Positive | None = Field(description="auto, live or a number over 0")

    gallery: Annotated[Text | None, BeforeValidator(_gallery_word)] = Field(
        description="a file, memory, a postgresql:// URL, or null"
    )
    wrong_name_rate: Share
    name_thresh: Share
    always_name: Annotated[StrictBool | tuple[ClassKey, ...] | None, BeforeValidator(_switch_or_listed)] = Field(
        description="true, false, or a list of class names or numbers"
    )
    visit_gap: Positive
    gallery_hours: Positive
    gallery_size: Count
    retention_days: Positive | None = Field(description="a number over 0, or null")
    thumbnails: Switch

    camera: Name | tuple[Name, ...] | None = Field(
        description=f"a name of up to {limits.NAME} characters, a list with one per stream, or null"
    )
    profile: Switch
    dev: Switch
    results_dir: Text = Field(description="a folder's path")

    track_high_thresh: Share
    track_low_thresh: Share
    new_track_thresh: Share
    track_buffer: Amount
    match_thresh: Share
    fuse_score: Switch
    gmc_method: Literal["sparseOptFlow", "orb", "sift", "ecc", "none"] | None = Field(
        description="sparseOptFlow, orb, sift, ecc or none"
    )
    proximity_thresh: Share
    appearance_thresh: Share

    @cached_property
    def models(self) -> dict[int | str, ModelChoice]:
        """The model of each class that has its own, and of `OTHER_CLASSES`."""
        given = {OTHER_CLASSES: self.model} if isinstance(self.model, str) else self.model
        choices: dict[int | str, ModelChoice] = {}
        for cls, entry in ({OTHER_CLASSES: "auto"} | given).items():
            own = {"model": entry} if isinstance(entry, str) else entry
            built_in = own.get("model") in (AUTO, DINOV2, COLOUR, "color", DETECTOR) and not isinstance(self.model, str)
            choices[cls] = _validate(ModelChoice, own if built_in else self.overrides | own)
        return choices

    def cameras(self, streams: int) -> tuple[str, ...]:
        """A name for each stream, or none if the user gave none."""
        if self.camera is None:
            return ()
        if isinstance(self.camera, str):
            return (self.camera,) if streams == 1 else tuple(f"{self.camera}_{index}" for index in range(streams))
        if len(set(self.camera)) != streams or len(self.camera) != streams:
            raise ValueError(f"'camera' is {list(self.camera)}, but must be {streams} different names, one per stream.")
        return self.camera

    @property
    def first_camera(self) -> str:
        """The name of a stream that no predictor has named."""
        return self.camera if isinstance(self.camera, str) else (self.camera or ["frames"])[0]

    @property
    def kinds(self) -> dict[str, str]:
        return {cls.lower(): kind for cls, kind in (self.class_kinds or {}).items()}

    @property
    def names_classes(self) -> bool:
        """Whether any key needs the detector's class names."""
        always_named = self.always_name if isinstance(self.always_name, tuple) else None
        lists = (self.reid_classes, self.class_kinds, self.class_aliases, always_named)
        return not isinstance(self.model, str) or any(one is not None for one in lists)

    @property
    def uses_detector_features(self) -> bool:
        return any(choice.model == DETECTOR for choice in self.models.values())

    @property
    def profiled(self) -> bool:
        return self.profile or self.dev

    @property
    def longest_absence(self) -> float:
        """Seconds away after which final ids and a gallery give a new id. Only a lowered `max_age` sets a limit."""
        return self.max_age if self.max_age < defaults()["max_age"] else math.inf

    @property
    def matched_seconds(self) -> float:
        """For how many seconds of footage time a gallery's unnamed identities can be matched."""
        return min(3600 * self.gallery_hours, self.longest_absence)

    @property
    def least_cosine(self) -> float:
        return 2 * self.appearance_thresh - 1


Keys = TypeVar("Keys", bound=_Keys)


@cache
def defaults() -> dict[str, Any]:
    return read_file(DEFAULTS_FILE)


def read_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    keys = yaml_files.read(Path(packaged(path)).expanduser()) or {}
    if not isinstance(keys, dict):
        raise ValueError(f"{path} must have lines of 'key: value', as {DEFAULTS_FILE.name} has.")
    return keys


def read_settings(args: object) -> Settings:
    """Validate the user's keys, from a file, a mapping or a namespace, laid over the defaults."""
    args = read_file(args) if isinstance(args, (str, os.PathLike)) else args or {}
    settings = _validate(Settings, defaults() | (dict(args) if isinstance(args, Mapping) else vars(args)))
    if settings.uses_detector_features and settings.gallery:
        raise ValueError("A gallery can't keep the detector's features, which change with it. Use another 'model'.")
    if settings.gallery and not settings.with_reid:
        raise ValueError("A gallery needs re-identification. Set 'with_reid: True', or remove 'gallery'.")
    if settings.always_name and not settings.gallery:
        raise ValueError("'always_name' needs names. Set 'gallery' to the file that they were enrolled in.")
    _warn_of_what_is_off(settings)
    return settings


def read_choice(model: str, overrides: Mapping[str, Any]) -> ModelChoice:
    return _validate(ModelChoice, {"model": model, **overrides})


def packaged(file: Any) -> Any:
    """The installed defaults if `file` is their name and the user's folder has no such file; else `file`."""
    if isinstance(file, (str, os.PathLike)):
        paths.check(file, "The tracker's path")
    return str(DEFAULTS_FILE) if str(file) == DEFAULTS_FILE.name and not Path(file).exists() else file


def _validate(kind: type[Keys], values: Mapping[str, Any]) -> Keys:
    for key, value in values.items():
        if isinstance(value, (list, dict)) and len(value) > limits.ENTRIES:
            raise ValueError(f"'{key}' has {len(value)} entries, but may have {limits.ENTRIES} at most.")
    try:
        keys = kind.model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(kind, str(problem["loc"][0]), values) for problem in error.errors())
        raise ValueError(f"Bad {TRACKER_TYPE} settings. " + " ".join(problems)) from None
    for key in _PATH_KEYS:
        path = getattr(keys, key, None)
        if isinstance(path, str):
            paths.check(path, f"'{key}'")
    return keys


def suggestion(word: str, choices: list[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or nothing where none is near."""
    nearest = difflib.get_close_matches(word.lower(), spelt := {choice.lower(): choice for choice in choices}, 1, 0.5)
    return f" Did you mean '{spelt[nearest[0]]}'?" if nearest else ""


def _explain(kind: type[_Keys], key: str, values: Mapping[str, Any]) -> str:
    if key in kind.model_fields:
        value = "wrong" if key == "gallery" else reprlib.repr(values.get(key))  # it may hold a password
        return f"'{key}' is {value}, but must be {kind.model_fields[key].description}."
    return f"There is no key '{key}'." + (
        suggestion(key, list(kind.model_fields)) or f" The keys are in {DEFAULTS_FILE}."
    )


def _warn_of_what_is_off(settings: Settings) -> None:
    if not settings.with_reid:
        log.warn_once(
            "'with_reid: False' turns off re-identification: an object that was hidden or away gets a new id. "
            "Set 'with_reid: True', or remove the key."
        )
    if settings.proximity_thresh > 0:
        log.warn_once(
            f"'proximity_thresh: {settings.proximity_thresh}' turns off appearance for boxes that moved far between "
            "frames. Remove the key to let it help there."
        )
    if settings.reid_classes == ():
        log.warn_once("'reid_classes: []' turns off re-identification for every class. Use null for all classes.")
