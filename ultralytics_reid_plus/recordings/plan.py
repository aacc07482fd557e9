"""All that a second pass needs beside the first passes, and what it came to. `reidplus correct` goes on from these."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from zoneinfo import ZoneInfo

from ..common.settings import Settings, read_settings
from ..formats import json_files
from ..formats.recording import Recording
from ..gallery.store.identities import locate
from .manifest import WORK
from .statements import Anchor
from .tracking.reels import File, Reel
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
    visits: dict[int, list[int]] = field(default_factory=dict)  # by id: their numbers in a gallery
    questions: list[tuple[Anchor, Anchor]] = field(default_factory=list)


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


def save(folder: Path, plan: Plan, outcome: Outcome) -> None:
    gallery = plan.settings.gallery and _without_password(locate(plan.settings.gallery))
    zone = plan.zone and (getattr(plan.zone, "key", None) or (plan.zone.utcoffset(None) or timedelta()).total_seconds())
    keys = plan.settings.model_dump(include=KEYS) | {"gallery": gallery}
    questions = [[anchor.model_dump() for anchor in pair] for pair in outcome.questions]
    record = {
        "plan": vars(plan) | {"settings": keys, "zone": zone},
        "outcome": [outcome.labels, [*outcome.objects.items()], [*outcome.visits.items()], questions],
    }
    json_files.write(record, folder / WORK / "run.json")


def load(folder: Path, gallery: str | None) -> tuple[Plan, Outcome]:
    """`gallery` takes the place of the one that was saved."""
    try:
        record = json_files.read(folder / WORK / "run.json")
        keys = record["plan"]
        labels, objects, visits, questions = record["outcome"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError):
        raise ValueError(
            f"{folder} has no run that can be corrected. Give the --output of 'reidplus track'. If its {WORK} is gone, "
            "or of an earlier release, run that command again with --overwrite."
        ) from None
    reels = [Reel._make((*head, [_file(*file) for file in files])) for *head, files in keys["reels"]]
    settings = read_settings(keys["settings"] | ({"gallery": gallery} if gallery else {}))
    zone = keys["zone"]
    zone = ZoneInfo(zone) if isinstance(zone, str) else None if zone is None else timezone(timedelta(seconds=zone))
    outcome = Outcome(
        [Labels(*own) for own in labels],
        {id: (name, boxes) for id, (name, boxes) in objects},
        dict(visits),
        [(Anchor(**a), Anchor(**b)) for a, b in questions],
    )
    return Plan(**keys | {"reels": reels, "settings": settings, "zone": zone}), outcome


def _file(name: str, video: str, recording: list[Any], *rest: Any) -> File:
    return File(name, video, Recording(*recording), *rest)._replace(size=tuple(rest[-1]))


def _without_password(address: str) -> str:
    if "://" not in address:
        return address
    url = urlsplit(address)
    user, _, host = url.netloc.rpartition("@")
    query = urlencode([pair for pair in parse_qsl(url.query) if pair[0] != "password"])
    return f"{url.scheme}://{user.partition(':')[0]}{'@' if user else ''}{host}{url.path}{'?' if query else ''}{query}"
