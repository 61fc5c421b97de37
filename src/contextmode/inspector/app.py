"""The inspector's routes. They only read, and all links are relative, so any path prefix will do."""

import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePosixPath

from anyio import from_thread
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from contextmode.errors import BudgetTooSmall, ContextModeError, StoreError
from contextmode.inspector import search, views
from contextmode.inspector.subjects import Library, NoSuchSession, Sessions, Subject
from contextmode.inspector.views import Choice, Json

__all__ = ["Sessions", "inspector_app"]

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


def inspector_app(library_for: Callable[[Request], Library]) -> Starlette:
    """`library_for` says what a request may see, such as `Sessions(store.for_tenant(tenant))`.

    It is called, in a worker thread, for the routes under `api/`: the others hold no stored text.
    The app checks neither host nor token, so serve it behind the guard.
    """

    def api(name: str, view: Callable[[Library, Request], Json]) -> Route:
        return Route(f"/api/{name}", lambda request: _json(view(library_for(request), request)))

    assets = [asset.name for asset in (files(__package__) / "static").iterdir()]
    routes = [
        _asset("/", "index.html"),
        *(_asset(f"/static/{name}", name) for name in assets if PurePosixPath(name).suffix in _TYPES),
        api("sessions", lambda library, request: search.sessions(library, request.query_params.get("q", ""))),
        api("outline", lambda library, request: views.outline(_subject(library, request))),
        api("chart", _chart),
        api("turn", lambda library, request: views.turn(*_chosen(library, request))),
        api("why", lambda library, r: search.why(*_chosen(library, r), r.query_params.get("q", ""))),
        api("messages", _messages),
    ]
    return Starlette(routes=routes, exception_handlers={ContextModeError: _refusal})


def _asset(path: str, name: str) -> Route:
    content, kind = (files(__package__) / "static" / name).read_bytes(), _TYPES[PurePosixPath(name).suffix]
    return Route(path, lambda _: Response(content, headers=_HEADERS, media_type=kind))


def _json(value: Json, status: int = 200) -> Response:
    """In ASCII, which can carry a lone surrogate."""
    return Response(json.dumps(value), status, _HEADERS, "application/json")


def _refusal(_: Request, error: Exception) -> Response:
    """An error from `library_for` may bring a `status` of its own."""
    return _json({"error": {"message": str(error)}}, getattr(error, "status", _STATUS.get(type(error), 400)))


def _subject(library: Library, request: Request) -> Subject:
    return library.subject(request.query_params.get("session", ""))


def _number(request: Request, name: str, least: int, most: int) -> int:
    text = request.query_params.get(name, "")
    if not (text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
        raise ContextModeError(f"{name} must be a whole number from {least:,} to {most:,}.")
    return int(text)


def _settings(request: Request) -> tuple[int | None, str | None]:
    budget = _number(request, "budget", 1, _MOST_BUDGET) if "budget" in request.query_params else None
    return budget, request.query_params.get("mode")


def _chosen(library: Library, request: Request) -> tuple[Subject, Choice]:
    subject = _subject(library, request)
    return subject, Choice(_number(request, "at", 1, len(subject.records)), *_settings(request))


def _chart(library: Library, request: Request) -> Json:
    subject = _subject(library, request)
    return views.chart(subject, *_settings(request), lambda: from_thread.run(request.is_disconnected))


def _messages(library: Library, request: Request) -> Json:
    subject = _subject(library, request)
    start = _number(request, "start", 0, len(subject.records) - 1)
    stop = _number(request, "stop", start + 1, min(len(subject.records), start + _MOST_MESSAGES))
    return {"messages": views.messages(subject, range(start, stop), whole="whole" in request.query_params)}
