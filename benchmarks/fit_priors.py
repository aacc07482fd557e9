"""Fits the mean vectors that naming starts from, and writes them into the package.

    python benchmarks/fit_priors.py DATA

The mean of people is that of the door's photos and three clips. The scale puts the default `name_thresh` where 4% of
strangers are named, in households of three names from the door and market1501, cats-petfinder or dogs-mpdd.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from footage import OSNET, Clip

from ultralytics_reid_plus.appearance.encoder import RegionEncoder
from ultralytics_reid_plus.common.settings import defaults
from ultralytics_reid_plus.gallery import priors
from ultralytics_reid_plus.gallery.naming import Known, Names, looks_of

STRANGERS_NAMED = 4  # per cent


def embedded(encoder, folder):
    return [
        encoder.predict_batch([cv2.imread(str(p)) for p in sorted(own.iterdir())]) for own in sorted(folder.iterdir())
    ]


def clip_mean(encoder, folder):
    frames = [encoder(image, boxes[boxes.conf > 0.6].xywh) for n, image, boxes in Clip(folder) if n % 10 == 0]
    return np.mean([vector for frame in frames for vector in frame if vector is not None], axis=0)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def level(individuals, mean):
    """The mean centred cosine of different individuals."""
    centred = unit(np.array([unit(own.mean(axis=0)) for own in individuals]) - mean)
    return max(float((centred @ centred.T)[np.triu_indices(len(centred), 1)].mean()), 0)


def scale(individuals, mean):
    random, best, individuals = np.random.default_rng(0), [], [own for own in individuals if len(own) >= 5]
    for _ in range(1000):
        cast = [individuals[n] for n in random.permutation(len(individuals))[:9]]
        names = Names([Known(n, "", *looks_of(own[:3], []), own[:0]) for n, own in enumerate(cast[:3])])
        for own in cast[3:]:
            best.append(names.rank(unit(own[-2:].mean(axis=0)), priors.Prior(mean, 0), None)[0].score)
    return defaults()["name_thresh"] / np.percentile(best, 100 - STRANGERS_NAMED)


def entry(cls, encoder, mean, factor, own, foreign):
    fields = {"signature": encoder.loaded.signature[0], "mean": mean, "scale": factor, "level": level(own, mean)}
    fields["foreign_level"] = level(foreign, mean)
    print(cls, {key: round(float(value), 3) for key, value in fields.items() if not np.ndim(value)})
    return {f"{cls}.cls": cls} | {f"{cls}.{key}": np.float16(value) for key, value in fields.items()}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    data = Path(sys.argv[1])
    osnet, dinov2 = RegionEncoder(data / OSNET), RegionEncoder("dinov2")
    door, cats = embedded(osnet, data / "photos/door"), embedded(dinov2, data / "photos/cats-petfinder")
    clips = [clip_mean(osnet, data / "sequences" / name) for name in ("ETH-Sunnyday", "MOT17-09", "PETS09-S2L1")]
    people = (np.vstack(door).mean(axis=0) + np.mean(clips, axis=0)) / 2
    vehicles, dogs = embedded(osnet, data / "photos/vehicles-2cam"), embedded(dinov2, data / "photos/dogs-mpdd")
    factor = np.mean([scale(own, people) for own in (door, embedded(osnet, data / "photos/market1501"))])
    cat, dog = np.vstack(cats).mean(axis=0), np.vstack(dogs).mean(axis=0)
    np.savez_compressed(
        priors.FILE,
        **entry("person", osnet, people, factor, door, vehicles),
        **entry("cat", dinov2, cat, scale(cats, cat), cats, dogs),
        **entry("dog", dinov2, dog, scale(dogs, dog), dogs, cats),
    )
