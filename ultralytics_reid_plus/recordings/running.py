"""Runs the first passes on an executor, with a progress bar, until they end or are stopped."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import Progress

from ..common import log
from . import first_pass, passes
from .first_pass import Job
from .passes import Pass

STOP_SECONDS = 10.0  # that workers get to stop. Those that the same signal ended, as Dask's, never answer


@dataclass
class Progressed:
    """What the first passes came to."""

    passes: dict[Job, Pass] = field(default_factory=dict)  # in the order of the jobs
    skipped: dict[str, str] = field(default_factory=dict)  # why a file can't be used, by its path
    stopped_by: BaseException | None = None  # to be raised once the results so far are written


def run_all(jobs: Sequence[Job], executor: Executor) -> Progressed:
    earlier = {job: _load(job) for job in jobs}
    finished = {job: done for job, done in earlier.items() if done and done.whole}
    due = [job for job in jobs if job not in finished]
    if finished:
        counts = [sum(len(job.sources) for job in own) for own in (finished, jobs)]
        log.info(f"{counts[0]} of {counts[1]} files were tracked before, and are not detected again.")
    for path in (jobs[0].stop_file, *(job.file(kind) for job in due for kind in ("done", "progress"))):
        path.unlink(missing_ok=True)

    result = Progressed()
    futures: dict[Future[dict[str, str]], Job] = {}
    try:
        for job in due:
            futures[executor.submit(first_pass.run, job)] = job
        _watch(futures)
    except KeyboardInterrupt as interrupt:
        log.warn("stopping. The same command goes on from the files that are finished.")
        result.stopped_by = interrupt
    except BrokenExecutor:
        result.stopped_by = ChildProcessError(
            "A worker was killed, perhaps for lack of memory, so the results are not whole. The same command goes on "
            "from the files that are finished; a lower --jobs takes less memory."
        )
    finally:
        _stop(futures)

    for future in futures:
        if future.done() and not future.cancelled() and not future.exception():
            result.skipped |= future.result()
    loaded = {job: finished.get(job) or _load(job) for job in jobs}
    result.passes = {job: done for job, done in loaded.items() if done}
    for job, done in result.passes.items():
        parts = zip(job.sources, done.parts, strict=False)
        result.skipped |= {str(source.video): part.skipped for source, part in parts if part.skipped}
    return result


def _load(job: Job) -> Pass | None:
    return passes.load(job.file("done"), job.file("rows"))


def _stop(futures: dict[Future[dict[str, str]], Job]) -> None:
    running = [future for future in futures if not future.done()]
    if running:
        futures[running[0]].stop_file.touch()  # those that have not begun return at once
        for future in wait(running, STOP_SECONDS).not_done:
            future.cancel()


def _watch(futures: dict[Future[dict[str, str]], Job]) -> None:
    """A file counts by its size, which is known without opening it."""
    sizes = {future: sum(one.video.stat().st_size for one in job.sources) for future, job in futures.items()}
    shares = dict.fromkeys(futures, 0.0)
    running = set(futures)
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
                    left = sum(len(futures[other].sources) for other in running)
                    log.info(f"{futures[future].sources[-1].name} is done. Files left: {left}.")
            bar.update(task, completed=sum(sizes[future] * share for future, share in shares.items()), refresh=True)
