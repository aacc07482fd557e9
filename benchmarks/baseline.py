"""The means of HOTA and IDF1 that each kind of footage must keep, over its clips and several starting frames.

    python benchmarks/baseline.py DATA [--kinds ...] [--conditions ...] [--model MODEL] [--networks FILE] [--write]

The conditions are those of `tracking.py`. All are scored on the frames of `lowfps`, which takes a fraction of the time.
The camera's motion, and each vector that the tracker has asked for, are kept in the cache folder (REIDPLUS_CACHE). A
clip is decoded again only if the tracker asks for a new one. `--write` puts the means in tests/footage/baseline.json.
"""

import argparse
import hashlib
import json
import pickle
from pathlib import Path

import numpy as np
from footage import CONDITIONS, KINDS, Clip, provide_encoders, score

from ultralytics_reid_plus.appearance import camera_motion, crops
from ultralytics_reid_plus.appearance.pool import Encoders, Request
from ultralytics_reid_plus.common import cache_files, measurements, paths
from ultralytics_reid_plus.common.classes import Classes
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.motion.detections import table_of
from ultralytics_reid_plus.core.motion.perceptron import Networks
from ultralytics_reid_plus.detection.detector import coco_names
from ultralytics_reid_plus.evaluation.replay import StoredCamera, combined
from ultralytics_reid_plus.formats.video import Video
from ultralytics_reid_plus.tracker.pipeline import Pipeline

FILE = Path(__file__).parents[1] / "tests/footage/baseline.json"
FIGURES = ("HOTA", "IDF1")
STARTS = {"pedestrians": 3, "vehicles": 4, "sport": 8, "animals": 4, "from a bus": 8}  # more where clips are few
STARTING_SHARE = 0.3  # of a clip, over which its starting frames are spread


class Stored:
    """A dict in the cache folder, for as long as some files and a `key` stay the same."""

    def __init__(self, name, files, key):
        digest = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files) + key).hexdigest()
        self._path = paths.cache_folder() / "baseline" / f"{name}.{digest[:16]}"
        content = cache_files.read(self._path)
        self.values = pickle.loads(content) if content else {}
        self._count = len(self.values)

    def save(self):
        if len(self.values) > self._count:
            cache_files.write(self._path, pickle.dumps(self.values))


class Measurements(Encoders):
    """What a clip's pixels give, for all of its runs. Each thing is measured when it is first asked for."""

    def __init__(self, clip, settings):
        super().__init__(settings)
        self.use(Classes(coco_names(), settings.kinds))
        self.prepare([clip.cls])
        if self.stand_ins():
            raise SystemExit(f"{clip.name} would be tracked with {self.stand_ins()[0]}. Download the model first.")
        files = [clip.folder / "video.mp4", clip.folder / "det/det.txt", measurements.__file__]
        encoder = self.signature(self.kind_of(clip.cls)[0]).astype("<f2").tobytes()
        self._crops = Stored(f"{clip.name}.crops", [*files, crops.__file__], encoder)  # by frame number and row
        self._movements = Stored(f"{clip.name}.camera", [*files, camera_motion.__file__], settings.gmc_method.encode())
        self._camera = camera_motion.CameraMotion(settings.gmc_method)
        self._frames = Video(clip.folder / "video.mp4").frames()
        self._decoded = 0, None  # a frame's number and image
        self._number = 0

    def advance(self, xyxy):
        """Go on to the next frame, which has these boxes."""
        self._number += 1
        if self._number not in self._movements.values:
            self._movements.values[self._number] = self._camera.measure(self._image(), xyxy)

    def movement(self, frames):
        """The camera's motion over the last few frames."""
        numbers = range(max(self._number - frames, 0) + 1, self._number + 1)
        return combined([self._movements.values[number] for number in numbers])

    def encode(self, requests, meter):
        known = self._crops.values
        for request in requests:
            keys = {column: (self._number, int(request.index[column])) for column in request.wanted}
            missing = {column: space for column, space in request.wanted.items() if keys[column] not in known}
            if missing:
                new = Request(self._image(), request.regions, request.index, missing)
                super().encode([new], meter)
                if self.has_failed:
                    raise SystemExit("The encoder failed, so the figures would not be its own.")
                known.update({keys[column]: new.embedded.get(column) for column in missing})
            request.embedded.update({column: known[key] for column, key in keys.items() if known[key] is not None})

    def save(self):
        self._crops.save()
        self._movements.save()

    def _image(self):
        while self._decoded[0] < self._number:
            frame = next(self._frames)
            self._decoded = frame.number, frame.image
        return self._decoded[1]


