"""What passes between a predictor and its trackers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..core import rows
from ..profiling.meter import OFF
from ..tracker.pipeline import FrameContext, Given, step_together
from ..tracker.report import select
from . import features, profiling
from .hooks import add_once, pipelines
from .results import with_report
from .sources import file_frames, is_at_end, is_one_frame, source_names, source_rate

_CONTEXTS = "_reidplus_contexts"


def install(predictor: Any) -> None:
    first = pipelines(predictor)[0]
    first.driven = True
    first.settings.cameras(len(predictor.trackers))
    if first.encoders.needs_features:
        features.tap(predictor)
    if first.settings.profiled:
        profiling.install(predictor.callbacks)
    if first.settings.gallery:
        add_once(predictor.callbacks, "on_predict_end", _flush_gallery)
    add_once(predictor.callbacks, "on_predict_postprocess_end", _attach_reports)


def make_contexts(predictor: Any) -> list[FrameContext]:
    """One for each frame of the batch."""
    results = predictor.results
    run = profiling.current_run(predictor)
    ours = pipelines(predictor)
    cameras = source_names(predictor)
    in_file = file_frames(predictor) if predictor.dataset.mode == "video" else [None] * len(results)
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
    return rows.table_of(*(np.array(part, np.float32, order="C") for part in (boxes.xyxy, boxes.conf, boxes.cls)))


def _flush_gallery(predictor: Any) -> None:
    """When `track` returns from a whole source, the gallery has all of it."""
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
        if context is contexts[-1] and is_at_end(predictor):
            report.events.extend(pipelines(predictor)[0].end_visits())
        # With no rows, Ultralytics lets the detector's own boxes through; older ones even while a box is held back.
        if not tracked.shown and any(track.box >= 0 for track in tracked.tracks):
            predictor.results[index] = predictor.results[index][:0]
        result = predictor.results[index]
        with_report(result, report if tracked.shown else select(report, [-1] * len(result)))
