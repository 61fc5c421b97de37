"""A request's life around the upstream call: its body, its refusals, and a client that hangs up."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import httpx
from anyio import CancelScope, create_task_group
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from contextmode.errors import ContextModeError
from contextmode.formats.format import Format
from contextmode.server import bodies
from contextmode.server.events import Framing
from contextmode.server.refusals import Refusal, error_body, internal, refused
from contextmode.server.service import Service
from contextmode.server.telemetry import Outcome
from contextmode.server.upstream import RawHeaders, crossing, format_spoken


class Call:
    """One client's request, and the way back to it."""

    def __init__(self, service: Service, request: Request, send: Send, route: Format | None) -> None:
        self.service = service
        self.request = request
        self.outcome = Outcome(route.name if route else "other")
        self.format = route or format_spoken(request)
        self.body = b""
        self._send = send
        self._begun = False
        self._framing: Framing | None = None

    async def begin(self, status: int, headers: RawHeaders, framing: Framing | None = None) -> None:
        self._begun, self._framing, self.outcome.status = True, framing, status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes = b"", *, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    async def fail(self, error: ContextModeError) -> None:
        """Any other body that has begun is left unfinished, so that the client sees it break."""
        if not self._begun:
            response = refused(error, self.format.api)
            await self.begin(response.status_code, response.raw_headers)
            await self.write(bytes(response.body), last=True)
        elif self._framing:
            await self.write(self._framing.error(error_body(error, self.format.api)), last=True)


class Forwarding:
    """An ASGI app that runs a handler for as long as its client waits."""

    def __init__(
        self, service: Service, route: Format | None, handler: Callable[[Call], Awaitable[None]]
    ) -> None:
        self._service = service
        self._route = route
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Call(self._service, Request(scope, receive), send, self._route)
        telemetry = self._service.telemetry
        with telemetry.open.track_inprogress(), suppress(ClientDisconnect):
            try:
                call.body = await bodies.read(call.request, self._service.max_body)
            except Refusal as refusal:
                await call.fail(refusal)
            else:
                async with create_task_group() as tasks:
                    tasks.start_soon(_cancel_on_hang_up, receive, tasks.cancel_scope)
                    await self._handle(call)
                    tasks.cancel_scope.cancel()
        telemetry.ended(call.outcome)

    async def _handle(self, call: Call) -> None:
        try:
            await self._handler(call)
        except ContextModeError as error:
            await call.fail(error)
        except httpx.HTTPError as error:
            self._service.telemetry.event("upstream_failed", error)
            status = 504 if isinstance(error, httpx.TimeoutException) else 502
            await call.fail(Refusal(status, f"The call to the upstream failed ({type(error).__name__})."))
        except Exception as error:  # The server's own log of it could quote a message.
            self._service.telemetry.event("internal_error", error)
            await call.fail(internal())


async def pass_through(call: Call, unfitted: str | None = None) -> None:
    """`unfitted` is why a conversation goes on as it came, though its client expects it to be fitted."""
    own = [(b"x-context-unfitted", unfitted.encode())] if unfitted else []
    if unfitted:
        call.service.telemetry.event("unfitted", reason=unfitted)
    async with closing(await call.service.upstream.send(call.request, call.body)) as response:
        await call.begin(response.status_code, crossing(response.headers.raw) + own)
        async for chunk in response.aiter_raw():
            await call.write(chunk)
        await call.write(last=True)


@asynccontextmanager
async def closing(response: httpx.Response) -> AsyncIterator[httpx.Response]:
    """Closing an unfinished response drops its connection, which is what tells a model to stop."""
    try:
        yield response
    finally:
        with CancelScope(shield=True):
            await response.aclose()


async def _cancel_on_hang_up(receive: Receive, scope: CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
