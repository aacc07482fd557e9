"""What passes between a predictor and its trackers."""

from __future__ import annotations

from typing import Any

from ..tracking.report import Report
from ..tracking.tracker import BOTSORTReIDPlus, Ticket, encode_together
from . import features, profiling
from .hooks import add_once
from .results import with_report
from .sources import source_names, source_rate

_TICKETS = "_reidplus_tickets"


def install(predictor: Any) -> None:
    first = predictor.trackers[0]
    first._expects_tickets = True
    first._settings.cameras(len(predictor.trackers))
    if first._encoders.needs_features:
        features.tap(predictor)
    if first._settings.profiled:
        profiling.install(predictor.callbacks)
    if first._settings.gallery:
        add_once(predictor.callbacks, "on_predict_end", _flush_gallery)
    add_once(predictor.callbacks, "on_predict_postprocess_end", _attach_reports)


def issue_tickets(predictor: Any) -> list[Ticket]:
    """One for each frame of the batch."""
    results, run = predictor.results, profiling.current_run(predictor)
    cameras = source_names(predictor) if predictor.trackers[0]._settings.gallery else [""] * len(results)
    tickets = [Ticket(r.names, source_rate(predictor, n), run, cameras[n]) for n, r in enumerate(results)]
    if predictor.trackers[0]._encoders.needs_features:
        with tickets[0].meter.profile("extractor"):
            for index, ticket in enumerate(tickets):
                ticket.features = features.of_frame(predictor, index)
    if predictor.dataset.mode == "stream" and len(tickets) > 1:
        pairs = zip(results, tickets, strict=True)
        encode_together(predictor.trackers, [(r.boxes if r.obb is None else r.obb, r.orig_img, t) for r, t in pairs])
    setattr(predictor, _TICKETS, tickets)
    return tickets


def _flush_gallery(predictor: Any) -> None:
    """When `track` returns from a whole source, the gallery has all of it."""
    if predictor.args.mode == "track" and predictor.dataset.mode != "image":
        for tracker in predictor.trackers:
            if isinstance(tracker, BOTSORTReIDPlus):
                tracker._flush()


def _attach_reports(predictor: Any) -> None:
    """With a stock tracker or plain `predict` no tickets were issued, and this does nothing."""
    for index, ticket in enumerate(vars(predictor).pop(_TICKETS, ())):
        if (report := ticket.report) is not None:
            # With no rows, Ultralytics lets the detector's own boxes through; older ones even while a box is held back.
            if ticket.holding and not report.names:
                predictor.results[index] = predictor.results[index][:0]
            result = predictor.results[index]
            with_report(result, report if report.names else Report.blank(len(result), report.merged))
