"""An entry of the log of corrections: one thing that a user said of who is who."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ..formats.recording import clock_text

# The last two are made by migrations: what format 1 had learned of a name, and whom it had recognised as one.
Kind = Literal["merge", "split", "swap", "drop", "name", "reject", "same", "different", "learned", "recognised"]


class _Frozen(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Anchor(_Frozen):
    """A box at a time in a video. It points at an object, whatever id a run gives that."""

    file: str  # the name of the video's outputs
    second: float
    box: tuple[float, float, float, float]  # left, top, width and height
    fingerprint: str = ""  # of the video's content

    def __str__(self) -> str:
        left, top, width, height = self.box
        return f"{self.file} at {clock_text(self.second)}, near ({left + width / 2:.0f}, {top + height / 2:.0f})"


class Statement(_Frozen):
    """It points at its objects by boxes in the footage, by a gallery's ids and visits, or in both ways."""

    number: int = 0  # never given to another entry
    kind: Kind
    said: str = ""  # the words of its command
    name: str | None = None

    # In the footage. `same` and `different` are about just the two boxes, and the other kinds about their objects.
    a: Anchor | None = None
    b: Anchor | None = None
    later: tuple[Anchor, Anchor] | None = None  # for `swap`: the first boxes after it, under the ids of `a` and `b`
    stay: tuple[Anchor, Anchor] | None = None  # the first and the last box of a visit, if only that visit is meant

    # In a gallery.
    gallery: int | None = None  # the serial number of the gallery whose log has the entry
    taught: tuple[int, ...] = ()  # its numbers in that log; release 0.3.0 made one for each visit
    id: int | None = None  # the identity that is meant, if it is all of one
    into: int | None = None  # the identity that those meant are of afterwards
    visits: tuple[int, ...] = ()  # those meant, whose appearance it teaches
    moves: dict[int, int] = {}  # by visit: the id that it gets
    begins: bool = False  # `into` got its name by this entry
    denied: int | None = None  # the identity that they are not, which has a name unless the kind is `different`
    former: str | None = None  # the name before a renaming
    photos: int = 0  # how many of the enrolled views of `into` came with this entry, as in format 2
    by_boxes: bool = False  # it was decided in the footage, and `moves` is only its outcome

    def __str__(self) -> str:
        boxes = "; ".join(str(anchor) for anchor in (self.a, self.b) if anchor)
        return f"{self.said or self.kind} ({boxes})" if boxes else self.said or self.kind
