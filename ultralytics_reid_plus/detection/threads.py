"""How many threads the detector and an encoder take on a CPU.

PyTorch's and OpenCV's settings can't tell: Ultralytics turns both down to one as it is imported.
"""

from __future__ import annotations

import math
import os
from contextlib import suppress
from pathlib import Path

import psutil

MOST = 4  # for an encoder. Small networks gain nothing from more
MOST_FOR_DETECTOR = 8
_share = MOST_FOR_DETECTOR


def limit(share: int) -> None:
    """Limit the threads of the models that are loaded from now on, for a process that shares its cores."""
    global _share
    _share = share


def count(most: int = MOST) -> int:
    return min(cores(), most, _share)


def cores() -> int:
    """The physical cores that this process may use, also under `taskset` and in a container."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # there is no container, or its quota is "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    return min(limits)
