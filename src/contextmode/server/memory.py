"""The routes for a user's memory."""

from collections.abc import Callable

from starlette.requests import Request

from contextmode.errors import ContextModeError
from contextmode.server.asking import Json
from contextmode.server.service import Service
from contextmode.sessions import Store
from contextmode.sessions.memory_json import as_json, fields_in
from contextmode.sessions.user_memory import UserMemory

View = Callable[[Service, Request, bytes], Json]


def memory_routes(store_for: Callable[[Service, Request], Store]) -> list[tuple[str, str, View]]:
    """Each route's method, path and view. The user's id ends the path, since it may hold a slash."""

    def memory(service: Service, request: Request) -> UserMemory:
        return store_for(service, request).memory(request.path_params["user"])

    def entries(service: Service, request: Request, _: bytes) -> Json:
        return {"entries": [*map(as_json, memory(service, request).entries())]}

    def remember(service: Service, request: Request, data: bytes) -> Json:
        own, fact = memory(service, request), fields_in(service.parsed(request, data), "remember")
        own.remember(**fact)
        return {"remembered": fact["key"]}

    def forget(service: Service, request: Request, data: bytes) -> Json:
        # In a body, since `key` in a query is an API key.
        return {"id": memory(service, request).forget(**fields_in(service.parsed(request, data), "forget"))}

    def forgettings(service: Service, request: Request, _: bytes) -> Json:
        return {"forgettings": [*map(as_json, memory(service, request).forgettings())]}

    def restore(service: Service, request: Request, _: bytes) -> Json:
        if len(ids := request.query_params.getlist("id")) != 1:
            raise ContextModeError("Give the id of one forgetting, as ?id=.")
        memory(service, request).restore(ids[0])
        return {"restored": ids[0]}

    return [
        ("GET", "/memory/{user:path}", entries),
        ("POST", "/memory/{user:path}", remember),
        ("POST", "/forgettings/{user:path}", forget),
        ("GET", "/forgettings/{user:path}", forgettings),
        ("DELETE", "/forgettings/{user:path}", restore),
    ]
