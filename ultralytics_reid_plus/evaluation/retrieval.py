"""Scores an encoder by retrieval: how high it ranks a query crop's own identity among candidates (mAP and CMC)."""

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
BIN_EDGES = np.linspace(-1, 1, 201)  # of the histograms of cosines
QUERIES_AT_ONCE = 128  # MSMT17's whole matrix of cosines would take 4 GB


@dataclass
class Retrieval:
    """The lists have a value for each query whose identity is among the candidates of another camera."""

    precisions: list[float] = field(default_factory=list)  # average precision, whose mean is mAP
    first_ranks: list[int] = field(default_factory=list)  # of the first right candidate, from 1
    # (bins,): histograms of the cosines of pairs of the same identity, and of different ones
    same: Floats = field(default_factory=lambda: np.zeros(len(BIN_EDGES) - 1))
    different: Floats = field(default_factory=lambda: np.zeros(len(BIN_EDGES) - 1))
    threshold: float = 0.0  # the cosine that the default `wrong_id_rate` of the different pairs exceed


def evaluate(
    folder: Path, models: Sequence[str], device: str | None, output: Path
) -> tuple[list[dict[str, Any]], Path]:
    """Returns a row of scores for each model, and the path of a plot of their cosines."""
    queries, candidates = read_crops(folder)
    encoders = {model: RegionEncoder(model, device=device) for model in models}
    rows = []
    results = {}
    for model, encoder in encoders.items():
        name = "colour (auto is missing)" if encoder.loaded.stands_in else model
        candidate_embeddings, seconds = _embed(encoder, candidates, name)
        query_embeddings = candidate_embeddings if queries is candidates else _embed(encoder, queries, name)[0]
        result = retrieve(query_embeddings, queries, candidate_embeddings, candidates)
        results[name] = result
        mean_precision = 100 * float(np.mean(result.precisions))
        cmc = {f"rank-{rank}": 100 * float(np.mean(np.array(result.first_ranks) <= rank)) for rank in RANKS}
        ms_per_crop = 1000 * seconds / len(candidates)
        rows.append({"model": name, "mAP": mean_precision, **cmc, "ms": ms_per_crop, "threshold": result.threshold})
    output = increment_path(output, sep="-")
    _draw(results, output)
    return rows, output


def _embed(encoder: RegionEncoder, crops: list[Crop], title: str) -> tuple[Floats, float]:
    """The embeddings, (crops, dimensions), and the seconds that the encoder took, without reading the files."""
    batches = []
    seconds = 0.0
    for start in progress(range(0, len(crops), encoder.batch_size), title):
        images = [read_image(crop.path) for crop in crops[start : start + encoder.batch_size]]
        began = time.perf_counter()
        batches.append(encoder.predict_batch(images))
        seconds += time.perf_counter() - began
    return np.concatenate(batches), seconds


def retrieve(
    query_embeddings: Floats, queries: list[Crop], candidate_embeddings: Floats, candidates: list[Crop]
) -> Retrieval:
    """Ranks by Market-1501's protocol. The embeddings are (queries, dimensions) and (candidates, dimensions)."""
    identities = np.array([crop.identity for crop in candidates])
    cameras = np.array([crop.camera for crop in candidates])
    result = Retrieval()
    for start in progress(range(0, len(queries), QUERIES_AT_ONCE), "Ranking"):
        chunk = slice(start, start + QUERIES_AT_ONCE)
        similarities = query_embeddings[chunk] @ candidate_embeddings.T  # (queries of the chunk, candidates)
        for query, cosines in zip(queries[chunk], similarities, strict=True):
            same_identity = identities == query.identity
            right = np.sort(cosines[same_identity & (cameras != query.camera)])[::-1]  # the best first
            wrong = np.sort(cosines[~same_identity])
            result.same += np.histogram(right.clip(-1, 1), BIN_EDGES)[0]
            result.different += np.histogram(wrong.clip(-1, 1), BIN_EDGES)[0]
            if len(right):
                right_so_far = np.arange(1, len(right) + 1)
                wrong_ahead = len(wrong) - np.searchsorted(wrong, right)  # a tie counts against the encoder
                ranks = right_so_far + wrong_ahead
                result.precisions.append(float((right_so_far / ranks).mean()))
                result.first_ranks.append(int(ranks[0]))
    if not result.precisions or not result.different.any():
        raise ValueError("Nothing can be scored: it takes two identities, and one that is seen on two cameras.")
    share_rejected = result.different.cumsum() / result.different.sum()  # (bins,): by a threshold at a bin's top
    first_enough = np.searchsorted(share_rejected, 1 - defaults()["wrong_id_rate"])
    result.threshold = float(BIN_EDGES[first_enough + 1])
    return result


def _draw(results: dict[str, Retrieval], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.4 + 2.8 * len(results)), layout="constrained")
    for row, (name, result) in enumerate(results.items(), 1):
        axes = figure.add_subplot(len(results), 1, row)
        for counts, label, colour in ((result.different, "different", "#e15759"), (result.same, "same", "#4e79a7")):
            axes.stairs(
                100 * counts / counts.sum(), BIN_EDGES, fill=True, alpha=0.6, color=colour, label=f"{label} identity"
            )
        axes.axvline(result.threshold, color="black", linestyle="--", label=f"threshold {result.threshold:.2f}")
        lowest = BIN_EDGES[np.flatnonzero(result.same + result.different)[0]]
        axes.set(xlabel="cosine similarity", ylabel="% of pairs", xlim=(lowest - 0.02, 1))
        axes.set_title(name, loc="left", parse_math=False)
        axes.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110, format="png")
