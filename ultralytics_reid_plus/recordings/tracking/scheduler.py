"""Runs the first passes on an executor, with a progress bar, until they end or are stopped."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace

from rich.console import Console
from rich.progress import Progress

from ...common import log, paths
from ...detection.detector import device_type
from . import first_pass, passes
from .first_pass import Job
from .passes import Pass
from .workers import Workers

STOP_SECONDS = 10.0  # that workers get to stop. One that the signal has killed never answers
KILLED = (
    "A worker was killed, perhaps for lack of memory, so the results are not whole. The same command goes on "
    "from the files that are finished; a lower --jobs takes less memory."
)


@dataclass
class FirstPasses:
    """What the first passes came to."""

    passes: dict[Job, Pass] = field(default_factory=dict)  # in the order of the jobs
    skipped: dict[str, str] = field(default_factory=dict)  # why a file can't be used, by its path
    unread: dict[str, float] = field(default_factory=dict)  # the seconds of a file that can't be read, by its path
    stopped_by: BaseException | None = None  # to be raised once the results so far are written


def run_all(jobs: Sequence[Job], executor: Executor) -> FirstPasses:
    if isinstance(executor, Workers):
        executor = executor.start(len(jobs), on_cpu=device_type(jobs[0].settings.device) == "cpu")
    jobs[0].stop_file.unlink(missing_ok=True)
    try:
        finished = {job: found for job in jobs if (found := _earlier(job, executor))}
    except BrokenExecutor:
        raise ChildProcessError(KILLED) from None
    due = [job for job in jobs if job not in finished]
    if finished:
        counts = [sum(len(job.sources) for job in own) for own in (finished, jobs)]
        log.info(f"{counts[0]} of {counts[1]} files were tracked before, and are not detected again.")

    result = FirstPasses()
    futures: dict[Future[dict[str, str]], Job] = {}
    try:
        for job in due:
            futures[executor.submit(first_pass.run, job)] = job
        _watch(futures)
    except KeyboardInterrupt as interrupt:
        log.warn("stopping. The same command goes on from the files that are finished.")
        result.stopped_by = interrupt
    except BrokenExecutor:
        result.stopped_by = ChildProcessError(KILLED)
    finally:
        _stop(futures)

    for future in futures:
        if future.done() and not future.cancelled() and not future.exception():
            result.skipped |= future.result()
    loaded = [finished.get(job) or (job, passes.load(job.folder, job.name)) for job in jobs]
    result.passes = {job: done for job, done in loaded if done}
    for job, done in result.passes.items():
        parts = {str(source.video): part for source, part in zip(job.sources, done.parts, strict=False)}
        result.skipped |= {video: part.skipped for video, part in parts.items() if part.skipped}
        result.unread |= {video: part.unread for video, part in parts.items() if part.unread}
    return result


def _earlier(job: Job, executor: Executor) -> tuple[Job, Pass] | None:
    """A whole pass that is what the job would make now, with the job that made it."""
    for path in sorted(job.folder.glob(f"{job.key}-*.done")):
        done = passes.load(job.folder, path.stem)
        if not done or not done.whole or passes.MOTION_ALONE in done.stand_ins:
            continue
        skipped = [source for source, part in zip(job.sources, done.parts, strict=True) if part.skipped]
        if executor.submit(first_pass.holds, job, dict(done.names), done.encoders(), skipped).result():
            return replace(job, token=path.stem.partition("-")[2]), done
    return None


def _stop(futures: dict[Future[dict[str, str]], Job]) -> None:
    running = [future for future in futures if not future.done()]
    if running:
        futures[running[0]].stop_file.touch(paths.PRIVATE_FILE)  # those that have not begun return at once
        for future in wait(running, STOP_SECONDS).not_done:
            future.cancel()


def _watch(futures: dict[Future[dict[str, str]], Job]) -> None:
    """Show the jobs' progress. A file weighs as much as its size, which is known without opening it."""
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
