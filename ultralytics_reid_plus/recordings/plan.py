"""What a run saves for `reidplus correct`: the settings of its second pass, and the results' ids."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from zoneinfo import ZoneInfo

from ..common import paths
from ..common.settings import Settings, read_settings
from ..formats import json_files
from ..gallery.store.identities import locate
from .joining.pointing import VisitFrames
from .manifest import WORK
from .tracking.reels import Reel
from .tracking.rows import Labels

INTERRUPTED = "The run was interrupted, so this is only part of the footage."
KEYS = {"wrong_id_rate", "reid_thresh", "max_age", "appearance_thresh", "class_kinds", "thumbnails"}
KEYS |= {"visit_gap", "wrong_name_rate", "name_thresh", "always_name", "gallery_hours", "gallery_size"}


@dataclass
class Plan:
    reels: list[Reel]
    settings: Settings
    zone: tzinfo | None
    count: int | None
    places: dict[str, Any]  # as in their file
    video: bool
    notes: list[str]
    caveat: str = ""  # see `caveat_of`


@dataclass
class Outcome:
    """The results as they were written, which is what a correction's ids and numbers refer to."""

    labels: list[Labels] = field(default_factory=list)  # by reel
    objects: dict[int, tuple[str | None, int]] = field(default_factory=dict)  # by id: its name, and its boxes
    visits: dict[int, VisitFrames] = field(default_factory=dict)  # by their numbers in `visits.csv`
    sightings: dict[int, list[int]] = field(default_factory=dict)  # by id: the numbers of its visits in a gallery


@dataclass
class _Saved:
    """A plan and its outcome, as `run.json` has them."""

    reels: list[Reel]
    settings: dict[str, Any]  # the `KEYS`, and the gallery's address
    zone: str | float | None  # its name, or its offset in seconds
    count: int | None
    places: dict[str, Any]
    video: bool
    notes: list[str]
    caveat: str
    outcome: Outcome


def caveat_of(skipped: Collection[str], unread: Mapping[str, float], stand_ins: Sequence[str]) -> str:
    """What must be said wherever the count is, in sentences. It is empty if all footage got the right encoder."""
    sentences = []
    if skipped:
        sentences.append(f"Files skipped: {len(skipped)}.")
    if unread:
        sentences.append(f"{sum(unread.values()):.1f} s of the footage can't be read.")
    if stand_ins:
        sentences.append(f"Made with {', and '.join(stand_ins)}.")
    return " ".join(sentences)


@contextmanager
def saving(folder: Path, plan: Plan, outcome: Outcome) -> Iterator[None]:
    """The file is replaced when the block ends, unless that is by an error."""
    gallery = plan.settings.gallery and _without_password(locate(plan.settings.gallery))
    zone: str | float | None = getattr(plan.zone, "key", None)
    if plan.zone and not zone:
        zone = (plan.zone.utcoffset(None) or timedelta()).total_seconds()
    keys = plan.settings.model_dump(include=KEYS) | {"gallery": gallery}
    saved = _Saved(plan.reels, keys, zone, plan.count, plan.places, plan.video, plan.notes, plan.caveat, outcome)
    with paths.written_whole(folder / WORK / "run.json", private=True) as partial:
        json_files.write(saved, partial, _Saved)
        yield


def load(folder: Path, gallery: str | None) -> tuple[Plan, Outcome]:
    """`gallery` takes the place of the one that was saved."""
    try:
        saved: _Saved = json_files.read(folder / WORK / "run.json", _Saved)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise ValueError(
            f"{folder} has no run that can be corrected. Give the --output of 'reidplus track'. If its {WORK} is gone, "
            "or of an earlier release, run that command again with --overwrite."
        ) from None
    settings = read_settings(saved.settings | ({"gallery": gallery} if gallery else {}))
    zone: tzinfo | None = None
    if saved.zone is not None:
        zone = ZoneInfo(saved.zone) if isinstance(saved.zone, str) else timezone(timedelta(seconds=saved.zone))
    plan = Plan(saved.reels, settings, zone, saved.count, saved.places, saved.video, saved.notes, saved.caveat)
    return plan, saved.outcome


def _without_password(address: str) -> str:
    if "://" not in address:
        return address
    url = urlsplit(address)
    user, _, host = url.netloc.rpartition("@")
    query = urlencode([pair for pair in parse_qsl(url.query) if pair[0] != "password"])
    return f"{url.scheme}://{user.partition(':')[0]}{'@' if user else ''}{host}{url.path}{'?' if query else ''}{query}"
