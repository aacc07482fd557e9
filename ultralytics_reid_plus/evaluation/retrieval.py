"""How well an encoder finds a crop's identity among others."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from ultralytics.utils.files import increment_path

from ..appearance.encoder import RegionEncoder
from ..common.arrays import Floats
from ..common.progress import progress
from ..common.settings import defaults
from ..formats.images import read_image
from .crop_sets import Crop, read_crops

RANKS = (1, 5, 10)
BINS = np.linspace(-1, 1, 201)


@dataclass
class Retrieval:
    precisions: list[float] = field(default_factory=list)  # per query that has a match
    first_ranks: list[int] = field(default_factory=list)
    same: Floats = field(default_factory=lambda: np.zeros(len(BINS) - 1))  # histograms of cosines
    different: Floats = field(default_factory=lambda: np.zeros(len(BINS) - 1))
    threshold: float = 0.0


def evaluate(
    folder: Path, models: Sequence[str], device: str | None, output: Path
) -> tuple[list[dict[str, Any]], Path]:
    queries, known = read_crops(folder)
    encoders = {model: RegionEncoder(model, device=device) for model in models}
    rows, results = [], {}
    for model, encoder in encoders.items():
        name = "colour (auto is missing)" if encoder.loaded.stands_in else model
        vectors, seconds = _embed(encoder, known, name)
        asked = vectors if queries is known else _embed(encoder, queries, name)[0]
        results[name] = result = retrieve(asked, queries, vectors, known)
        ranks = {f"rank-{rank}": 100 * float(np.mean(np.array(result.first_ranks) <= rank)) for rank in RANKS}
        figures = {"mAP": 100 * float(np.mean(result.precisions)), **ranks, "ms": 1000 * seconds / len(known)}
        rows.append({"model": name, **figures, "threshold": result.threshold})
    output = increment_path(output, sep="-")
    _draw(results, output)
    return rows, output


def _embed(encoder: RegionEncoder, crops: list[Crop], title: str) -> tuple[Floats, float]:
    parts, seconds, size = [], 0.0, encoder.batch_size
    for start in progress(range(0, len(crops), size), title):
        images = [read_image(crop.path) for crop in crops[start : start + size]]
        began = time.perf_counter()
        parts.append(encoder.predict_batch(images))
        seconds += time.perf_counter() - began
    return np.concatenate(parts), seconds


def retrieve(asked: Floats, queries: list[Crop], vectors: Floats, known: list[Crop]) -> Retrieval:
    """Market-1501's protocol, a few queries at a time: MSMT17's whole matrix would take 4 GB."""
    identities, cameras = np.array([[crop.identity, crop.camera] for crop in known]).T
    result = Retrieval()
    for start in progress(range(0, len(queries), 128), "Ranking"):
        for query, cosines in zip(queries[start : start + 128], asked[start : start + 128] @ vectors.T, strict=True):
            same = identities == query.identity
            right, wrong = -np.sort(-cosines[same & (cameras != query.camera)]), np.sort(cosines[~same])
            result.same += np.histogram(right.clip(-1, 1), BINS)[0]
            result.different += np.histogram(wrong.clip(-1, 1), BINS)[0]
            if len(right):
                found = np.arange(1, len(right) + 1)
                ranks = found + len(wrong) - np.searchsorted(wrong, right)  # a tie counts against the encoder
                result.precisions.append(float((found / ranks).mean()))
                result.first_ranks.append(int(ranks[0]))
    if not result.precisions or not result.different.any():
        raise ValueError("Nothing can be scored: it takes two identities, and one that is seen on two cameras.")
    shares = result.different.cumsum() / result.different.sum()
    result.threshold = float(BINS[1:][np.searchsorted(shares, 1 - defaults()["wrong_id_rate"])])
    return result


def _draw(results: dict[str, Retrieval], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.4 + 2.8 * len(results)), layout="constrained")
    for place, (name, result) in enumerate(results.items(), 1):
        axes = figure.add_subplot(len(results), 1, place)
        for counts, label, colour in ((result.different, "different", "#e15759"), (result.same, "same", "#4e79a7")):
            axes.stairs(
                100 * counts / counts.sum(), BINS, fill=True, alpha=0.6, color=colour, label=f"{label} identity"
            )
        axes.axvline(result.threshold, color="black", linestyle="--", label=f"threshold {result.threshold:.2f}")
        lowest = BINS[np.flatnonzero(result.same + result.different)[0]]
        axes.set(xlabel="cosine similarity", ylabel="% of pairs", xlim=(lowest - 0.02, 1))
        axes.set_title(name, loc="left", parse_math=False)
        axes.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110, format="png")
