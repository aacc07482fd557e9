"""How many threads an encoder takes on a CPU.

PyTorch's and OpenCV's settings can't tell: Ultralytics turns both down to one as it is imported.
"""

from __future__ import annotations

import psutil

MOST = 4  # small networks gain nothing from more
_share = MOST


def limit(share: int) -> None:
    """Limit the threads of the models that are loaded from now on, for a process that shares its cores."""
    global _share
    _share = share


def count() -> int:
    return min(psutil.cpu_count(logical=False) or 1, MOST, _share)
