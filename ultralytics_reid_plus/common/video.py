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
        capture = cv2.VideoCapture(str(self._path))
        try:
            while (frame := capture.read())[0]:
                yield frame[1]
        finally:
            capture.release()
