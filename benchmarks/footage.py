"""What the benchmarks share: labelled clips under three conditions, trackers by name, and TrackEval's scores."""

import configparser
import contextlib
import io
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import yaml
from ultralytics.engine.results import Boxes
from ultralytics.trackers import track
from ultralytics.utils import IterableSimpleNamespace

from ultralytics_reid_plus.common import paths
from ultralytics_reid_plus.formats.video import Video

KINDS = {
    "pedestrians": ("ETH-Sunnyday", "MOT17-09", "MOT20-01", "PETS09-S2L1", "terrace-c0", "terrace-c1"),
    "vehicles": ("cityflow-c016", "MVI_40852", "KITTI-cars"),
    "sport": ("SNMOT-060",),
    "animals": ("koi", "idtracker-8fish", "mice"),
    "from a bus": ("MOT17-13-gt16",),
}
CONDITIONS = ("full", "blackout", "lowfps")
OSNET = "models/osnet_x0_25_msmt17_combineall.pt"


def provide_encoders(data):
    """Put Intel's files from `data` where `auto` looks for them, so that nothing is downloaded."""
    for file in data.glob("models/person-reidentification-retail-*"):
        if not (kept := paths.cache_folder() / "models" / file.name).exists():
            with paths.written_whole(kept) as partial:
                shutil.copyfile(file, partial)


class Clip:
    """Each `take` begins a tenth of the clip later than the one before, and every second one is mirrored.

    `skipped` frames are left out before that, and the blackouts' times move with them.
    """

    def __init__(self, folder, condition="full", take=0, skipped=0):
        info = configparser.ConfigParser()
        info.read(folder / "seqinfo.ini")
        self.folder = folder
        self.name = folder.name
        self.length = info.getint("Sequence", "seqLength")
        self.cls = {"person": 0, "car": 2}.get(info.get("Sequence", "class", fallback="person"), 14)  # COCO's bird
        self.benchmark = self.name[:5] if self.name[:3] == "MOT" else "MOT15"
        self.mirrored = take % 2 == 1
        self._width = info.getint("Sequence", "imWidth")
        rate = info.getint("Sequence", "frameRate")
        self.shape = info.getint("Sequence", "imHeight"), self._width, 3
        self.low_stride = max(2, round(rate / 5))
        self.stride = self.low_stride if condition == "lowfps" else 1
        period = max(135, 6 * rate)
        self.rate = rate / self.stride
        index = np.arange(-1, self.length) - take * self.length // 10 - skipped  # by frame number
        self.fed = (index % self.stride == 0) & (index >= 0)
        self.lit = (index % period < period * 2 // 3) | (condition != "blackout")
        labels = self._table("gt/gt.txt")[:, :9]
        self.truth = labels[(self.fed & self.lit)[labels[:, 0].astype(int)]]

    def __iter__(self):
        """Each frame's number, image and `Boxes`."""
        detections = self.detections()
        for frame in Video(self.folder / "video.mp4").frames():
            number, image = frame.number, frame.image
            if number > self.length:
                break
            if self.fed[number]:
                rows = detections[number] if self.lit[number] else detections[number][:0]
                yield number, cv2.flip(image, 1) if self.mirrored else image, Boxes(rows, image.shape[:2])

    def detections(self):
        """By frame number, `[box, xyxy | score | class]`, whatever the condition."""
        table = self._table("det/det.txt").astype(np.float32)
        table[:, 4:6] += table[:, 2:4]
        table[:, 7] = self.cls
        table = table[table[:, 6] >= 0.1]
        return [table[table[:, 0] == number, 2:8] for number in range(self.length + 1)]

    def _table(self, name):
        table = np.loadtxt(self.folder / name, delimiter=",")
        if self.mirrored:
            table[:, 2] = self._width - table[:, 2] - table[:, 4]
        return table

    def score(self, rows):
        return score(self.truth, rows, self.length, self.benchmark)


def build(spec, rate):
    """A tracker from `file.yaml,key=value,...`."""
    name, *changes = spec.split(",")
    keys = yaml.safe_load(Path(track.check_yaml(name)).read_text()) | {"device": "cpu", "frame_rate": rate}
    keys |= {key: yaml.safe_load(value) for key, _, value in (change.partition("=") for change in changes)}
    return track.TRACKER_MAP[keys["tracker_type"]](args=IterableSimpleNamespace(**keys))


def play(trackers, frames):
    """Per tracker: rows of `[frame, id, left, top, width, height]`, and the milliseconds of each frame but the first.

    Each frame goes to every tracker in turn, so that the machine's noise falls on all alike.
    """
    runs = [([], []) for _ in trackers]
    for number, image, boxes in frames:
        for tracker, (rows, times) in zip(trackers, runs, strict=True):
            start = time.perf_counter()
            shown = tracker.update(boxes, image)
            times.append(1000 * (time.perf_counter() - start))
            rows += [[number, row[4], *row[:2], *(row[2:4] - row[:2])] for row in shown]
    for tracker in trackers:
        getattr(tracker, "close", lambda: None)()
    return [(np.array(rows), np.array(times[1:])) for rows, times in runs]


def score(truth, rows, length, benchmark="MOT15"):
    import trackeval

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        tracks = np.column_stack([rows[:, :6], np.tile([1, -1, -1, -1], (len(rows), 1))])
        for name, table in (("truth/clip/gt/gt.txt", truth), ("runs/run/data/clip.txt", tracks)):
            Path(folder, name).parent.mkdir(parents=True)
            np.savetxt(Path(folder, name), table, delimiter=",", fmt="%.10g")
        options = {"GT_FOLDER": f"{folder}/truth", "TRACKERS_FOLDER": f"{folder}/runs", "SKIP_SPLIT_FOL": True}
        dataset = trackeval.datasets.MotChallenge2DBox(options | {"BENCHMARK": benchmark, "SEQ_INFO": {"clip": length}})
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("run", "clip"), "pedestrian")
        hota, identity, clear = (
            getattr(trackeval.metrics, n)().eval_sequence(data) for n in ("HOTA", "Identity", "CLEAR")
        )
    shares = {"HOTA": hota["HOTA"].mean(), "IDF1": identity["IDF1"], "AssPr": hota["AssPr"].mean()}
    return {name: 100 * float(share) for name, share in shares.items()} | {"IDSW": float(clear["IDSW"])}
