"""What passes between a predictor and its trackers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..core.motion import detections
from ..profiling.meter import OFF
from ..tracker.pipeline import FrameContext, Given, step_together
from ..tracker.report import select
from . import features, profiling, solutions
from .files import Files
from .hooks import add_once, pipelines
from .results import apply_aliases, with_report
from .sources import is_one_frame, source_names, source_rate

_CONTEXTS = "_reidplus_contexts"
_FILES = "_reidplus_files"
_CLASSES = "_reidplus_classes"


def install(predictor: Any) -> None:
    first = pipelines(predictor)[0]
    first.driven = True
    first.settings.cameras(len(predictor.trackers))
    if first.encoders.needs_features:
        features.tap(predictor)
    if first.settings.profiled:
        profiling.install(predictor.callbacks)
    solutions.install()
    add_once(predictor.callbacks, "on_predict_start", _begin_source)
    add_once(predictor.callbacks, "on_predict_end", _end_source)
    add_once(predictor.callbacks, "on_predict_postprocess_end", _attach_reports)


def make_contexts(predictor: Any) -> list[FrameContext]:
    """For each frame of the batch: what the tracker needs to know beside its boxes."""
    results = predictor.results
    run = profiling.current_run(predictor)
    ours = pipelines(predictor)
    cameras = source_names(predictor)
    in_file = [None] * len(results)
    if files := getattr(predictor, _FILES, None):
        in_file, events = files.begin_batch(predictor.dataset, predictor.batch[2])
        predictor.trackers[0].untold += events
    contexts = []
    for index, (result, frame) in enumerate(zip(results, in_file, strict=True)):
        context = FrameContext(result.names, source_rate(predictor, index), run, cameras[index])
        if frame is not None:
            context = replace(context, position=frame.position, rate=frame.rate, step=frame.step)
        if ours[0].encoders.needs_features:
            with (run or OFF).profile("extractor"):
                context = replace(context, features=features.of_frame(predictor, index))
        contexts.append(context)
    if predictor.dataset.mode == "stream" and len(contexts) > 1:
        tables = (table_of(result.boxes if result.obb is None else result.obb) for result in results)
        frames = [Given(table, r.orig_img, None, c) for table, r, c in zip(tables, results, contexts, strict=True)]
        outputs = step_together(ours[: len(frames)], frames, run)
        for pipeline, context, output in zip(ours, contexts, outputs, strict=False):
            pipeline.keep(context, output)
    setattr(predictor, _CONTEXTS, contexts)
    return contexts


def table_of(boxes: Any) -> Floats:
    """Ultralytics' `Boxes` or `OBB` as rows of `[xywh or xywhr, score, class]`."""
    if not hasattr(boxes, "conf"):
        raise TypeError(
            f"update() takes Ultralytics' Boxes or OBB, not {type(boxes).__name__}. For arrays, use Tracker."
        )
    boxes = boxes.cpu().numpy() if hasattr(getattr(boxes, "data", None), "cpu") else boxes
    if hasattr(boxes, "xywhr") or not hasattr(boxes, "xyxy"):
        return np.column_stack([boxes.xywhr if hasattr(boxes, "xywhr") else boxes.xywh, boxes.conf, boxes.cls])
    return detections.table_of(*(np.array(part, np.float32, order="C") for part in (boxes.xyxy, boxes.conf, boxes.cls)))


def _begin_source(predictor: Any) -> None:
    ours = pipelines(predictor) if predictor.args.mode == "track" else []
    has_files = hasattr(predictor.dataset, "files") and not is_one_frame(predictor)
    setattr(predictor, _FILES, Files(predictor.dataset, ours[0]) if ours and has_files else None)
    if ours and ours[0].settings.class_aliases and predictor.args.classes is not None:
        setattr(predictor, _CLASSES, predictor.args.classes)
        asked = np.ravel(predictor.args.classes).tolist()
        predictor.args.classes = ours[0].use_names(predictor.model.names).with_aliases(asked)


def _end_source(predictor: Any) -> None:
    """When `track` returns from a whole source, its last file has ended, and the gallery has all of it."""
    predictor.args.classes = vars(predictor).pop(_CLASSES, predictor.args.classes)
    if files := vars(predictor).pop(_FILES, None):
        tracker = predictor.trackers[0]
        tracker.untold += files.end_source()
        if tracker.untold and predictor.seen and not getattr(predictor, "stream", True):
            predictor.results[-1].reid.events.extend(tracker.take_untold())  # the caller has yet to see this result
    if predictor.args.mode == "track" and not is_one_frame(predictor):
        for pipeline in pipelines(predictor):
            if pipeline.session is not None:
                pipeline.session.flush()


def _attach_reports(predictor: Any) -> None:
    """With a stock tracker or plain `predict` there are no contexts, and this does nothing."""
    contexts = vars(predictor).pop(_CONTEXTS, ())
    outputs = {}
    for pipeline in pipelines(predictor) if contexts else ():
        outputs.update(pipeline.outputs)
        pipeline.outputs.clear()
    for index, context in enumerate(contexts):
        if context not in outputs:
            continue
        tracked, report = outputs[context]
        if index == 0:
            report.events[:0] = predictor.trackers[0].take_untold()
        if context is contexts[-1] and (files := getattr(predictor, _FILES, None)):
            report.events.extend(files.end_batch(predictor.dataset))
        # With no rows, Ultralytics lets the detector's boxes through. 8.4.164 does so even while one is held back.
        if not tracked.shown and any(track.box >= 0 for track in tracked.tracks):
            predictor.results[index] = predictor.results[index][:0]
        result = predictor.results[index]
        if not tracked.shown:
            apply_aliases(result, predictor.trackers[0].pipeline.use_names(context.names))
        with_report(result, report if tracked.shown else select(report, [-1] * len(result)))
