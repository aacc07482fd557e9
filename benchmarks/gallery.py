"""A gallery's accuracy on the two terrace cameras, and its search at scale.

    python benchmarks/gallery.py DATA [joined] [names] [scale]

DATA has the `models/` and `sequences/` that docs/benchmarks.md lists.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ultralytics_reid_plus import BOTSORTReIDPlus, Gallery, ReIDPlus, match_batch
from ultralytics_reid_plus.appearance.crops import cut
from ultralytics_reid_plus.evaluation import mot, scores
from ultralytics_reid_plus.evaluation.sequences import LabelledSequence
from ultralytics_reid_plus.identity.gallery.store import Row, Store
from ultralytics_reid_plus.identity.memory import Appearance, Space
from ultralytics_reid_plus.tracking.assignment import areas, intersections
from ultralytics_reid_plus.tracking.encoders import describe
from ultralytics_reid_plus.tracking.tracker import Ticket

MODEL = "models/osnet_x0_25_msmt17_combineall.pt"
CAMERAS = ("terrace-c0", "terrace-c1")


def tracker(data, gallery, sequence, **keys):
    return BOTSORTReIDPlus({"model": data / MODEL, "gallery": gallery, "frame_rate": sequence.rate} | keys)


def joined(data, scratch):
    """Both cameras as one sequence, with a new tracker for the second."""
    truth, tracks, start = [], [], 0
    for sequence in (LabelledSequence(data / "sequences" / name) for name in CAMERAS):
        (run,) = mot.play({"": tracker(data, scratch / "joined.db", sequence)}, mot.from_file(sequence, 0)).values()
        truth.append(sequence.truth + np.eye(8)[0] * start)
        tracks.append(run.tracks + np.eye(7)[0] * start)
        start += sequence.length
    print(f"joined: IDF1 {scores.score(np.concatenate(truth), np.concatenate(tracks), start, 'MOT15')['IDF1']:.1f}")


def true_ids(sequence, number, xyxy):
    """{row: true id}, for the boxes that match a label at IoU 0.5."""
    labels = sequence.truth[sequence.truth[:, 0] == number]
    (found,) = match_batch([xyxy], [np.hstack([labels[:, 2:4], labels[:, 2:4] + labels[:, 4:6]])], max_cost=0.5)
    return {row: int(labels[column, 1]) for row, column in found.matches.tolist()}


def clean_crops(sequence):
    """Five crops of each person, spread over time: confident, unoccluded and inside the frame."""
    crops = {}
    for number, image, boxes in mot.from_file(sequence, 0):
        xyxy = boxes.xyxy
        covered = (intersections(xyxy, xyxy) / areas(xyxy)[:, None]).sum(axis=1) - 1
        inside = (xyxy[:, :2] > 2).all(axis=1) & (xyxy[:, 2:] < np.array(image.shape[1::-1]) - 2).all(axis=1)
        for row, who in true_ids(sequence, number, xyxy).items():
            if covered[row] < 0.1 and inside[row] and boxes.conf[row] > 0.6:
                crops.setdefault(who, []).append(cut(image, boxes.xywh[row].tolist()).copy())
    return {who: [own[(2 * n + 1) * len(own) // 10] for n in range(5)] for who, own in sorted(crops.items())}


def names(data, scratch, cameras=CAMERAS, **keys):
    """People enrolled from one camera and tracked on the other: all of them, then with three left out in turn."""
    first, second = (LabelledSequence(data / "sequences" / name) for name in cameras)
    crops = clean_crops(first)
    people = list(crops)
    trials = [(), *(tuple((people * 2)[start : start + 3]) for start in (0, 2, 4))]
    trackers, tallies = {}, {left_out: [] for left_out in trials}
    for place, left_out in enumerate(trials):
        with Gallery(scratch / f"names{place}.db", data / MODEL) as gallery:
            for who in sorted(set(people) - set(left_out)):
                gallery.enroll(f"person {who}", crops[who])
        trackers[left_out] = tracker(data, scratch / f"names{place}.db", second, **keys)
    for number, image, boxes in mot.from_file(second, 0):
        for left_out, ours in trackers.items():
            rows = ours.update(boxes, image, dets_del=(ticket := Ticket({0: "person"}, None)))
            tallies[left_out] += [
                (who, ticket.report.names[row]) for row, who in true_ids(second, number, rows[:, :4]).items()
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


def scale(data, scratch, count=100_000):
    """Made-up vectors that are spread like OSNet's of real crops. Half the queries are of stored identities."""
    encoder, real = ReIDPlus(data / MODEL), []
    for number, image, boxes in mot.from_file(crowd := LabelledSequence(data / "sequences/MOT20-01"), 0):
        real += [v for v in encoder(image, boxes.xywh) if v is not None] if number % 30 == 1 else []
    random, centre = np.random.default_rng(0), np.mean(real, axis=0)
    _, spreads, axes = np.linalg.svd((real - centre) / np.sqrt(len(real)), full_matrices=False)

    def made(base, size, share=1.0):
        vectors = base + share * random.standard_normal((size, len(spreads)), np.float32) @ (spreads[:, None] * axes)
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    vectors, store = made(centre, count), Store(str(scratch / "large.db"))
    with store.writing() as revision:
        store.register("person", describe(encoder), {})
        for id, vector in zip(store.take_ids(count), vectors, strict=True):
            views = Appearance.of(np.repeat(vector[None], 6, axis=0), [1.0] * 6, True)
            store.write(
                Row(id, "person", views, first_seen=time.time(), last_seen=time.time(), thumbnail=bytes(3000)), revision
            )
    store.database.close()
    start = time.perf_counter()
    ours = tracker(data, scratch / "large.db", crowd)
    opened, seconds, hits = time.perf_counter() - start, [], []
    mirror, space = ours._link.hub.mirror, Space(describe(encoder).key, "person")
    queries = np.concatenate([made(vectors[:500], 500, 0.7), made(centre, 500)])
    for query in queries:
        start = time.perf_counter()
        hits.append(mirror.nearest(space, query, 10)[0].id - 1)
        seconds.append(time.perf_counter() - start)
    agree = np.mean(np.array(hits) == (queries @ vectors.T).argmax(axis=1))
    print(f"scale: opens in {opened:.1f} s, p99 {1000 * np.percentile(seconds, 99):.2f} ms, top-1 agrees {agree:.1%}")
    ours.close()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:] or ("joined", "names", "scale"):
            {"joined": joined, "names": names, "scale": scale}[name](Path(sys.argv[1]), Path(folder))
