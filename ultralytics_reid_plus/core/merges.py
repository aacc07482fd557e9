"""Which ids have turned out to be others."""

from __future__ import annotations

from numbers import Real
from typing import Any, SupportsFloat

KEPT_MERGES = 10_000  # the latest; docs/api.md gives this figure


class Merges:
    """One table that all results of a stream, or of a gallery, refer to. Any thread may read it while one writes."""

    def __init__(self) -> None:
        # By the id that is gone, the oldest first: the id that it became, and whether a correction can part them again.
        self._into: dict[int, tuple[int, bool]] = {}

    def __getstate__(self) -> dict[str, object]:
        return {"_into": self._into.copy()}  # which no other thread changes while it is pickled

    def resolve(self, id: SupportsFloat) -> int:
        """The id that an id has turned out to be, or else itself."""
        present = _whole_number(id)
        while (merge := self._into.get(present)) is not None:
            present = merge[0]
        return present

    def add(self, gone: int, into: int, undoable: bool = False) -> None:
        self._into.pop(gone, None)
        if self.resolve(into) == gone:  # it was merged the other way round before
            self._into.pop(into, None)
        if gone != into:
            self._into[gone] = into, undoable
        if len(self._into) > KEPT_MERGES:
            del self._into[next(iter(self._into))]

    def is_final(self, id: int) -> bool:
        """Whether an id is merged, and no correction can undo that."""
        return id in self._into and not self._into[id][1]

    def discard(self, id: int) -> None:
        """The id is in use again."""
        self._into.pop(id, None)

    def final(self) -> dict[int, int]:
        """By the id that is gone, the merges that no correction can undo."""
        return {gone: into for gone, (into, undoable) in self._into.copy().items() if not undoable}


def _whole_number(id: Any) -> int:
    """Ultralytics has its ids as floats, in tensors or arrays."""
    number = id.item() if getattr(id, "shape", None) in ((), (1,)) else id
    if not isinstance(number, Real):
        raise TypeError(f"resolve() takes one id, not {id!r:.60}. For several, call it for each.")
    if not float(number).is_integer():
        raise ValueError(f"An id is a whole number, and {number} is not.")
    return int(float(number))
