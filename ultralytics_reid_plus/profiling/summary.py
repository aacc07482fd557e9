"""A run's totals, and the table that shows them."""

from __future__ import annotations

from collections.abc import Mapping

from ..formats.tables import ascii_table
from .meter import LEVELS, OTHER, TOTAL
from .statistics import Series

ADVICE = {
    "between_frames": "that is decoding, waiting for a camera and your own loop; try a smaller video or less work",
    "detection": "try a lower imgsz, a smaller or exported detector, or vid_stride",
    "camera_motion": "set 'gmc_method: none' if the camera is fixed",
    "quality_filter": "lower 'crop_rate', or limit 'reid_classes'",
    "extractor": "lower 'crop_rate' or 'crop_budget', limit 'reid_classes', or use a smaller 'model'",
    "association": "raise 'track_low_thresh', or pass classes=, to have fewer boxes",
    "matcher": "lower 'max_tracks' or 'crop_rate'",
    "rendering": "turn off save, show and verbose",
}


class ProfileSummary:
    def __init__(self) -> None:
        self.stages: dict[str, Series] = {}
        self.counts: dict[str, float] = {}
        self._rest = {OTHER: Series(), TOTAL: Series()}
        self._warm_times: dict[str, float] = {}
        self._warm_frames = 0

    def add(self, times: Mapping[str, float], counts: Mapping[str, float], frames: int, warm: bool) -> None:
        for stage in times:
            if stage not in self.stages and stage not in self._rest:
                self.stages[stage] = Series()
                if earlier := self._rest[TOTAL].count:
                    self.stages[stage].add(0.0, earlier)
        for counter, amount in counts.items():
            self.counts[counter] = self.counts.get(counter, 0.0) + amount * frames
        self._warm_frames += frames * warm
        for stage, series in (self.stages | self._rest).items():
            if warm:
                self._warm_times[stage] = self._warm_times.get(stage, 0.0) + times.get(stage, 0.0) * frames
            else:
                series.add(times.get(stage, 0.0), frames)

    @property
    def frames(self) -> int:
        return self._warm_frames + self._rest[TOTAL].count

    def table(self, title: str = "") -> str:
        total = self._rest[TOTAL]
        rows = [
            [
                stage,
                *(f"{value:.2f}" for value in (series.mean, series.deviation, *map(series.percentile, (50, 95)))),
                f"{100 * series.mean / (total.mean or 1):.1f}%",
                f"{self._warm_times.get(stage, 0.0) / (self._warm_frames or 1):.2f}",
            ]
            for stage, series in (self.stages | self._rest).items()
        ]
        seconds = (self._warm_times.get(TOTAL, 0.0) + total.mean * total.count) / 1000
        heading = f"Profile of {title}" if title else "Profile"
        lines = [
            f"{heading}: {self.frames} frames ({self._warm_frames} of warm-up) in {seconds:.2f} s",
            ascii_table(["ms a frame", "mean", "std", "p50", "p95", "share", "warm-up"], rows),
        ]
        if self.counts and self.frames:
            counts = [[k, f"{n / self.frames:.2f}", "" if k in LEVELS else f"{n:.0f}"] for k, n in self.counts.items()]
            lines.append(ascii_table(["counter", "a frame", "in all"], counts))
        return "\n".join([*lines, self._bottleneck()]).encode("ascii", "backslashreplace").decode()

    def _bottleneck(self) -> str:
        total = self._rest[TOTAL].mean
        if not total:
            return "No frame was timed after the warm-up."
        means = {stage: series.mean for stage, series in self.stages.items()} | {OTHER: self._rest[OTHER].mean}
        worst = max(means, key=means.__getitem__)
        advice = f": {ADVICE[worst]}" if worst in ADVICE else ""
        return f"Bottleneck at {1000 / total:.1f} fps is {worst}, with {100 * means[worst] / total:.0f}%{advice}."
