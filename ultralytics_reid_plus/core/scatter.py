"""The directions in which one object's views vary in a scene, as when a fish turns or a walker shows her back."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats

DIRECTIONS = 32  # that are kept
_BATCH, _PRIOR, _WINDOW = 8, 20, 600  # changes: taken in at once, at which they are half trusted, over which they fade


def condensed(rows: Floats) -> Floats:
    """At most `DIRECTIONS` orthogonal rows, whose outer products add up to most of what those of `rows` do."""
    main: Floats = np.linalg.eigh(rows @ rows.T)[1][:, -DIRECTIONS:].T @ rows
    return main


class Scatter:
    def __init__(self, ridge: float) -> None:
        self._ridge, self._waiting, self._rows = ridge, list[Floats](), list[Floats]()
        self._total, self._count = 1e-9, 0
        self.discount: Floats | None = None  # two vectors' product, less that of their products with this, is whitened

    def learn(self, change: Floats) -> None:
        """Take in how a view differs from the earlier ones of its track."""
        self._waiting.append(change)
        if len(self._waiting) < _BATCH:
            return
        new, kept, self._waiting = np.array(self._waiting), 1 - _BATCH / _WINDOW, []
        rows = condensed(np.vstack([*self._rows, new]))
        self._rows, self._count = [rows * kept**0.5], self._count + _BATCH
        self._total = max(kept * self._total + float((new**2).sum()), 1e-9)
        ridge = self._ridge * self._total / len(change) * (1 + _PRIOR / self._count)
        self.discount = rows.T / np.sqrt((rows**2).sum(axis=1) + ridge)
