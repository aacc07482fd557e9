"""Reads a labelled sequence from a folder in MOTChallenge's layout."""

from __future__ import annotations

import configparser
import math
import re
from collections.abc import Iterator
from pathlib import Path

from ..common import log
from ..common.arrays import Floats, Pixels
from ..common.paths import read_text
from ..core.clock import ASSUMED_RATE
from ..formats.images import image_files, read_image
from ..formats.mot import read_labels
from ..formats.mot_forms import box_form, score_form
from ..formats.video import Video, is_video, natural_order


class LabelledSequence:
    """The frames and the ground truth of one clip.

    `truth` is (labelled boxes, 8): frame, id, left, top, width, height, whether it counts, class.
    """

    def __init__(self, folder: Path, rate: float | None = None) -> None:
        self.folder = folder
        self.name = folder.resolve().name
        info = _read_info(folder / "seqinfo.ini")
        self._images = sorted(image_files(folder / info.get("imdir", "img1")), key=natural_order)
        videos = [path for path in folder.iterdir() if is_video(path)]
        if not self._images and len(videos) != 1:
            raise ValueError(f"{folder} must have its frames in img1/ or in one video, but has {len(videos)} videos.")
        self._video = None if self._images else Video(videos[0])
        stated = {key: _positive_number(info, key, folder) for key in ("framerate", "seqlength")}
        self.length = int(stated["seqlength"] or self._count_frames())
        self.rate = rate or stated["framerate"] or (self._video and self._video.rate) or 0.0
        if not self.rate:
            log.warn(f"{folder} has no frame rate, so {ASSUMED_RATE:.0f} fps is assumed. Give --frame-rate.")
            self.rate = ASSUMED_RATE
        height, width = self._video.size[::-1] if self._video else read_image(self._images[0]).shape[:2]
        self._size = (width, height)
        self.truth = self._read_boxes(folder / "gt" / "gt.txt", truth=True)
        # Some files have a confidence in this column. TrackEval would round it down to 0, which means "ignore".
        self.truth[:, 6] = self.truth[:, 6] != 0

    @property
    def benchmark(self) -> str:
        """TrackEval's name for the scoring rules. From MOT16 on, boxes on reflections and the like are ignored."""
        return self.name[:5] if self.name[:5] in ("MOT16", "MOT17", "MOT20") else "MOT15"

    def detections(self) -> Floats:
        """The rows of `det/det.txt`, with MOTChallenge's columns: frame, id, left, top, width, height, score."""
        path = self.folder / "det" / "det.txt"
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing. Give a detector with --model.")
        table = self._read_boxes(path, truth=False)
        table[:, 6] = score_form(path, table[:, 6]).convert(table[:, 6])
        return table

    def frames(self) -> Iterator[Pixels]:
        images = self._images_by_number(self._video) if self._video else map(read_image, self._images)
        for number in range(1, self.length + 1):
            if (image := next(images, None)) is None:
                raise ValueError(f"{self.folder} has only {number - 1} of its {self.length} frames. Check seqLength.")
            yield image

    def _read_boxes(self, path: Path, truth: bool) -> Floats:
        table = read_labels(path, self.length, truth)
        table[:, 2:6] = box_form(path, table[:, 2:6], self._size).convert(table[:, 2:6])
        return table

    def _count_frames(self) -> int:
        return sum(1 for _ in self._video.times()) if self._video else len(self._images)

    def _images_by_number(self, video: Video) -> Iterator[Pixels]:
        """An image for each frame number, also where the video has lost frames, so that the labels stay in step."""
        last = 0
        for frame in video.frames():
            if frame.number > last + 1:
                log.warn_once(
                    f"the video in {self.folder} is damaged, so the next frame stands in for each that is lost. "
                    "Replace the video for true scores."
                )
            for _ in range(frame.number - last):
                yield frame.image
            last = frame.number


def find_sequences(folder: Path, rate: float | None) -> list[LabelledSequence]:
    """The sequence in `folder`, or else those in its subfolders."""
    direct = folder / "gt/gt.txt"
    labels = [direct] if direct.exists() else sorted(folder.glob("*/gt/gt.txt"))
    if not labels:
        raise FileNotFoundError(f"{folder} has no gt/gt.txt, nor folders that have. Give a MOTChallenge folder.")
    return [LabelledSequence(path.parent.parent, rate) for path in labels]


def _read_info(path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    try:
        parser.read_string(read_text(path) if path.is_file() else "", str(path))
    except configparser.Error as error:
        raise ValueError(f"{path} is not an INI file: {error}") from None
    return {key: value for section in parser.values() for key, value in section.items()}


def _positive_number(info: dict[str, str], key: str, folder: Path) -> float | None:
    if key not in info:
        return None
    value = float(info[key]) if re.fullmatch(r"\d+\.?\d*", info[key]) else math.nan
    if not value > 0:
        raise ValueError(f"{folder / 'seqinfo.ini'}: {key} is '{info[key]}', but must be a number over 0.")
    return value
