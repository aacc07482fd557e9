"""Times a predictor's stages through its callbacks."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..profiling.meter import OTHER
from ..profiling.profiler import Run
from .hooks import add_once, persists, pipelines
from .sources import is_one_frame, source_names

_RUN = "_reidplus_run"
_FORCED = "_reidplus_forced_run"


def install(callbacks: dict[str, list[Any]]) -> None:
    add_once(callbacks, "on_predict_start", _start)
    add_once(callbacks, "on_predict_batch_start", _begin_detection)
    add_once(callbacks, "on_predict_postprocess_end", _end_detection, before_tracking=True)
    add_once(callbacks, "on_predict_postprocess_end", _begin_rendering)
    add_once(callbacks, "on_predict_batch_end", _commit)
    add_once(callbacks, "on_predict_end", _end)


def current_run(predictor: Any) -> Run | None:
    """None for plain `predict`, and for a tracker that isn't profiled."""
    run: Run | None = getattr(predictor, _RUN, None)
    return run if run is not None and not run.finished and predictor.args.mode == "track" else None


def watch(model: Any, folder: Path, title: str) -> Run:
    """Profile the next `model.track`, whatever its tracker. The model is not fit for other use afterwards."""
    from ultralytics.trackers import register_tracker

    run = Run(folder, title=title)

    def force(predictor: Any) -> None:
        setattr(predictor, _FORCED, run)

    register_tracker(model, persist=False)
    model.callbacks["on_predict_start"].insert(0, force)
    install(model.callbacks)
    return run


def _start(predictor: Any) -> None:
    if predictor.args.mode != "track":
        return
    if (old := current_run(predictor)) is not None:
        if _is_loop(predictor):
            return
        old.finish()
    ours = pipelines(predictor)
    run = getattr(predictor, _FORCED, None) or (ours[0].new_run() if ours else None)
    setattr(predictor, _RUN, run)
    if run is None:
        return
    for tracker in [] if ours else predictor.trackers:
        _time_stock(tracker, run)
    run.switch("between_frames")
    if not _is_loop(predictor) and hasattr(predictor.dataset, "close"):
        # No callback fires after `break`, an exception or Ctrl-C, but the source is closed.
        predictor.dataset.close = _then(predictor.dataset.close, run.finish)


def _is_loop(predictor: Any) -> bool:
    """Whether this call is one frame of a loop, and so not a run of its own."""
    return persists(predictor) and is_one_frame(predictor)


def _then(first: Callable[[], None], second: Callable[[], None]) -> Callable[[], None]:
    def both() -> None:
        first()
        second()

    return both


def _time_stock(tracker: Any, run: Run) -> None:
    profile, update, encoder = run.profile, tracker.update, getattr(tracker, "encoder", None)

    def timed(function: Callable[..., Any], stage: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with profile(stage):
                return function(*args, **kwargs)

        return call

    def counted(boxes: Any, *args: Any, **kwargs: Any) -> Any:
        run.count("boxes", len(boxes))
        return update(boxes, *args, **kwargs)

    def encoded(image: Any, boxes: Any) -> Any:
        run.count("crops_encoded", len(boxes))
        return encoder and encoder(image, boxes)

    tracker.update = timed(counted, "association")
    if hasattr(tracker, "gmc"):
        tracker.gmc.apply = timed(tracker.gmc.apply, "camera_motion")
    if encoder is not None:
        tracker.encoder = timed(encoded, "extractor")


def _begin_detection(predictor: Any) -> None:
    _switch(predictor, "detection")


def _end_detection(predictor: Any) -> None:
    _switch(predictor, OTHER)


def _begin_rendering(predictor: Any) -> None:
    _switch(predictor, "rendering")


def _switch(predictor: Any, stage: str) -> None:
    if run := current_run(predictor):
        run.switch(stage)


def _commit(predictor: Any) -> None:
    if run := current_run(predictor):
        run.end_frames(source_names(predictor))


def _end(predictor: Any) -> None:
    if (run := current_run(predictor)) and not _is_loop(predictor):
        run.finish()
