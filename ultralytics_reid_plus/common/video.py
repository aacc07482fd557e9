"""Reading a video file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import cv2

from .arrays import Pixels


class Video:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file. Give the path of a video.")
        self._path = path
        capture = cv2.VideoCapture(str(path))
        self.rate = capture.get(cv2.CAP_PROP_FPS)
        self.length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        readable = capture.read()[0]
        capture.release()
        if not readable:
            raise ValueError(f"{path} has no frame that OpenCV can read. Give a video, such as an MP4 file.")

    def __iter__(self) -> Iterator[Pixels]:
        return (image for _, image in self.timed())

    def timed(self) -> Iterator[tuple[float, Pixels]]:
        """Each frame with its second in the footage: its own timestamp, or where that fails, by the frame rate."""
        capture, second = cv2.VideoCapture(str(self._path)), None
        try:
            while (frame := capture.read())[0]:
                stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                second = (
                    max(stamp, 0) if second is None else stamp if stamp > second else second + 1 / (self.rate or 30)
                )
                yield second, frame[1]
        finally:
            capture.release()


def video_files(folder: Path) -> list[Path]:
    """A folder's videos, without the hidden files that file managers leave beside them."""
    from ultralytics.data.utils import VID_FORMATS

    return [p for p in sorted(folder.iterdir()) if p.suffix[1:].lower() in VID_FORMATS and not p.name.startswith(".")]
