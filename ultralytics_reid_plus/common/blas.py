"""Matrix products that stay on the calling thread, with no setting of the process changed.

OpenBLAS shares a large product among its threads, which then spin for about a tenth of a second. On a laptop they would
take a core from the encoder and the detector for as long as the stream runs. So a large product is made of small ones.
"""

from __future__ import annotations

import numpy as np

from .arrays import Floats

MOST_TERMS = 4 * 65536  # multiplications, up to which OpenBLAS stays on the calling thread
_LEAST_ROWS = 8  # of a part, so that it uses the processor well


def product(a: Floats, b: Floats) -> Floats:
    """`a @ b` of two matrices."""
    if len(a) * b.size <= MOST_TERMS:
        whole: Floats = a.dot(b)
        return whole
    columns = min(max(MOST_TERMS // (_LEAST_ROWS * len(b)), 1), b.shape[1])
    rows = max(MOST_TERMS // (columns * len(b)), 1)
    stacked = len(a) // rows * rows
    result = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    for first in range(0, b.shape[1], columns):
        own = slice(first, first + columns)
        part = b[:, own]
        result[:stacked, own] = (a[:stacked].reshape(-1, rows, len(b)) @ part).reshape(stacked, part.shape[1])
        result[stacked:, own] = a[stacked:] @ part
    return result


def each_with(vectors: Floats, vector: Floats) -> Floats:
    """`vectors @ vector`."""
    products: Floats = np.einsum("ij,j->i", vectors, vector)
    return products


def exact_search(vectors: Floats, query: Floats, count: int) -> list[tuple[int, float]]:
    """The nearest rows, with their cosines."""
    cosines = each_with(vectors, query.astype(np.float32)) if len(vectors) else np.empty(0)
    rows = np.argpartition(-cosines, count)[:count] if count < len(cosines) else np.arange(len(cosines))
    rows = rows[np.argsort(-cosines[rows], kind="stable")]
    return list(zip(rows.tolist(), cosines[rows].tolist(), strict=True))
