"""The figures that Prometheus collects. They are read when it asks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..watching.counters import FrameCounters
from ..watching.observers import Message, Observer
from .board import StatusBoard


class WatchMetrics(Observer, Collector):
    def __init__(
        self,
        board: StatusBoard,
        stage_seconds: Callable[[], dict[str, float]],
        waiting: Callable[[], Mapping[str, int]],
    ) -> None:
        """`waiting` counts the events in the outbox, by receiver."""
        self.counters: Mapping[str, FrameCounters] = {}  # by camera
        self._board = board
        self._read_stages = stage_seconds
        self._waiting = waiting
        self._stages: dict[str, float] = {}
        self._events: Counter[str] = Counter()
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def on_message(self, message: Message) -> None:
        self._events[message["event"]] += 1

    def on_turn(self) -> None:
        self._stages = self._read_stages()  # another thread could read a sum halfway through its update

    def collect(self) -> Iterator[Metric]:
        board = self._board
        cameras = self.counters.items()
        for kind, meaning in (
            ("decoded", "Frames that were read."),
            ("detected", "Frames that the detector has seen."),
            ("late", "Detections that came late, since the machine was too busy."),
        ):
            yield _counter(f"frames_{kind}", meaning, "camera", {name: getattr(own, kind) for name, own in cameras})
        # A frame that waits counts as skipped until it is detected, and a counter must never fall.
        skipped = {name: own.skipped for name, own in cameras}
        yield _gauge("frames_skipped", "Frames that the detector has not seen.", "camera", skipped)
        up = {camera: int(board.is_up(camera)) for camera in board.frames}
        yield _gauge("camera_up", "Whether the camera gives pictures.", "camera", up)
        present = {camera: len(frame.present) if frame else 0 for camera, frame in board.frames.items()}
        yield _gauge("identities_present", "Identities that have arrived and not left.", "camera", present)
        yield _counter("stage_seconds", "Time in each stage of the profiler.", "stage", self._stages)
        yield _counter("events", "Events that were told.", "event", dict(self._events))
        yield _gauge("events_waiting", "Events in the outbox.", "receiver", self._waiting())


def _counter(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(CounterMetricFamily(f"reidplus_{name}", meaning, labels=[label]), values)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(GaugeMetricFamily(f"reidplus_{name}", meaning, labels=[label]), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Mapping[str, float]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family
