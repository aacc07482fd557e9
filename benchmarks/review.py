"""How long the review page's data and corrections take, in a made-up folder and gallery with many identities.

    python benchmarks/review.py --identities 2000

A page's data should take under a second, and a correction with the next page's data under two. CPU seconds are given
too, since they depend less on what else the machine does.
"""

import argparse
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import timezone
from pathlib import Path

import numpy as np

from ultralytics_reid_plus.common.classes import Space
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.identity.camera import Spreads
from ultralytics_reid_plus.core.tracklet import Location, Tracklet
from ultralytics_reid_plus.corrections.commands import parse
from ultralytics_reid_plus.formats.recording import Recording
from ultralytics_reid_plus.gallery.store.identities import Store
from ultralytics_reid_plus.gallery.store.records import Encoder
from ultralytics_reid_plus.recordings import plan
from ultralytics_reid_plus.recordings.correct import Corrector
from ultralytics_reid_plus.recordings.manifest import WORK
from ultralytics_reid_plus.recordings.tracking import passes
from ultralytics_reid_plus.recordings.tracking.pieces import Piece, Span
from ultralytics_reid_plus.recordings.tracking.reels import File, Reel
from ultralytics_reid_plus.recordings.tracking.rows import ROW
from ultralytics_reid_plus.web import folder as web_folder
from ultralytics_reid_plus.web.gallery import GalleryCollection

BEGAN = 1_772_355_600.0
FPS = 10
BOXES = 50  # of a visit
APART = 100  # frames from one arrival to the next
PER_FILE = 60  # visits
RETURNING = 0.25  # the share of identities that come twice
WIDTH = 256  # of a vector
SIZE = 640, 480
PICTURE_BYTES = 3000


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def make_folder(folder, identities, gallery=None):
    """First passes of people who walk by one camera, and the run's plan. Its videos are gone."""
    random = np.random.default_rng(0)
    work = folder / WORK
    work.mkdir(parents=True)
    encoder = Encoder.of(unit(random.normal(size=(4, WIDTH))), "made up", family="person", sample_cosine=0.0)
    space = Space(encoder.key, "person")
    people = unit(random.normal(size=(identities, WIDTH)))
    arrivals = random.permutation(np.r_[np.arange(identities), np.arange(int(RETURNING * identities))])
    reels = []
    for number, first in enumerate(range(0, len(arrivals), PER_FILE)):
        own = people[arrivals[first : first + PER_FILE]]
        vectors = unit(own + 0.4 * unit(random.normal(size=own.shape)))
        rows = np.zeros((len(own), BOXES), ROW)
        rows["stretch"] = np.arange(len(own))[:, None]
        rows["frame"] = 1 + APART * rows["stretch"] + np.arange(BOXES)
        rows["second"] = (rows["frame"] - 1) / FPS
        rows["xyxy"] = np.array([20, 200, 60, 300]) + np.outer(np.arange(BOXES), [10, 0, 10, 0])
        rows["score"] = 0.9
        pieces = [piece_of(*one, space, random) for one in zip(rows, vectors, strict=True)]
        name = f"door{number}"
        frames = APART * PER_FILE
        rows.tofile(work / f"{name}.rows")
        parts = [passes.Part(frames, frames / FPS, size=SIZE)]
        spaces = [(space, encoder, Spreads(1000, 0.3, 1000, 2.0))]
        passes.save(passes.Pass(pieces, len(own), rows.nbytes, parts, spaces, [(0, "person")], []), work, name)
        recording = Recording(str(folder / f"{name}.mp4"), f"x{number:031}", BEGAN + number * frames / FPS, name)
        file = File(name, recording.file, recording, 0, frames, 0.0, frames / FPS, True, SIZE)
        reels.append(Reel(name, "door", recording.began, 1, [file]))
    if gallery:
        Store(gallery).database.close()
    run = plan.Plan(reels, read_settings({"gallery": gallery}), timezone.utc, None, {}, False, [])
    with plan.saving(folder, run, plan.Outcome()):
        pass


def piece_of(rows, vector, space, random):
    first, last = rows["second"][[0, -1]].tolist()
    ends = Location(first, 40, 250, 100, 0), Location(last, 530, 250, 100, 0, leaving=True)
    span = Span(*rows["frame"][[0, -1]].tolist(), first, last, *ends)
    stretch = int(rows["stretch"][0])
    seen = {"appearance": Tracklet(0.9 * vector, 10.0), "picture": random.bytes(PICTURE_BYTES), "picture_second": first}
    return Piece([stretch], "person", space, [span], stretch + 1, BOXES, 0.9 * BOXES, picture_weight=1.0, **seen)


@contextmanager
def timed(what):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"  {what:<32}{time.perf_counter() - wall:6.2f} s{time.process_time() - cpu:8.2f} s of CPU", flush=True)


def measure(collection):
    with timed("overview"):
        collection.about(), collection.individuals(), collection.rows("hours"), collection.rows("identities")
    with timed("questions"):
        collection.questions()
    first, second, *_ = individuals = list(collection.individuals().values())
    with timed("an individual, and a visit"):
        collection.paths(first.id), collection.footage(first.visits[0].key)
    with timed("100 pictures"):
        for one in individuals[:: max(len(individuals) // 100, 1)]:
            collection.picture(one.pictures[0])
    for verb, *words in (["name", first.id, "Ann"], ["merge", second.id, first.id], ["undo"]):
        with timed(f"{verb}, and the next page"):
            collection.correct(parse(verb, list(map(str, words))))
            collection.individuals(), collection.questions()
    with timed("history"):
        collection.log()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--identities", type=int, default=2000)
    identities = parser.parse_args().identities
    web_folder.PAUSE_SECONDS = 3600  # so that the files are written once, on closing
    with tempfile.TemporaryDirectory() as root:
        gallery = str(Path(root, "gallery.db"))
        for title, address in (("A folder", None), ("A folder with a gallery", gallery)):
            print(title)
            folder = Path(root, title)
            make_folder(folder, identities, address)
            with timed("joining and writing, as in a run"):
                Corrector(folder).refresh()
            with timed("opening, until all is joined"):
                collection = web_folder.FolderCollection(folder)
                collection.prepared.wait()
            print(f"  {len(collection.individuals())} identities")
            measure(collection)
            with timed("closing, which writes the files"):
                collection.close()
        print("The gallery")
        with closing(GalleryCollection(gallery)) as collection:
            measure(collection)


if __name__ == "__main__":
    main()
