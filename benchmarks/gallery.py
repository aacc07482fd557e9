"""A gallery's live ids and names across real cameras, and its search at scale.

    python benchmarks/gallery.py DATA [joined] [names] [photos] [scale]

DATA has the `models/`, `cameras/` and `sequences/` that docs/benchmarks.md lists.
"""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from footage import Clip, build, play, provide_encoders, score
from ultralytics.utils.metrics import bbox_ioa

from ultralytics_reid_plus import Gallery, ReIDPlus, Tracker, match_batch

CAMERAS = ("terrace-c0", "terrace-c1")
ROOMS = ("nlpr-c3", "nlpr-c4", "nlpr-c1")


def tracker(gallery, clip):
    return build(f"botsort_reidplus.yaml,gallery={gallery},camera={clip.name}", clip.rate)


def join(clips, gallery):
    """IDF1 of some cameras as one sequence, each with a new tracker: as shown, and once every merge is applied."""
    truth, tracks, start = [], [], 0
    for clip in clips:
        ours = tracker(gallery, clip)
        ((rows, _),) = play([ours], clip)
        truth.append(clip.truth + np.eye(9)[0] * start)
        tracks.append(rows + np.eye(6)[0] * start)
        start += clip.length
    shown = np.concatenate(tracks)
    resolved = shown.copy()
    resolved[:, 1] = [ours.pipeline.merges.resolve(id) for id in shown[:, 1]]
    resolved = resolved[np.unique(resolved[:, :2], axis=0, return_index=True)[1]]  # an id is on one box of a frame
    return [score(np.concatenate(truth), rows, start)["IDF1"] for rows in (shown, resolved)]


def joined(data, scratch):
    scenes = {"rooms": [f"cameras/{name}" for name in ROOMS], "terrace": [f"sequences/{name}" for name in CAMERAS]}
    for scene, folders in scenes.items():
        shown, resolved = join([Clip(data / folder) for folder in folders], scratch / f"{scene}.db")
        print(f"{scene}: IDF1 {shown:.1f} as shown, and {resolved:.1f} resolved", flush=True)


def true_ids(sequence, number, xyxy):
    """{row: true id}, for the boxes that match a label at IoU 0.5."""
    labels = sequence.truth[sequence.truth[:, 0] == number]
    (found,) = match_batch([xyxy], [np.hstack([labels[:, 2:4], labels[:, 2:4] + labels[:, 4:6]])], max_cost=0.5)
    return {row: int(labels[column, 1]) for row, column in found.matches.tolist()}


