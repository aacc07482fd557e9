"""Work on all cores, with results that don't depend on how many there are."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_function: Callable[[Any], Any]


def mapped(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """The workers are forks, so they get `function` and all that it refers to without a copy."""
    global _function
    _function = function
    with multiprocessing.get_context("fork").Pool(initializer=_one_thread) as pool:
        return pool.map(_call, items, chunksize=1)


def _one_thread() -> None:
    import cv2
    import threadpoolctl
    import torch
    import ultralytics.utils.torch_utils

    from ultralytics_reid_plus.detection import threads

    ultralytics.utils.torch_utils.NUM_THREADS = 1  # to which it resets torch for each model
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    threads.limit(1)
    threadpoolctl.threadpool_limits(1)


def _call(item: Any) -> Any:
    return _function(item)
