"""What people have said of a run's results. It points at places in the footage, so it outlives ids and settings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from ..common import paths
from ..common.paths import read_text
from ..formats.recording import clock_text

FILE = "corrections.json"
Kind = Literal["merge", "same", "different", "split", "drop", "name"]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Anchor(_Record):
    """The object that has some box at some time."""

    file: str  # the name of its outputs
    second: float
    box: tuple[float, float, float, float]  # left, top, width and height
    fingerprint: str = ""  # by which the file is found under another name

    def __str__(self) -> str:
        left, top, width, height = self.box
        return f"{self.file} at {clock_text(self.second)}, near ({left + width / 2:.0f}, {top + height / 2:.0f})"


class Statement(_Record):
    """`merge` and `split` are about whole objects, and `same` and `different` about just the two boxes."""

    kind: Kind
    said: str = ""  # the words of its command
    a: Anchor
    b: Anchor | None = None
    name: str | None = None
    taught: tuple[int, ...] = ()  # the corrections that it made in a gallery

    @model_validator(mode="after")
    def _check_parts(self) -> Statement:
        if (self.b is None) != (self.kind in ("drop", "name")) or (self.name is None) == (self.kind == "name"):
            raise ValueError("'drop' takes 'a', 'name' takes 'a' and 'name', and the others take 'a' and 'b'")
        return self

    def __str__(self) -> str:
        return f"{self.said or self.kind} ({'; '.join(str(anchor) for anchor in (self.a, self.b) if anchor)})"


def read(folder: Path) -> list[Statement]:
    path = folder / FILE
    if not path.exists():
        return []
    try:
        return TypeAdapter(list[Statement]).validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"Correction {int(problem['loc'][0]) + 1} of {path}" if problem["loc"] else str(path)
        field = "".join(f"{part}: " for part in problem["loc"][1:])
        raise ValueError(f"{where} can't be read ({field}{problem['msg']}). Mend it, or move the file away.") from None


@contextmanager
def writing(folder: Path, statements: Sequence[Statement]) -> Iterator[None]:
    """The file is replaced when the block ends, unless that is by an error."""
    lines = ",\n".join(statement.model_dump_json(exclude_defaults=True) for statement in statements)
    with paths.written_whole(folder / FILE) as partial:
        partial.write_text(f"[\n{lines}\n]\n", "utf-8")
        yield
