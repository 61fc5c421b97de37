"""The page's view of a user's memory, and its only writes."""

import json
from contextlib import suppress
from functools import cache

from anyio import from_thread
from starlette.requests import Request

from contextmode.errors import ContextModeError
from contextmode.inspector.catalogues import Catalogue, NoSuchSession, Sessions
from contextmode.inspector.views import Json
from contextmode.sessions.memory_entries import Entry
from contextmode.sessions.memory_json import as_json, fields_in
from contextmode.sessions.user_memory import UserMemory

_LONGEST_BODY = 2**18


def owner(catalogue: Catalogue, request: Request) -> Json:
    """Whose a session is. The tenant is None where the viewer cannot choose one."""
    id = request.query_params.get("session")
    details = next((each.details for each in catalogue.listed() if each.id == id), {})
    tenant = details.get("tenant", "") if _stored(catalogue).every_tenant else None
    return {"user": details.get("user"), "tenant": tenant}


def listed(catalogue: Catalogue, request: Request) -> Json:
    memory, tenant = _memory(catalogue, request), request.query_params.get("tenant", "")

    @cache
    def positions(id: str) -> dict[str, int]:
        with suppress(NoSuchSession):  # A session may hold facts alone.
            return {record.id: position for position, record in enumerate(catalogue.conversation(id).records)}
        return {}

    def origin(entry: Entry) -> Json:
        id = entry.session and _stored(catalogue).id_of(entry.session, tenant)
        return {"link": id, "position": positions(id).get(entry.source)} if id and positions(id) else {}

    entries = [as_json(each) | origin(each) for each in memory.entries()]
    return {"entries": entries, "forgettings": [*map(as_json, memory.forgettings())]}


def change(method: str, catalogue: Catalogue, request: Request) -> Json:
    """Call a method of the user's memory with the body's fields."""
    # The guard lets in any page on loopback, but a browser sends JSON only from this server's own.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise ContextModeError("Send the change as application/json.")
    getattr(_memory(catalogue, request), method)(**fields_in(from_thread.run(_body, request), method))
    return {}


def _stored(catalogue: Catalogue) -> Sessions:
    if not isinstance(catalogue, Sessions):
        raise ContextModeError("Files name no user, and so have no memory. Inspect a store.")
    return catalogue


def _memory(catalogue: Catalogue, request: Request) -> UserMemory:
    return _stored(catalogue).memory(
        request.query_params.get("user", ""), request.query_params.get("tenant", "")
    )


async def _body(request: Request) -> Json:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > _LONGEST_BODY:
            raise ContextModeError(f"The body is over the limit of {_LONGEST_BODY:,} bytes.")
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise ContextModeError("The body must be a JSON object.")
    return body
