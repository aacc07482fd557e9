"""A folder's log of corrections, `corrections.json`, and the numbers that its entries and questions have been given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from ..common import paths
from ..common.paths import read_text
from ..corrections.entries import Anchor, Statement
from ..gallery.store import corrections
from ..gallery.store.identities import Store

FILE = "corrections.json"
NUMBERS = ".reidplus_numbers"
_NEEDS = {"drop": ["a"], "name": ["a", "name"], "reject": ["a", "name"], "swap": ["a", "b", "later"]}  # else a and b


class Numbers(BaseModel):
    """Those given so far, so that none ever means something else."""

    last_entry: int = 0
    questions: list[tuple[Anchor, Anchor]] = []  # the two sides of each, from question 1 on

    @classmethod
    def read(cls, folder: Path) -> Numbers:
        path = folder / NUMBERS
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError:
            raise ValueError(f"{path} is damaged. Delete it, and questions are numbered from 1 again.") from None

    def of_question(self, a: Anchor, b: Anchor) -> int:
        if (a, b) not in self.questions:
            self.questions.append((a, b))
        return self.questions.index((a, b)) + 1

    @contextmanager
    def saving(self, folder: Path) -> Iterator[None]:
        """The file is replaced when the block ends, unless that is by an error."""
        with paths.written_whole(folder / NUMBERS) as partial:
            partial.write_text(self.model_dump_json(), "utf-8")
            yield


def read(folder: Path, store: Store | None = None) -> list[Statement]:
    """Without the entries that the folder shares with a gallery, and that have been undone there."""
    entries: list[Statement] = []
    last = 0
    for entry in _parsed(folder / FILE):
        last = max(entry.number, last + 1)  # an entry with no number is of release 0.3.0, or written by hand
        entries.append(entry.model_copy(update={"number": entry.number or last}))
    if store is None:
        return entries
    with store.database.transaction():
        undone = corrections.undone(store.database)
    return [entry for entry in entries if not (is_shared(entry, store) and undone.issuperset(entry.taught))]


def is_shared(entry: Statement, store: Store) -> bool:
    """Whether a folder's entry was logged in that gallery, which then says whether it holds."""
    return bool(entry.taught) and entry.gallery in (None, store.serial)


@contextmanager
def saving(folder: Path, entries: Sequence[Statement]) -> Iterator[None]:
    """The file is replaced when the block ends, unless that is by an error."""
    lines = ",\n".join(entry.model_dump_json(exclude_defaults=True) for entry in entries)
    with paths.written_whole(folder / FILE) as partial:
        partial.write_text(f"[\n{lines}\n]\n", "utf-8")
        yield


def _parsed(path: Path) -> list[Statement]:
    if not path.exists():
        return []
    advice = "Mend it, or move the file away."
    try:
        entries = TypeAdapter(list[Statement]).validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"Correction {int(problem['loc'][0]) + 1} of {path}" if problem["loc"] else str(path)
        field = "".join(f"{part}: " for part in problem["loc"][1:])
        raise ValueError(f"{where} can't be read ({field}{problem['msg']}). {advice}") from None
    for place, entry in enumerate(entries, 1):
        missing = [field for field in _NEEDS.get(entry.kind, ["a", "b"]) if getattr(entry, field) is None]
        if missing:
            raise ValueError(f"Correction {place} of {path} can't be read (it lacks '{missing[0]}'). {advice}")
    return entries
