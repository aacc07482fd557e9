"""Typed, validated settings. The defaults are written in `trackers_cfg/botsort_reidplus.yaml` and nowhere else."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from . import log

TRACKER_TYPE = "botsort_reidplus"
_PACKAGE = Path(__file__).parent
# A wheel carries the folder inside the package; a checkout has it beside the package.
_HOME = _PACKAGE if (_PACKAGE / "trackers_cfg").is_dir() else _PACKAGE.parent
DEFAULTS_FILE = _HOME / "trackers_cfg" / f"{TRACKER_TYPE}.yaml"


def _no_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("true and false are not numbers")
    return value


def _listed(value: object) -> object:
    return [value] if isinstance(value, (str, int)) else value


def _path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


_NUMBER = BeforeValidator(_no_bool)
Share = Annotated[float, _NUMBER, Field(ge=0, le=1, description="a number from 0 to 1")]
Amount = Annotated[float, _NUMBER, Field(ge=0, description="a number, 0 or more")]
Positive = Annotated[float, _NUMBER, Field(gt=0, description="a number over 0")]
Count = Annotated[int, _NUMBER, Field(ge=1, description="a whole number, 1 or more")]
Switch = Annotated[bool, Field(description="true or false")]
Text = Annotated[str, BeforeValidator(_path_as_text), Field(min_length=1)]
ClassKey = Annotated[int, _NUMBER, Field(ge=0)] | Text


class Settings(BaseModel):
    """Every key of the YAML file, which also explains them. A description finishes the sentence "It must be ..."."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    tracker_type: str = Field(description=TRACKER_TYPE)
    device: Any = None  # Ultralytics adds the detector's

    with_reid: Switch
    model: Text = Field(description="auto, colour or a model file")
    batch: Count
    reid_classes: Annotated[tuple[ClassKey, ...] | None, BeforeValidator(_listed)] = Field(
        description="a list of class names or numbers, or null"
    )
    crop_budget: Count
    crop_rate: Positive
    smoothing: Share

    min_crop_size: Amount
    min_sharpness: Amount
    max_occlusion: Share
    border_margin: Amount | None = Field(description="a number, 0 or more, or null")

    reid_thresh: Share
    hold: Amount
    max_tracks: Count
    max_age: Positive

    frame_rate: Literal["auto", "live"] | Positive | None = Field(description="auto, live or a number over 0")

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

    @property
    def confident(self) -> float:
        """The score from which a box is not weak. One that may start a track may also carry it."""
        return min(self.track_high_thresh, self.new_track_thresh)


@cache
def defaults() -> dict[str, Any]:
    return dict(yaml.safe_load(DEFAULTS_FILE.read_text(encoding="utf-8")))


def read_settings(args: object) -> Settings:
    """Validate a namespace or mapping of the user's keys, laid over the defaults."""
    given = dict(args) if isinstance(args, Mapping) else vars(args)
    values = defaults() | given
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(str(problem["loc"][0]), values) for problem in error.errors())
        raise ValueError(f"Bad {TRACKER_TYPE} settings. " + " ".join(problems)) from None
    _warn_of_what_is_off(settings)
    return settings


def suggestion(word: str, choices: list[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or nothing where none is near."""
    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def _explain(key: str, values: Mapping[str, Any]) -> str:
    if key in Settings.model_fields:
        return f"'{key}' is {values[key]!r:.200}, but must be {Settings.model_fields[key].description}."
    return f"There is no key '{key}'." + (suggestion(key, list(defaults())) or f" The keys are in {DEFAULTS_FILE}.")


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