class Run:
    """A clip under one condition, from one starting frame."""

    def __init__(self, clip, settings, measured, networks):
        self._clip = clip
        self._measured = measured
        self._camera = StoredCamera(None)
        settings = settings.model_copy(update={"frame_rate": clip.rate})
        self._pipeline = Pipeline(settings, encoders=measured, camera=self._camera, networks=networks)
        self._blank = np.zeros(clip.shape, np.uint8)
        self._rows = []  # of [frame, id, left, top, width, height]

    def step(self, number, table):
        if self._clip.fed[number]:
            self._camera.movement = self._measured.movement(self._clip.stride)
            shown = self._pipeline.step(table if self._clip.lit[number] else table[:0], self._blank, None)[0].rows
            sides = shown[:, 2:4] - shown[:, :2]
            self._rows.append(np.column_stack([np.full(len(shown), number), shown[:, 4], shown[:, :2], sides]))

    def figures(self):
        clip = self._clip
        truth, rows = (_thinned(table, clip.low_stride) for table in (clip.truth, np.concatenate(self._rows)))
        scores = score(truth, rows, clip.length // clip.low_stride + 1, clip.benchmark)
        return [scores[figure] for figure in FIGURES]


def _thinned(table, stride):
    """The rows of every `stride`th frame, with those frames numbered from 1."""
    kept = table[(table[:, 0] - 1) % stride == 0]
    kept[:, 0] = (kept[:, 0] - 1) // stride + 1
    return kept


def measure_clip(folder, starts, conditions, model, networks=None):
    """`[condition, start, figure]`. The runs go through the clip side by side, so that it is decoded once at most."""
    clip = Clip(folder)
    settings = read_settings({"model": str(model), "device": "cpu"})
    measured = Measurements(clip, settings)
    # Whole strides are skipped, so that the runs at a low rate have the same frames, and share their vectors.
    spacing = max(int(STARTING_SHARE * clip.length / starts / clip.low_stride), 1) * clip.low_stride
    runs = [
        Run(Clip(folder, condition, skipped=start * spacing), settings, measured, networks)
        for condition in conditions
        for start in range(starts)
    ]
    for number, boxes in enumerate(clip.detections()[1:], 1):
        measured.advance(boxes[:, :4])
        table = table_of(*(np.ascontiguousarray(part) for part in (boxes[:, :4], boxes[:, 4], boxes[:, 5])))
        for run in runs:
            run.step(number, table)
    measured.save()
    return np.reshape([run.figures() for run in runs], (len(conditions), starts, len(FIGURES)))


def measure(data, kind, conditions=CONDITIONS, model=None, networks=None):
    """Print a kind's means and those of its clips. Returns the kind's, by condition and figure."""
    provide_encoders(data)
    model = model or "auto"
    clips = []
    for name in KINDS[kind]:
        clips.append(measure_clip(data / "sequences" / name, STARTS[kind], conditions, model, networks).mean(axis=1))
        _show(f"  {name}", conditions, clips[-1])
    means = np.mean(clips, axis=0)
    _show(kind, conditions, means)
    rows = [dict(zip(FIGURES, row, strict=True)) for row in means.round(1).tolist()]
    return dict(zip(conditions, rows, strict=True))


def _show(name, conditions, means):
    cells = (f"{condition} {hota:4.1f}/{idf1:4.1f}" for condition, (hota, idf1) in zip(conditions, means, strict=True))
    print(f"{name:18}", *cells, sep="   ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--model", help="the encoder for all kinds, in place of auto")
    parser.add_argument("--networks", type=Path, help="a file of training/fit.py, in place of the shipped one")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.write and (options.model or options.networks):
        parser.error("--write records what the test measures, so it goes without --model and --networks.")
    networks = options.networks and Networks.load(options.networks)
    print("/".join(FIGURES))
    for kind in options.kinds:
        means = measure(options.data, kind, options.conditions, options.model, networks)
        if options.write:
            baseline = json.loads(FILE.read_text())
            baseline.setdefault("means", {}).setdefault(kind, {}).update(means)
            FILE.write_text(json.dumps(baseline, indent=2) + "\n")


if __name__ == "__main__":
    main()
