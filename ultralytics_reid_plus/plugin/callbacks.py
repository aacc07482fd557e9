"""What passes between a predictor and its trackers."""

from __future__ import annotations

import math
from typing import Any

from ..tracking.clock import Rate
from ..tracking.report import Report
from ..tracking.tracker import Ticket, encode_together, needs_features
from . import features
from .results import with_report

_TICKETS = "_reidplus_tickets"


def install(predictor: Any) -> None:
    """Add our callback. The list is the model's own and outlives the predictor, so it is added only once."""
    if needs_features(predictor.trackers[0]):
        features.tap(predictor)
    callbacks = predictor.callbacks["on_predict_postprocess_end"]
    if _attach_reports not in callbacks:
        # Right after Ultralytics' tracking callback, so that the user's later ones see `result.reid`.
        tracking = [i for i, cb in enumerate(callbacks) if _module_of(cb) == "ultralytics.trackers.track"]
        callbacks.insert(tracking[-1] + 1 if tracking else len(callbacks), _attach_reports)


def issue_tickets(predictor: Any) -> list[Ticket]:
    """One for each frame of the batch."""
    tickets = [Ticket(result.names, _rate(predictor, index)) for index, result in enumerate(predictor.results)]
    if needs_features(predictor.trackers[0]):
        for index, ticket in enumerate(tickets):
            ticket.features = features.of_frame(predictor, index)
    if predictor.dataset.mode == "stream" and len(tickets) > 1:
        pairs = zip(predictor.results, tickets, strict=True)
        encode_together(predictor.trackers, [(r.boxes if r.obb is None else r.obb, r.orig_img, t) for r, t in pairs])
    setattr(predictor, _TICKETS, tickets)
    return tickets


def _module_of(callback: Any) -> str | None:
    return getattr(getattr(callback, "func", callback), "__module__", None)


def _rate(predictor: Any, index: int) -> Rate:
    dataset = predictor.dataset
    if dataset.mode == "stream" and not getattr(dataset, "buffer", False):
        return "live"  # frames are dropped, so the stream's own rate is not the rate at which they arrive
    fps = dataset.fps[index] if dataset.mode == "stream" else dataset.fps if dataset.mode == "video" else 0
    return float(fps / predictor.args.vid_stride) if 0 < fps < math.inf else None


def _attach_reports(predictor: Any) -> None:
    """With a stock tracker or plain `predict` no tickets were issued, and this does nothing."""
    for ticket, result in zip(vars(predictor).pop(_TICKETS, ()), predictor.results, strict=False):
        if (report := ticket.report) is not None:
            # With no rows, Ultralytics lets the detector's own boxes through.
            with_report(result, report if report.names else Report.blank(len(result), report.merged))
