"""The views Overview, Questions, Individuals, Visits and History."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from ..results.overview import summarise
from ..results.pages import TimelineBar, duration, local_time
from ..results.tables import Presence, Visitor
from .actions import folded, individual_of
from .collection import TABLES, Collection, Individual, VisitRecord
from .rendering import render

PAGE_LENGTH = 60
ORDERS: dict[str, Callable[[Individual], Any]] = {
    "Named first": lambda one: (one.name is None, folded(one.name or ""), one.id),
    "Last seen": lambda one: -max((visit.end for visit in one.visits), default=0),
    "Most time": lambda one: -one.seconds,
    "Least time": lambda one: one.seconds,
    "Most visits": lambda one: -len(one.visits),
}


class ListPart(NamedTuple):
    """One page of a long list."""

    rows: Sequence[Any]
    number: int
    last: int
    total: int  # rows on all pages


def routes(collection: Collection) -> list[BaseRoute]:
    views = _Pages(collection)
    return [
        Route("/", views.overview),
        Route("/tables/{table}.csv", views.table),
        Route("/questions", views.questions),
        Route("/individuals", views.individuals),
        Route("/individuals/{id:int}", views.individual),
        Route("/individuals/{id:int}/merge", views.confirm_merge),
        Route("/individuals/{id:int}/forget", views.confirm_forget),
        Route("/visits", views.visits),
        Route("/history", views.history),
    ]


class _Pages:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    def overview(self, request: Request) -> Response:
        individuals = self._collection.individuals().values()
        visitors = {one.id: Visitor(one.name, one.cls) for one in individuals}
        visits = [Presence(one.id, "", visit.start, visit.end) for one in individuals for visit in one.visits]
        overview = summarise(visitors, visits, self._collection.about().zone)
        return self._render(request, "overview.html", overview=overview, counts=self._collection.place_counts())

    def table(self, request: Request) -> Response:
        table = request.path_params["table"]
        if table not in TABLES:
            raise HTTPException(404, f"There is no such table. There are {', '.join(TABLES)}.")
        headers = {"Content-Disposition": f'attachment; filename="{table}.csv"'}
        return Response(self._collection.csv(table), media_type="text/csv", headers=headers)

    def questions(self, request: Request) -> Response:
        """The address holds the keys of those that were skipped, so that each tab has its own and Back works."""
        skipped = request.query_params.get("skipped", "").split()
        questions = self._collection.questions()
        left = [question for question in questions if question.key not in skipped]
        asked = left if "all" in request.query_params else [question for question in left if question.worth_asking]
        return self._render(
            request,
            "questions.html",
            asked=asked,
            minor=len(left) - len(asked),
            skipped=[question.key for question in questions if question.key in skipped],
        )

    def individuals(self, request: Request) -> Response:
        """With `merge`, it is the list from which to pick whom that id is merged with."""
        merging = self._find(request.query_params["merge"]) if "merge" in request.query_params else None
        wanted = folded(request.query_params.get("q", ""))
        order = request.query_params.get("order", "")
        found = [
            one
            for one in self._collection.individuals().values()
            if wanted.removeprefix("id ") in (str(one.id), folded(one.cls)) or wanted in folded(one.name or "")
            if merging is None or one.id != merging.id
        ]
        found.sort(key=ORDERS.get(order, ORDERS["Named first"]))
        return self._render(request, "individuals/all.html", part=_part(request, found), merging=merging, orders=ORDERS)

    def individual(self, request: Request) -> Response:
        one = self._find(request.path_params["id"])
        about = self._collection.about()
        timelines = defaultdict(list)
        for visit in one.visits:
            tooltip = f"{local_time(visit.start, about.zone)}, for {duration(visit.seconds)}"
            timelines[visit.camera].append(TimelineBar(visit.start, visit.end, tooltip))
        part = _part(request, one.visits[::-1])
        everyone = self._collection.visits().values()
        return self._render(
            request,
            "individuals/one.html",
            one=one,
            part=part,
            timelines=dict(sorted(timelines.items())),
            start=min((visit.start for visit in everyone), default=0),
            end=max((visit.end for visit in everyone), default=0),
            cameras_with_paths=list(self._collection.paths(one.id)),
            company=self._company,
        )

    def confirm_merge(self, request: Request) -> Response:
        sides = [self._find(request.path_params["id"]), self._find(request.query_params.get("other", ""))]
        return self._render(request, "individuals/confirm.html", verb="merge", sides=sides)

    def confirm_forget(self, request: Request) -> Response:
        return self._render(
            request, "individuals/confirm.html", verb="forget", sides=[self._find(request.path_params["id"])]
        )

    def visits(self, request: Request) -> Response:
        part = _part(request, list(self._collection.visits().values())[::-1])
        return self._render(request, "visits.html", part=part, individuals=self._collection.individuals())

    def history(self, request: Request) -> Response:
        return self._render(request, "history.html", part=_part(request, self._collection.log()[::-1]))

    def _render(self, request: Request, template: str, **values: Any) -> Response:
        return render(request, template, about=self._collection.about(), **values)

    def _find(self, id: int | str) -> Individual:
        one = individual_of(self._collection, str(id))
        if one is None:
            raise HTTPException(404, f"There is no id {id} now. If it was merged or dropped, History says so.")
        return one

    def _company(self, visit: VisitRecord) -> list[VisitRecord]:
        """The others' visits at that camera and time, with which its id may have been swapped."""
        return [
            other
            for other in self._collection.visits().values()
            if other.start <= visit.end and other.end >= visit.start
            if other.camera == visit.camera and other.id != visit.id
        ]


def _part(request: Request, rows: Sequence[Any]) -> ListPart:
    """A page past the end, as after a merge, is the last."""
    asked = request.query_params.get("page", "")
    last = max(math.ceil(len(rows) / PAGE_LENGTH), 1)
    number = min(max(int(asked), 1), last) if asked.isdecimal() else 1
    return ListPart(rows[(number - 1) * PAGE_LENGTH : number * PAGE_LENGTH], number, last, len(rows))
