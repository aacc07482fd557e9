"""The statistics of a profiled run, and the table that is printed of them."""

from __future__ import annotations

from collections.abc import Mapping

from ..formats.tables import ascii_table
from .meter import LEVELS, OTHER, TOTAL
from .statistics import Series

# What to try when a stage is the slowest.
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
        self.stages: dict[str, Series] = {}  # milliseconds a frame, after the warm-up
        self.counts: dict[str, float] = {}  # each counter's sum over all frames
        self._other_and_total = {OTHER: Series(), TOTAL: Series()}
        self._warmup_times: dict[str, float] = {}  # each stage's milliseconds in the whole warm-up
        self._warmup_frames = 0

    def add(self, times: Mapping[str, float], counts: Mapping[str, float], frames: int, warmup: bool) -> None:
        """Add `frames` frames, each of which had these milliseconds and counts."""
        for stage in times:
            if stage not in self.stages and stage not in self._other_and_total:
                self.stages[stage] = Series()
                if earlier := self._other_and_total[TOTAL].count:
                    self.stages[stage].add(0.0, earlier)  # it took no time on the frames before its first
        for counter, amount in counts.items():
            self.counts[counter] = self.counts.get(counter, 0.0) + amount * frames
        if warmup:
            self._warmup_frames += frames
        for stage, series in (self.stages | self._other_and_total).items():
            if warmup:
                self._warmup_times[stage] = self._warmup_times.get(stage, 0.0) + times.get(stage, 0.0) * frames
            else:
                series.add(times.get(stage, 0.0), frames)

    @property
    def frames(self) -> int:
        return self._warmup_frames + self._other_and_total[TOTAL].count

    def table(self, title: str = "") -> str:
        total = self._other_and_total[TOTAL]
        rows = [
            [
                stage,
                *(f"{value:.2f}" for value in (series.mean, series.deviation, *map(series.percentile, (50, 95)))),
                f"{100 * series.mean / (total.mean or 1):.1f}%",
                f"{self._warmup_times.get(stage, 0.0) / (self._warmup_frames or 1):.2f}",
            ]
            for stage, series in (self.stages | self._other_and_total).items()
        ]
        seconds = (self._warmup_times.get(TOTAL, 0.0) + total.mean * total.count) / 1000
        heading = f"Profile of {title}" if title else "Profile"
        lines = [
            f"{heading}: {self.frames} frames ({self._warmup_frames} of warm-up) in {seconds:.2f} s",
            ascii_table(["ms a frame", "mean", "std", "p50", "p95", "share", "warm-up"], rows),
        ]
        if self.counts and self.frames:
            counts = [
                [counter, f"{amount / self.frames:.2f}", "" if counter in LEVELS else f"{amount:.0f}"]
                for counter, amount in self.counts.items()
            ]
            lines.append(ascii_table(["counter", "a frame", "in all"], counts))
        text = "\n".join([*lines, self._bottleneck()])
        return text.encode("ascii", "backslashreplace").decode()  # so that any console can print it

    def _bottleneck(self) -> str:
        total = self._other_and_total[TOTAL].mean
        if not total:
            return "No frame was timed after the warm-up."
        means = {stage: series.mean for stage, series in self.stages.items()} | {
            OTHER: self._other_and_total[OTHER].mean
        }
        slowest = max(means, key=means.__getitem__)
        advice = f": {ADVICE[slowest]}" if slowest in ADVICE else ""
        return f"Bottleneck at {1000 / total:.1f} fps is {slowest}, with {100 * means[slowest] / total:.0f}%{advice}."
