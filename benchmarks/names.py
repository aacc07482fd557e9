"""Names through a real tracker and gallery: how many of the enrolled are named right, and how many strangers are named.

    python benchmarks/names.py PHOTOS [--model auto] [--class person] [--households 20]

Each household enrols three individuals from their first three photos. They and six strangers then cross the frame once
each, with their last two photos. A visit is judged by the last name that it was shown with. Before that, the last
photo of each is given to `Gallery.identify`.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from ultralytics_reid_plus import Gallery, Tracker

RATE, FRAMES = 5, 12


def last_name(tracker, photos, size):
    width, height = size
    for frame in range(2 * FRAMES):
        image = np.full((height + 40, 448, 3), 114, np.uint8)
        left = 8 + 20 * frame
        if frame < FRAMES:
            photo = cv2.imread(str(photos[2 * frame // FRAMES]))
            image[20:-20, left : left + width] = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
            (name,) = tracker.step([[left, 20, left + width, 20 + height]], [0.9], image=image).names
        else:
            tracker.step([], [], image=image)
    return name


def measure(folder, model, cls="person", households=20):
    everyone = [photos for own in sorted(folder.iterdir()) if len(photos := sorted(own.iterdir())) >= 5]
    random = np.random.default_rng(0)
    shares = defaultdict(list)

    def note(how, who, name):
        if who < 3:
            shares[f"{how} right"].append(name == f"name {who}")
        else:
            shares[f"strangers {how}"].append(name is not None)

    with tempfile.TemporaryDirectory() as scratch:
        for household in range(households):
            cast = [everyone[who] for who in random.permutation(len(everyone))[:9]]
            address = f"{scratch}/{household}.db"
            with Gallery(address, model) as gallery:
                for who in range(3):
                    gallery.enroll(f"name {who}", cast[who][:3], cls)
                for who, (name, _) in enumerate(gallery.identify([photos[-1] for photos in cast], cls)):
                    note("identified", who, name)
            with Tracker({"model": model, "gallery": address, "frame_rate": RATE}, [cls]) as tracker:
                for who in random.permutation(9):
                    note("named", who, last_name(tracker, cast[who][-2:], (64, 128) if cls == "person" else (176, 176)))
    return {key: 100 * np.mean(own) for key, own in shares.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--class", dest="cls", default="person")
    parser.add_argument("--households", type=int, default=20)
    options = parser.parse_args()
    figures = measure(options.photos, options.model, options.cls, options.households)
    print(*(f"{key} {value:.1f}%" for key, value in figures.items()), sep="  ")
