"""Runs the first passes on an executor, with a progress bar, until they end or the user interrupts."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, wait
from contextlib import suppress

from rich.console import Console
from rich.progress import Progress

from ..common import log
from . import first_pass
from .first_pass import Job


def processes(count: int) -> Executor:
    """A pool that shares the cores, and leaves Ctrl-C to this process. A fork would break CUDA and ONNX Runtime."""
    threads = max((os.cpu_count() or 1) // count, 1)
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _begin_worker, (threads,))


def _begin_worker(threads: int) -> None:
    import cv2
    import torch
    import ultralytics.utils.torch_utils

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    vars(ultralytics.utils.torch_utils)["NUM_THREADS"] = threads  # to which it resets torch for each model
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def run_all(jobs: Sequence[Job], executor: Executor) -> tuple[dict[str, str], bool]:
    """Why each file that was skipped can't be used, by its path; and whether the user interrupted."""
    due = [job for job in jobs if not job.file("done").is_file()]
    if len(due) < len(jobs):
        log.info(f"{len(jobs) - len(due)} of {len(jobs)} files were tracked before, and are not detected again.")
    for path in (jobs[0].stop_file, *(job.file(kind) for job in due for kind in ("stopped", "progress"))):
        path.unlink(missing_ok=True)
    futures, interrupted = dict[Future[str | None], Job](), False
    try:
        for job in due:
            futures[executor.submit(first_pass.run, job)] = job
        _watch(futures)
    except KeyboardInterrupt:
        log.warn("stopping. What was tracked so far is written, and the same command goes on from there.")
        interrupted = True
    finally:
        if running := [future for future in futures if not future.done()]:
            jobs[0].stop_file.touch()  # those that have not begun return at once
            wait(running)
    answers = {str(job.source.video): f.result() for f, job in futures.items() if not (interrupted and f.exception())}
    return {path: reason for path, reason in answers.items() if reason}, interrupted


def _watch(futures: dict[Future[str | None], Job]) -> None:
    """A file counts by its size, which is known without opening it."""
    sizes = {future: job.source.video.stat().st_size for future, job in futures.items()}
    shares, running = dict.fromkeys(futures, 0.0), set(futures)
    with Progress(console=Console(stderr=True), auto_refresh=False, redirect_stdout=False, disable=not futures) as bar:
        task = bar.add_task("Tracking", total=sum(sizes.values()))
        while running:
            done, running = wait(running, 0.5)
            for future in running:
                with suppress(OSError, ValueError):  # it has not begun, or is just being written
                    shares[future] = float(futures[future].file("progress").read_text())
            for future in done:
                future.result()
                shares[future] = 1.0
                if len(futures) > 1:
                    log.info(f"{futures[future].source.name} is done. Files left: {len(running)}.")
            bar.update(task, completed=sum(sizes[future] * share for future, share in shares.items()), refresh=True)
