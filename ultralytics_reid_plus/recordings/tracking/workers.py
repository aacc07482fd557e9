"""The processes of `--jobs`. This module imports little, so that a new worker is soon safe from signals."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from ...detection import threads as model_threads

MOST_BY_DEFAULT = 16  # processes
CORES_EACH = 2  # one detects while the other decodes and encodes
BYTES_EACH = 2e9


class Workers(Executor):
    """Stands for the processes of `--jobs` until the reels are known. Without a `count`, the machine decides."""

    def __init__(self, count: int | None) -> None:
        self._count = count
        self._started = ExitStack()

    def __exit__(self, *error: Any) -> None:
        self._started.__exit__(*error)

    def start(self, reels: int, on_cpu: bool) -> Executor:
        """By default a GPU has one process, since each would take its memory."""
        count = min(self._count or (_affordable() if on_cpu else 1), reels)
        if count > 1:
            return self._started.enter_context(processes(count))
        return self._started.enter_context(ThreadPoolExecutor(1))


def _affordable() -> int:
    return max(min(model_threads.cores() // CORES_EACH, int(_free_memory() / BYTES_EACH), MOST_BY_DEFAULT), 1)


def _free_memory() -> int:
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):  # there is no container, or its limit is "max"
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss)
    return free


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """A pool that shares the cores, and leaves signals to this process. A fork would break CUDA and ONNX Runtime."""
    cores = model_threads.cores()
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _begin, (max(cores // count, 1),)) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # the pool would send SIGTERM, and wait for ever
            raise


def _begin(threads: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()

    import cv2
    import torch
    import ultralytics.utils.torch_utils

    model_threads.limit(threads)
    vars(ultralytics.utils.torch_utils)["NUM_THREADS"] = threads  # to which it resets torch for each model
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
