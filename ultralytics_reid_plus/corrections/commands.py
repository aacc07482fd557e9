"""The verbs with which a user corrects ids and names, and the interface that carries them out."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..common.settings import suggestion

USAGE = {
    "merge": "merge 9 4",
    "differ": "differ 9 4",
    "split": "split 8 --frame 656",
    "swap": "swap 3 5 --frame 410",
    "drop": "drop 7",
    "name": "name 4 Ann",
    "reject": "reject v27 Ann",
    "answer": "answer 1=same 2=different",
    "undo": "undo",
    "list": "list",
}


@dataclass(frozen=True)
class Command:
    verb: str  # a key of `USAGE`
    whom: tuple[str, ...] = ()  # each an id, a name, or a visit such as v27
    name: str | None = None  # for `name` and `reject`
    frame: int | None = None  # for `split` and `swap`: the first that changes its id
    file: str | None = None  # the video that the frame is of
    answers: Mapping[int, bool] = field(default_factory=dict)  # by question: whether its two sides are one object
    number: int | None = None  # of the entry to undo, by default the latest

    def __str__(self) -> str:
        frame = [] if self.frame is None else ["--frame", str(self.frame)]
        return " ".join([self.verb, *self.whom, *filter(None, [self.name]), *frame])


class Correctable(Protocol):
    """A folder of results, or a gallery."""

    def correct(self, command: Command) -> list[str]:
        """Carry it out whole, and return what changed as lines of text. After an error, nothing has changed."""


def parse(
    verb: str, words: Sequence[str] = (), frame: int | None = None, file: str | None = None, program: str = ""
) -> Command:
    """`program` is what a user types before the verb, for the example in an error."""
    if verb not in USAGE:
        hint = suggestion(verb, list(USAGE)) or f" Give one of: {', '.join(USAGE)}."
        raise ValueError(f"There is no action '{verb}'.{hint}")
    whom = tuple(words)
    count = len(words)
    if (verb, count) in (("split", 1), ("swap", 2)):
        if frame is not None or (file is None and visit_number(words[0])):  # a visit says where it begins
            return Command(verb, whom, frame=frame, file=file)
    elif frame is None and file is None:
        plain = ("merge", 2), ("differ", 2), ("reject", 1), ("list", 0), ("undo", 0)
        if (verb, count) in plain or (verb == "drop" and words):
            return Command(verb, whom)
        if verb in ("name", "reject") and count == 2:
            return Command(verb, whom[:1], name=words[1])
        if verb == "answer" and words:
            return Command(verb, answers=_answers(words))
        if verb == "undo" and count == 1 and words[0].isdecimal():
            return Command(verb, number=int(words[0]))
    raise ValueError(f"'{verb}' is used like this: {f'{program} {USAGE[verb]}'.strip()}")


def visit_number(who: str) -> int | None:
    """27 for v27."""
    found = re.fullmatch(r"[vV](\d{1,15})", who)
    return int(found[1]) if found else None


def _answers(words: Sequence[str]) -> dict[int, bool]:
    answers: dict[int, bool] = {}
    for word in words:
        number, _, answer = word.lower().partition("=")
        if answer not in ("same", "different") or not number.isdecimal():
            raise ValueError(f"The answer is {word!r:.40}, but must be like 1=same or 2=different.")
        same = answer == "same"
        if answers.setdefault(int(number), same) != same:
            raise ValueError(f"Question {number} has two answers. Give one of them.")
    return answers
