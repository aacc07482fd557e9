"""Training crops from a user's own labels: a folder of crops for each individual, or MOTChallenge sequences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ..common import log
from ..common.arrays import Floats, Pixels
from ..evaluation.sequences import LabelledSequence, find_sequences
from ..formats.images import image_files, read_image
from ..formats.video import natural_order
from . import picks
from .picks import HELD_BACK, MOST_CROPS, MOST_OWNERS, Picks, Take

MANY = 20  # from this many individuals on, whole ones are held back, so that the check is on strangers
_PHOTO_SECONDS = 10.0  # the time that is assumed to lie between two photos


def is_sequences(folder: Path) -> bool:
    return (folder / "gt/gt.txt").exists() or any(folder.glob("*/gt/gt.txt"))


def individuals_in(folder: Path) -> list[list[Path]]:
    """Return the image files of each subfolder that has any."""
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    files = (image_files(child) for child in children if not child.name.startswith("."))
    return [sorted(own, key=natural_order) for own in files if own]


def of_folders(individuals: Sequence[Sequence[Path]], random: Generator) -> Picks:
    """Choose the crops to learn from among the image files of each individual."""
    chosen = [individuals[place] for place in random.permutation(len(individuals))[:MOST_OWNERS]]
    most = MOST_CROPS // len(chosen)
    sizes = {path: size for own in chosen for path in own[:: -(-len(own) // most)] if (size := _size(path))}
    chosen = [readable for own in chosen if (readable := [path for path in own if path in sizes])]
    files = [path for own in chosen for path in own]
    counts = np.array([len(own) for own in chosen], np.int64)
    owners = np.repeat(np.arange(len(chosen)), counts)
    places = np.arange(len(files)) - np.searchsorted(owners, owners)
    if len(chosen) >= MANY:
        held_back = owners < HELD_BACK * len(chosen)
    else:
        held_back = places >= (counts - np.maximum(HELD_BACK * counts, 4))[owners].clip(2)

    def read() -> Iterator[tuple[int, Pixels]]:
        return enumerate(map(read_image, files))

    sides = np.array([sizes[path] for path in files]).reshape(-1, 2)
    return Picks(owners, _PHOTO_SECONDS * places, sides, held_back, ~np.eye(len(chosen), dtype=bool), True, read)


def _size(path: Path) -> tuple[int, ...] | None:
    try:
        return read_image(path).shape[1::-1]
    except ValueError as error:
        log.warn(f"skipped a file: {error}")
        return None


def of_sequences(folders: Sequence[Path], random: Generator) -> Picks:
    """Choose the crops to learn from among the labelled boxes of MOTChallenge sequences.

    The ids within a sequence are different objects. Nothing is assumed about ids of different sequences.
    """
    sequences = [sequence for folder in folders for sequence in find_sequences(folder, None)]
    truths = [sequence.truth[sequence.truth[:, 6] != 0] for sequence in sequences]  # 0 marks a box to be ignored
    everyone = [(number, id) for number, truth in enumerate(truths) for id in np.unique(truth[:, 1]).tolist()]
    chosen = sorted(everyone[place] for place in random.permutation(len(everyone))[:MOST_OWNERS])
    if not chosen:
        raise ValueError("Every labelled box has a 0 in its seventh column, which says to ignore it. Put a 1 there.")
    owner_of = {key: owner for owner, key in enumerate(chosen)}
    tables = []
    for number, (sequence, truth) in enumerate(zip(sequences, truths, strict=True)):
        owners = [owner_of.get((number, id), -1) for id in truth[:, 1].tolist()]
        tables.append(_table(truth, owners, sequence.rate))
    owners_of_boxes = np.concatenate(tables)[:, picks.OWNER].astype(np.int64)
    boxes = np.bincount(owners_of_boxes[owners_of_boxes >= 0])
    sequence_of = np.array([number for number, _ in chosen])
    chance = picks.chances(boxes, boxes / np.array([sequence.rate for sequence in sequences])[sequence_of])
    takes = [
        Take(str(sequence.folder), picks.thinned(table, chance, random), partial(_frames, sequence))
        for sequence, table in zip(sequences, tables, strict=True)
    ]
    return picks.of_takes(
        takes, (sequence_of[:, None] == sequence_of) & ~np.eye(len(sequence_of), dtype=bool), labelled=True
    )


def _table(truth: Floats, owners: Sequence[int], rate: float) -> Floats:
    """Turn MOT rows into a table `[box, 7]` of frame, second, owner and xyxy, sorted by frame."""
    frames = truth[:, 0]
    table = np.column_stack([frames, frames / rate, owners, truth[:, 2:4], truth[:, 2:4] + truth[:, 4:6]])
    return table[np.argsort(frames, kind="stable")]


def _frames(sequence: LabelledSequence) -> Iterator[tuple[int, Pixels]]:
    return enumerate(sequence.frames(), 1)
