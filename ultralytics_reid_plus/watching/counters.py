"""What has become of a camera's frames since the start."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class FrameCounters:
    """Each field only goes up, and one thread writes it, so any thread may read it."""

    decoded: int = 0
    detected: int = 0
    late: int = 0  # of the detected frames, those that came long after the one before, as the machine was too busy

    @property
    def skipped(self) -> int:
        """The frames that the detector has not seen. The newest may yet be detected."""
        return self.decoded - self.detected
