"""All that the page may read or do, whether it shows a results folder or a gallery.

Times are seconds since the epoch, frames count from 1 in their file, and boxes are left, top, width and height in
pixels. Every key fits in a URL's path as it is. What a user did wrong is a `ValueError` or an `OSError` that names the
fix, and a key or an id that does not exist gives None or nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from ..common.arrays import Floats, Ints, Pixels
from ..corrections.commands import Command

TableName = Literal["identities", "visits", "hours", "moves"]
TABLES: tuple[TableName, ...] = ("identities", "visits", "hours", "moves")


class About(NamedTuple):
    kind: Literal["folder", "gallery"]  # only a folder can cut a visit at a frame, and count at places
    label: str  # its name, without any password
    zone: tzinfo | None  # in which times are shown. None is this machine's
    warnings: list[str]  # what must be said wherever the count is


class VisitRecord(NamedTuple):
    """A visit: an individual's time at one camera."""

    key: str  # such as v27, as a command names it. A folder with no gallery counts its visits anew after a change
    id: int
    camera: str
    start: float
    end: float  # the same as `start` if its length is not known
    file: str | None  # in which it begins, as `Command.file` takes it. None for a live camera
    first_frame: int | None
    last_frame: int | None  # in the file in which it ends
    pictures: list[str]  # their keys

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Individual(NamedTuple):
    id: int
    name: str | None
    cls: str
    visits: list[VisitRecord]  # in the order of time. An enrolled name may have none
    seconds: float  # time on several cameras at once counts once
    pictures: list[str]  # the keys of a few, the best first


class VisitFootage(NamedTuple):
    """The part of a visit that is in one video file, which is still there as it was tracked."""

    video: Path
    file: str  # as `Command.file` takes it
    began: float  # the time of the file's first frame
    first_frame: int
    last_frame: int
    first_second: float  # from the start of the file
    last_second: float
    frames: Ints  # [box], rising: those that have a box. A gallery knows a few boxes of a visit, or none
    seconds: Floats  # [box], from the start of the file
    boxes: Floats  # [box, 4]


class QuestionSide(NamedTuple):
    id: int
    name: str | None
    picture: str | None  # its key
    visit: str | None  # its key. None for a name that has only photos
    time: float | None  # the moment that the picture shows. A gallery doesn't know it
    file: str | None = None
    frame: int | None = None  # of that moment, if it is known
    second: float | None = None  # of that moment, from the start of the file


class OpenQuestion(NamedTuple):
    """Whether two sides are one individual. An answer is `correct(question.same)` or `correct(question.different)`."""

    key: str  # which never comes to mean another question
    a: QuestionSide
    b: QuestionSide  # in a question about a name, this is that name
    joined: bool  # the results have them as one now
    doubt: float  # the chance that the results are wrong in this
    seconds: float  # of footage whose id the answer may change
    worth_asking: bool  # those that are not come last
    same: Command
    different: Command

    @property
    def value(self) -> float:
        """The seconds of footage that an answer is expected to put right."""
        return self.doubt * self.seconds


class LogEntry(NamedTuple):
    """It is taken back by `correct(Command("undo", number=entry.number))`."""

    number: int
    text: str


class PhotoObject(NamedTuple):
    cls: str
    box: tuple[float, float, float, float]
    score: float


class SearchHit(NamedTuple):
    id: int
    similarity: float  # the cosine
    match: bool  # it scores as a name would have to
    visit: str | None  # the key of the one that is most like the photo


class CameraView(NamedTuple):
    name: str
    size: tuple[int, int] | None  # the width and height that places and paths are in. None if it is not known
    picture: str | None  # the key of its first frame. None if the footage is gone, or may not be shown


class PlaceCount(NamedTuple):
    camera: str
    place: str
    kind: str  # line or zone
    visitors: int
    crossings: dict[str, int]  # of a line, by direction
    stays: int  # in a zone
    seconds: float  # of those stays together


class Collection(Protocol):
    """Any thread may call any method. What is returned is shared, and must not be changed."""

    def version(self) -> str:
        """A cheap stamp, which changes whenever anything else does, by whichever process."""

    def about(self) -> About: ...

    def individuals(self) -> Mapping[int, Individual]:
        """By id, in that order."""

    def visits(self) -> Mapping[str, VisitRecord]:
        """By key, in the order of time."""

    def names(self) -> list[str]:
        """Those that exist, in alphabetical order."""

    def rows(self, table: TableName) -> list[dict[str, str]]:
        """A table's rows, by the columns of its CSV file."""

    def csv(self, table: TableName) -> bytes:
        """A table's CSV file."""

    def picture(self, key: str) -> bytes | None:
        """A JPEG."""

    def footage(self, visit: str) -> list[VisitFootage]:
        """For each file that the visit is in, in order, but for those that are gone or changed."""

    def paths(self, id: int) -> dict[str, list[Floats]]:
        """By camera: `[point, xy]` of an individual's feet, for each time that it was tracked without a break."""

    def questions(self) -> list[OpenQuestion]:
        """The most valuable first."""

    def log(self) -> list[LogEntry]:
        """The corrections that hold, the oldest first."""

    def correct(self, command: Command) -> list[str]:
        """Carry it out whole, and return what changed as lines of text. After an error, nothing has changed."""

    def forget(self, id: int) -> list[str]:
        """Erase an individual's pictures, vectors and rows for good, and say what was done."""

    def objects_in(self, photo: Pixels) -> list[PhotoObject]:
        """Those in a BGR photo that can be searched for, the largest first. With none, search for the whole photo."""

    def search(self, photo: Pixels, found: PhotoObject | None = None, top: int = 5) -> list[SearchHit]:
        """The individuals most like an object in a BGR photo, or like the whole photo, the likeliest first."""

    def cameras(self) -> Sequence[CameraView]: ...

    def places(self) -> dict[str, Any]:
        """As in a places file: by camera, and then by name."""

    def place_counts(self) -> list[PlaceCount]: ...

    def save_places(self, places: Mapping[str, Any]) -> Path:
        """Replace all places, and count again. Returns the places file that has them. A gallery refuses."""

    def close(self) -> None: ...
