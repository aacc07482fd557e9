"""The processes of `--jobs`. This module imports little, so that a new worker is soon safe from signals."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """A pool that shares the cores, and leaves signals to this process. A fork would break CUDA and ONNX Runtime."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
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

    from ...detection import threads as model_threads

    model_threads.limit(threads)
    vars(ultralytics.utils.torch_utils)["NUM_THREADS"] = threads  # to which it resets torch for each model
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
