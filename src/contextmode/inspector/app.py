"""The inspector's routes. Only memory is written to. All links are relative, so any prefix will do."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from itertools import chain
from pathlib import PurePosixPath

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from contextmode.errors import BudgetTooSmall, ContextModeError, StoreError
from contextmode.inspector import memory, search, views, why
from contextmode.inspector.catalogues import Catalogue, Inspected, NoSuchSession, Sessions
from contextmode.inspector.replays import Replays
from contextmode.inspector.views import Choice, Json

__all__ = ["Sessions", "inspector_app"]  # What the proxy needs.

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATUS = {NoSuchSession: 404, BudgetTooSmall: 422, StoreError: 503}
_MOST_MESSAGES, _MOST_BUDGET = 200, 10**8


def inspector_app(catalogue_for: Callable[[Request], Catalogue]) -> Starlette:
    """`catalogue_for` says what a request may see, such as `Sessions(store.for_tenant(tenant))`.

    It is called, in a worker thread, for the routes under `api/`: the others hold no stored text.
    The app checks neither host nor token, so serve it behind the guard.
    """

    def api(name: str, view: Callable[[Catalogue, Request], Json], method: str = "GET") -> Route:
        return Route(
            f"/api/{name}", lambda request: _json(view(catalogue_for(request), request)), methods=[method]
        )

    def streamed(name: str, view: Callable[[Inspected, Request], Iterator[Json]]) -> Route:
        return Route(
            f"/api/{name}",
            lambda request: _lines(view(_conversation(catalogue_for(request), request), request)),
        )

    def life(conversation: Inspected, request: Request) -> Iterator[Json]:
        position = _number(request, "position", 0, len(conversation.records) - 1)
        return replays.life(conversation, position, *_settings(request))

    replays = Replays()
    assets = [asset.name for asset in (files(__package__) / "static").iterdir()]
    routes = [
        _asset("/", "index.html"),
        *(_asset(f"/static/{name}", name) for name in assets if PurePosixPath(name).suffix in _TYPES),
        api("sessions", lambda catalogue, request: search.sessions(catalogue, _query(request))),
        api("outline", _outline),
        streamed("chart", lambda conversation, request: replays.chart(conversation, *_settings(request))),
        streamed("life", life),
        api("turn", lambda catalogue, request: views.turn(*_chosen(catalogue, request))),
        api("why", lambda catalogue, request: why.answer(*_chosen(catalogue, request), _query(request))),
        api("budget", lambda catalogue, request: why.remedy(*_chosen(catalogue, request), _query(request))),
        api("messages", _messages),
        api("owner", memory.owner),
        api("memory", memory.listed),
        *(api(name, partial(memory.change, name), "POST") for name in ("remember", "forget", "restore")),
    ]
    return Starlette(routes=routes, exception_handlers={ContextModeError: _refusal})


def _asset(path: str, name: str) -> Route:
    content, kind = (files(__package__) / "static" / name).read_bytes(), _TYPES[PurePosixPath(name).suffix]
    return Route(path, lambda _: Response(content, headers=_HEADERS, media_type=kind))


def _json(value: Json, status: int = 200) -> Response:
    """In ASCII, which can carry a lone surrogate."""
    return Response(json.dumps(value), status, _HEADERS, "application/json")


def _lines(values: Iterator[Json]) -> Response:
    """JSON Lines, each sent when it is ready. The work stops when the viewer leaves."""
    first = next(values)  # So that a bad request gets its status.

    def lines() -> Iterator[str]:
        try:
            for value in chain([first], values):
                yield f"{json.dumps(value)}\n"
        except ContextModeError as error:
            yield f"{json.dumps(_error(error))}\n"

    return StreamingResponse(lines(), headers=_HEADERS, media_type="application/x-ndjson")


def _error(error: Exception) -> Json:
    return {"error": {"message": str(error), "by_key": isinstance(error, NoSuchSession) and error.by_key}}


def _refusal(_: Request, error: Exception) -> Response:
    """An error from `catalogue_for` may bring a `status` of its own."""
    return _json(_error(error), getattr(error, "status", _STATUS.get(type(error), 400)))


def _conversation(catalogue: Catalogue, request: Request) -> Inspected:
    return catalogue.conversation(request.query_params.get("session", ""), request.query_params.get("branch"))


def _query(request: Request) -> str:
    return request.query_params.get("q", "")


def _number(request: Request, name: str, least: int, most: int) -> int:
    text = request.query_params.get(name, "")
    if not (text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
        raise ContextModeError(f"{name} must be a whole number from {least:,} to {most:,}.")
    return int(text)


def _settings(request: Request) -> tuple[int | None, str | None]:
    budget = _number(request, "budget", 1, _MOST_BUDGET) if "budget" in request.query_params else None
    return budget, request.query_params.get("mode")


def _chosen(catalogue: Catalogue, request: Request) -> tuple[Inspected, Choice]:
    conversation = _conversation(catalogue, request)
    return conversation, Choice(_number(request, "at", 1, len(conversation.records)), *_settings(request))


def _outline(catalogue: Catalogue, request: Request) -> Json:
    return views.outline(_conversation(catalogue, request)) | {"stored": isinstance(catalogue, Sessions)}


def _messages(catalogue: Catalogue, request: Request) -> Json:
    conversation = _conversation(catalogue, request)
    start = _number(request, "start", 0, len(conversation.records) - 1)
    stop = _number(request, "stop", start + 1, min(len(conversation.records), start + _MOST_MESSAGES))
    whole = "whole" in request.query_params
    return {"messages": views.messages(conversation, range(start, stop), whole=whole)}