def clean_crops(sequence):
    """Five crops of each person, spread over time: confident, unoccluded and inside the frame."""
    crops = {}
    for number, image, boxes in sequence:
        xyxy = boxes.xyxy
        covered = bbox_ioa(xyxy, xyxy).sum(axis=0) - 1
        inside = (xyxy[:, :2] > 2).all(axis=1) & (xyxy[:, 2:] < np.array(image.shape[1::-1]) - 2).all(axis=1)
        for row, who in true_ids(sequence, number, xyxy).items():
            if covered[row] < 0.1 and inside[row] and boxes.conf[row] > 0.6:
                left, top, right, bottom = xyxy[row].round().astype(int)
                crops.setdefault(who, []).append(image[top:bottom, left:right].copy())
    return {who: [own[(2 * n + 1) * len(own) // 10] for n in range(5)] for who, own in sorted(crops.items())}


def names(data, scratch):
    """People enrolled from one camera and tracked on the other: all of them, then with three left out in turn."""
    first, second = (Clip(data / "sequences" / name) for name in CAMERAS)
    crops = clean_crops(first)
    people = list(crops)
    trials = [(), *(tuple((people * 2)[start : start + 3]) for start in (0, 2, 4))]
    trackers, tallies = {}, {left_out: [] for left_out in trials}
    for place, left_out in enumerate(trials):
        with Gallery(scratch / f"names{place}.db") as gallery:
            for who in sorted(set(people) - set(left_out)):
                gallery.enroll(f"person {who}", crops[who])
        trackers[left_out] = Tracker({"gallery": scratch / f"names{place}.db", "frame_rate": second.rate})
    for number, image, boxes in second:
        for left_out, ours in trackers.items():
            result = ours.step(boxes.xyxy, boxes.conf, image=image)
            shown = np.flatnonzero(result.ids)
            tallies[left_out] += [
                (who, result.names[shown[n]]) for n, who in true_ids(second, number, result.boxes[shown]).items()
            ]
    for left_out, tally in tallies.items():
        trackers[left_out].close()
        known = [
            (name == f"person {who}", name not in (None, f"person {who}")) for who, name in tally if who not in left_out
        ]
        right, wrong = 100 * np.mean(known, axis=0)
        strangers = [name is not None for who, name in tally if who in left_out]
        named = f", strangers named {100 * np.mean(strangers):.1f}%" if strangers else ""
        print(f"names, left out {list(left_out)}: right {right:.1f}%, wrong {wrong:.1f}%{named}", flush=True)


def photos(data, scratch):
    """`identify` on single photos: four people enrolled from one camera, in turn, and all asked for from the other."""
    clips = [clean_crops(Clip(data / "sequences" / name)) for name in CAMERAS]
    right, strangers = [], []
    for way, (first, second) in enumerate((clips, clips[::-1])):
        for start in range(len(first)):
            known = ([*first] * 2)[start : start + 4]
            with Gallery(scratch / f"photos{way}{start}.db") as gallery:
                for who in known:
                    gallery.enroll(f"person {who}", first[who])
                for who, name in ((who, gallery.identify(crop)[0][0]) for who, own in second.items() for crop in own):
                    right.append(name == f"person {who}") if who in known else strangers.append(name is not None)
    print(f"photos: right {100 * np.mean(right):.1f}%, strangers named {100 * np.mean(strangers):.1f}%")


def scale(data, scratch, count=100_000):
    """A crowd's gallery, filled up with made-up identities that are spread like the vectors of real crops."""
    encoder, crowd, file = ReIDPlus("auto"), Clip(data / "sequences/MOT20-01", "lowfps"), scratch / "large.db"
    real = [
        v for number, image, boxes in crowd if number % 30 == 1 for v in encoder(image, boxes.xywh) if v is not None
    ]
    _, spreads, axes = np.linalg.svd((real - np.mean(real, axis=0)) / np.sqrt(len(real)), full_matrices=False)
    made = np.mean(real, axis=0) + np.random.default_rng(0).normal(size=(count, len(spreads))) @ (
        spreads[:, None] * axes
    )
    made = (made / np.linalg.norm(made, axis=1, keepdims=True)).astype("<f2")
    ((_, small),) = play([tracker(file, crowd)], crowd)
    with closing(sqlite3.connect(file)) as database, database:
        for id, vector in enumerate(made, 10_000):
            columns = "id, class, first_seen, last_seen, first_filmed, last_filmed, revision, mean"
            marks = "?, 'person', ?2, ?2, ?2, ?2, 0, ?3"
            values = id, time.time(), vector.tobytes()
            database.execute(f"INSERT INTO reidplus_identities ({columns}) VALUES ({marks})", values)
            views = "INSERT INTO reidplus_views (id, learned, weights, clean, photos, thumbnail)"
            values = id, vector.tobytes(), np.float32(6).tobytes(), bytes(3000)
            database.execute(f"{views} VALUES (?, ?, ?, 1, 0, ?)", values)
        database.execute("UPDATE reidplus_counters SET value = ? WHERE name = 'next_id'", (id + 1,))
    start = time.perf_counter()
    ours = tracker(file, crowd)
    opened, ((_, large),) = time.perf_counter() - start, play([ours], crowd)
    print(f"scale: opens in {opened:.1f} s; {large.mean():.1f} ms a frame, against {small.mean():.1f} when new")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    provide_encoders(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:] or ("joined", "names", "photos", "scale"):
            {"joined": joined, "names": names, "photos": photos, "scale": scale}[name](Path(sys.argv[1]), Path(folder))
