"""The forms that change something. Each is carried out once, and only on what its sender saw.

A form names an individual or a visit by a pin: its id or key, and a digest of what it was when the form was made.
"""

from __future__ import annotations

import hashlib
import re
import threading
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ..common.log import collecting, redacted
from ..corrections.commands import Command
from .clips import CLIPS
from .collection import Collection, Individual

MOST_RECEIPTS = 1000  # a form that is sent again after so many others is stopped by its pins alone
VERBS = ("name", "reject", "merge", "split", "swap", "drop")  # those that become a command word for word


class ActionReceipt(NamedTuple):
    """What became of a form."""

    done: bool
    lines: list[str]
    warnings: list[str]
    destination: str  # the view that shows it


class Actions:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._lock = threading.Lock()
        self.receipts: dict[str, ActionReceipt] = {}

    async def post(self, request: Request) -> Response:
        """Answers with a redirect, so that a reload sends nothing again."""
        async with request.form(max_files=0) as form:
            fields = {name: str(value) for name, value in form.items()}
        verb = request.path_params["verb"]
        key = _digest(verb, sorted(fields.items()))  # among the fields is the form's own random key
        receipt = await run_in_threadpool(self._once, key, verb, fields)
        return RedirectResponse(URL(receipt.destination).include_query_params(done=key), 303)

    def _once(self, key: str, verb: str, fields: Mapping[str, str]) -> ActionReceipt:
        with self._lock:
            if key in self.receipts and self.receipts[key].done:
                return self.receipts[key]
            subject = individual_of(self._collection, fields.get("who", "").partition(":")[0])
            try:
                with collecting() as warnings:
                    done, lines = True, self._carry_out(verb, fields)
            except (ValueError, OSError) as error:
                done, lines = False, [str(error)]
            into = fields.get("other", "").partition(":")[0] if verb == "merge" else ""
            destination = self._destination(fields.get("back", "/"), subject, into)
            receipt = ActionReceipt(done, list(map(redacted, lines)), list(map(redacted, warnings)), destination)
            self.receipts[key] = receipt
            if len(self.receipts) > MOST_RECEIPTS:
                del self.receipts[next(iter(self.receipts))]
            return receipt

    def _carry_out(self, verb: str, fields: Mapping[str, str]) -> list[str]:
        if verb == "answer":
            return self._answer(fields.get("question", ""), fields.get("answer", ""))
        if verb == "undo":
            return self._undo(fields.get("number", ""), fields.get("text", ""))
        who, individual = self._unpin(fields.get("who", ""))
        if verb == "forget":
            lines = self._collection.forget(individual.id)
            CLIPS.clear()
            return lines
        if verb not in VERBS:
            raise ValueError(f"There is no action '{verb}'.")

        whom = [who]
        file = fields.get("file") or None
        if verb in ("merge", "swap"):
            other_who, other = self._unpin(fields.get("other", ""))
            whom.append(str(other.id))
            if verb == "swap" and file is None and other_who in self._collection.visits():
                file = self._collection.visits()[other_who].file
        frame = None
        if verb in ("split", "swap") and "frame" in fields:
            frame = _frame(fields["frame"])
            whom[0] = str(individual.id)
        name = self._known_name(fields.get("name", "")) if verb == "name" else None
        return self._collection.correct(Command(verb, tuple(whom), name, frame, file if frame else None))

    def _unpin(self, pinned: str) -> tuple[str, Individual]:
        who = pinned.partition(":")[0]
        if not who:
            raise ValueError("Choose an individual first.")
        individual = individual_of(self._collection, who)
        if individual is None or pin(self._collection, who) != pinned:
            what = f"Id {who}" if who.isdecimal() else f"Visit {who}"
            raise ValueError(f"{what} has changed since that page was shown. Look at it as it is now, and try again.")
        return who, individual

    def _answer(self, key: str, answer: str) -> list[str]:
        question = next((one for one in self._collection.questions() if one.key == key), None)
        if question is None:
            raise ValueError("That question was settled since it was shown, as in another tab. See History.")
        command = {"same": question.same, "different": question.different}.get(answer)
        if command is None:
            raise ValueError(f"That question can't take the answer '{answer}'.")
        return self._collection.correct(command)

    def _undo(self, number: str, text: str) -> list[str]:
        for entry in self._collection.log():
            if (str(entry.number), entry.text) == (number, unquote(text)):
                return self._collection.correct(Command("undo", number=entry.number))
        raise ValueError(f"Correction {number} was taken back or changed since that page was shown.")

    def _known_name(self, typed: str) -> str:
        """The name that exists, if `typed` differs from it only in capitals or spaces."""
        name = " ".join(typed.split())
        if not name:
            raise ValueError("The name is empty. Type one, or pick one from the list.")
        names = self._collection.names()
        if name in names:
            return name
        return next((known for known in names if folded(known) == folded(name)), name)

    def _destination(self, back: str, subject: Individual | None, into: str) -> str:
        """`back`, unless what it showed is gone: then the individual that has its visits now, or the list of all."""
        if not re.fullmatch(r"/(?![/\\])[!-~]*", back):
            return "/"
        shown = re.match(r"/(?:individuals|visits)/([^/?]+)", back)
        if shown is None or individual_of(self._collection, shown[1]):
            return back
        if individual_of(self._collection, into):
            return f"/individuals/{into}"
        arrivals = {(visit.camera, visit.start, visit.end) for visit in subject.visits} if subject else set()
        heirs = (one.id for one in self._collection.visits().values() if (one.camera, one.start, one.end) in arrivals)
        return next((f"/individuals/{id}" for id in heirs), "/individuals")


def individual_of(collection: Collection, who: str) -> Individual | None:
    """`who` is an id, or a visit's key."""
    if who.isdecimal():
        return collection.individuals().get(int(who))
    visit = collection.visits().get(who)
    return collection.individuals().get(visit.id) if visit else None


def pin(collection: Collection, who: int | str) -> str:
    """A live camera's visit has no last frame, so its pin holds while it goes on."""
    individual = individual_of(collection, str(who))
    if individual is None:
        return f"{who}:"
    visits = [visit for visit in individual.visits if str(who) in (str(individual.id), visit.key)]
    spans = [(visit.camera, visit.start, visit.last_frame) for visit in visits]
    return f"{who}:{_digest(individual.id, individual.name, spans)}"


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def _frame(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ValueError(f"The frame is {text!r:.40}, but must be a whole number from 1.")
    return int(text)


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]
