"""What the loop tells those who follow it, such as a live view. They are called in its thread, and must not wait."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..common.arrays import Pixels

Message = dict[str, Any]  # an event, as a JSON object
Box = tuple[int, int, int, int]  # left, top, right and bottom, in the pixels of the picture that it was found in
PictureMaker = Callable[[str, Box, Pixels], str | None]  # from a camera's name, a box and its BGR image, to a URL


class Seen(NamedTuple):
    """An object, as it was last shown."""

    id: int
    name: str | None
    cls: str
    visit: str
    box: Box
    zones: tuple[str, ...]  # those that it has `entered` and not `exited`


class TrackedFrame(NamedTuple):
    """Nothing in it changes later, so it may be handed to another thread."""

    camera: str
    time: float  # in seconds since the epoch
    image: Pixels | None  # BGR: the latest that was detected. None while the camera is down
    shown: list[Seen]  # those with a box in this frame, whether or not they have arrived
    present: list[Seen]  # those that have `arrived` and not `left`


class Observer:
    def on_frame(self, frame: TrackedFrame) -> None:
        """It comes after that frame's messages. A camera that ends gets a last one, with nobody in it."""

    def on_message(self, message: Message) -> None:
        """The message must not be changed."""

    def on_turn(self) -> None:
        """The loop is turning. This comes several times a second, also while no camera gives frames."""
