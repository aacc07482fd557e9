"""One video of a run."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True)
class Source:
    video: Path
    detections: Path | None
    name: str  # of its outputs
    camera: str
    start: datetime | None
    follows: bool  # it begins where its camera's file before it ends
