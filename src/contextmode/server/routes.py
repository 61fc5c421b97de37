"""The proxy's own routes. None of them calls the upstream."""

from functools import partial
from typing import Any

from anyio import create_task_group, fail_after
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from contextmode.access import TOKEN_VARIABLE, Guard
from contextmode.errors import ContextModeError, StoreError
from contextmode.formats import FORMATS, format_named
from contextmode.inspector.app import Sessions, inspector_app
from contextmode.server import bodies
from contextmode.server.asking import Json, asked, tenant_of
from contextmode.server.building import Building
from contextmode.server.forwarding import cancel_on_hang_up
from contextmode.server.memory import View, memory_routes
from contextmode.server.refusals import Refusal, json_response, refused
from contextmode.server.service import Service
from contextmode.sessions import Store

_HEALTH_SECONDS = 3
_FACT_FIELDS = ("key", "value", "task", "version", "expires_at", "user")


def own_routes(service: Service) -> list[BaseRoute]:
    def guarded(method: str, path: str, view: View) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                body = await bodies.read(request, service.max_body)
                return await _answer(service, request, body, view)
            except ClientDisconnect:
                return Response(status_code=499)
            except Exception as error:  # The server's own log of it could quote a message.
                format = FORMATS.get(request.query_params.get("format", ""), FORMATS["chat"])
                return refused(service.explained(error), format.api)

        return Route(path, endpoint, methods=[method], middleware=[Middleware(Guard, service.access)])

    async def health(_: Request) -> Response:
        return json_response({"status": "ok"})

    async def ready(_: Request) -> Response:
        try:
            with fail_after(_HEALTH_SECONDS):
                await service.lanes.check(service.store_watch.check)
        except TimeoutError:
            return refused(StoreError())
        except StoreError as error:
            return refused(service.explained(error))
        return json_response({"status": "ok"})

    async def metrics(_: Request) -> Response:
        return Response(service.telemetry.exposition(), media_type=CONTENT_TYPE_LATEST)

    inspector = inspector_app(lambda request: Sessions(_store(service, request), by_key=not service.tenant))
    return [
        Route("/health", health),
        Route("/health/store", ready),
        Route("/metrics", metrics),
        guarded("POST", "/v1/fit", _fit),
        # A mount, so that a mistyped path ends here and no fact is sent upstream.
        Mount(
            "/context",
            routes=[
                guarded("POST", "/sessions/{id:path}/facts", _remember),
                guarded("DELETE", "/sessions/{id:path}", _erase_session),
                guarded("DELETE", "/users/{id:path}", _erase_user),
                *(guarded(*route) for route in memory_routes(_store)),
            ],
        ),
        Route("/inspect", lambda _: RedirectResponse("inspect/")),
        Mount("/inspect", Guard(inspector, service.access, private="/api/")),
    ]


async def _answer(service: Service, request: Request, body: bytes, view: View) -> Response:
    """A prompt is built only for a client that waits. An erasure or a fact goes ahead without it."""
    answer = partial(
        service.aside, request, body, lambda: json_response(view(service, request, body)), stored=True
    )
    if view is not _fit:
        return await answer()
    outcome: Response | Exception = ClientDisconnect()
    async with create_task_group() as tasks:
        tasks.start_soon(cancel_on_hang_up, request.receive, tasks.cancel_scope)
        try:
            outcome = await answer()
        except Exception as error:  # Or it would be wrapped in a group.
            outcome = error
        tasks.cancel_scope.cancel()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def reading_tenant(service: Service, request: Request) -> str:
    """Under a configured tenant a key proves nothing here, since only the upstream can check one."""
    if service.tenant and not service.access.token:
        raise Refusal(403, f"With --tenant this route needs a token. Set {TOKEN_VARIABLE} and restart.")
    return tenant_of(request, service.tenant)


def _store(service: Service, request: Request) -> Store:
    return service.store.for_tenant(reading_tenant(service, request))


def _fit(service: Service, request: Request, data: bytes) -> Json:
    body, format = service.parsed(request, data), format_named(request.query_params.get("format", "chat"))
    policy = service.policy.replace(budget=body.get("budget"), mode=body.get("mode"))
    ask = asked(request, format, body, policy, tenant_of(request, service.tenant))
    if ask.session is not None:
        _store(service, request)
    building = Building(service, ask)
    prompt = building.prompt(service.budgets.policy_for(ask), sent=False)
    fields = ("system", "tokens", "full_tokens", "budget", "mode")
    return {name: getattr(prompt, name) for name in fields} | {
        "messages": building.messages(prompt),
        "explanation": prompt.explain(data=True),
    }


def _remember(service: Service, request: Request, data: bytes) -> Json:
    fact: dict[str, Any] = {"key": None, "value": None} | service.parsed(request, data)
    if not (set(fact) <= set(_FACT_FIELDS) and isinstance(fact.get("task", False), bool)):
        raise ContextModeError(f"A fact takes only {', '.join(_FACT_FIELDS)}, and task is true or false.")
    chat = _store(service, request).session(request.path_params["id"], user=fact.pop("user", None))
    return {"version": chat.remember(**fact)}


def _erase_session(service: Service, request: Request, _: bytes) -> Json:
    return {"erased": _store(service, request).erase(request.path_params["id"])}


def _erase_user(service: Service, request: Request, _: bytes) -> Json:
    return {"erased": _store(service, request).erase(user=request.path_params["id"])}
