"""Search by cosine among many identities. The index is built from the store, and never saved.

An identity's vector changes about once a second while it is on screen. FAISS's `IndexIDMap2` is too slow at that, since
a removal shifts all later rows. Among 100,000 vectors of 512 values, one took 118 ms with the 4-bit scan. With a flat
index it took 9 to 17 ms, and a search 10 to 14 ms against the scan's 0.8 (FAISS 1.16, CPU time on one thread). So the
packed vectors never change: a removal only marks one as invalid, and new vectors go to a small matrix beside them.

FAISS is imported only for a large gallery, since on macOS its OpenMP library can clash with PyTorch's.
"""

from __future__ import annotations

from concurrent.futures import Executor
from typing import Any

import numpy as np

from ...common.arrays import Floats
from ...common.blas import exact_search
from ...core.identity.registry import FlatIndex

MOST_RECENT = 4000  # vectors that are searched exactly, before they are packed with the rest
SHORTLIST = 96  # hits of the packed search that are then compared exactly
_CHUNK = 2048  # vectors that are encoded at a time


class Packed:
    """A fixed set of vectors, product-quantised to 4 bits for each two values. That builds far faster than a graph."""

    def __init__(self, ids: list[int], vectors: Floats, pool: Executor | None) -> None:
        import faiss

        self.ids = np.array(ids)
        self.vectors = vectors  # (ids, width)
        self.rows = {id: row for row, id in enumerate(ids)}  # by id, for the vectors that are still valid
        self._width = vectors.shape[1] + vectors.shape[1] % 2
        # Distance orders unit vectors as the cosine does, and is not thrown off by what they all share.
        self._codes: Any = faiss.IndexPQ(self._width, self._width // 2, 4, faiss.METRIC_L2)
        self._codes.pq.cp.niter = 5
        self._codes.train(self._widened(vectors[:: max(len(vectors) // 1000, 1)]))
        chunks = (vectors[start : start + _CHUNK] for start in range(0, len(vectors), _CHUNK))
        for codes in (pool.map if pool else map)(lambda chunk: self._codes.sa_encode(self._widened(chunk)), chunks):
            self._codes.add_sa_codes(codes)
        # The scan keeps a pointer into the codes, so those are kept too.
        self._scan: Any = faiss.IndexPQFastScan(self._codes)  # type: ignore[arg-type]

    def nearest(self, query: Floats, count: int) -> list[tuple[int, float]]:
        wanted = min(max(SHORTLIST, count) * len(self.ids) // max(len(self.rows), 1), len(self.ids))
        rows = [row for row in self._scan.search(self._widened(query[None]), wanted)[1][0].tolist() if row >= 0]
        rows = [row for row in rows if int(self.ids[row]) in self.rows]
        return [
            (int(self.ids[rows[n]]), cosine)
            for n, cosine in exact_search(self.vectors[rows].astype(np.float32), query, count)
        ]

    def _widened(self, vectors: Floats) -> Floats:
        """With a column of zeros if their width is odd, since values are quantised in pairs."""
        widened = np.zeros((len(vectors), self._width), np.float32)
        widened[:, : vectors.shape[1]] = vectors
        return widened


class Index:
    """Unit vectors by id. `vectors` has the shape (ids, width), and a query (width,)."""

    def __init__(self, ids: list[int], vectors: Floats, pool: Executor | None = None) -> None:
        self.width = vectors.shape[1]
        self._recent = FlatIndex(self.width)
        self._packed = Packed(ids, np.asarray(vectors, np.float16), pool) if len(ids) > MOST_RECENT else None
        self._touched: set[int] | None = None  # the ids that were put or removed since `contents` was called
        if self._packed is None:
            for id, vector in zip(ids, vectors, strict=True):
                self._recent.put(id, vector)

    def __len__(self) -> int:
        return len(self._recent) + (len(self._packed.rows) if self._packed else 0)

    @property
    def untidy(self) -> bool:
        """Whether so much has changed that a new index of the same vectors would be faster."""
        return len(self._recent) > MOST_RECENT or bool(
            self._packed and len(self._packed.rows) < len(self._packed.ids) / 2
        )

    def put(self, id: int, vector: Floats) -> None:
        self._touch(id)
        self._recent.put(id, vector)

    def remove(self, id: int) -> None:
        self._touch(id)
        if id in self._recent:
            self._recent.remove(id)

    def vector(self, id: int) -> Floats | None:
        if id in self._recent:
            return self._recent.get(id)
        packed = self._packed
        return packed.vectors[packed.rows[id]].astype(np.float32) if packed and id in packed.rows else None

    def nearest(self, query: Floats, count: int) -> list[int]:
        hits = [(self._recent.keys[row], cosine) for row, cosine in exact_search(self._recent.matrix, query, count)]
        hits += self._packed.nearest(query, count) if self._packed else []
        return [id for id, _ in sorted(hits, key=lambda hit: -hit[1])[:count]]

    def contents(self) -> tuple[list[int], list[Floats]]:
        """A quick copy from which a tidy index can be built while this one goes on. Then call `hand_over`."""
        self._touched = set()
        ids = list(self._recent.keys)
        vectors = list(self._recent.matrix.astype(np.float16))
        if packed := self._packed:
            ids += packed.rows
            vectors += map(packed.vectors.__getitem__, packed.rows.values())
        return ids, vectors

    def hand_over(self, tidy: Index) -> None:
        """Repeat in an index that was built from `contents` the changes that were made here since."""
        for id in self._touched or ():
            if (vector := self.vector(id)) is None:
                tidy.remove(id)
            else:
                tidy.put(id, vector)

    def _touch(self, id: int) -> None:
        if self._packed:
            self._packed.rows.pop(id, None)
        if self._touched is not None:
            self._touched.add(id)
