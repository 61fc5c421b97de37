"""A request's life around the upstream call: its body, its refusals, and a client that hangs up."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import httpx
from anyio import CancelScope, create_task_group, move_on_after
from anyio.lowlevel import checkpoint
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from contextmode.errors import ContextModeError
from contextmode.formats.format import Format
from contextmode.server import bodies
from contextmode.server.events import Framing
from contextmode.server.open_calls import Life
from contextmode.server.refusals import Refusal, error_body, refused
from contextmode.server.service import Service
from contextmode.server.telemetry import Outcome
from contextmode.server.upstream import RawHeaders, crossing, format_spoken
from contextmode.sessions.scope import now

T = TypeVar("T")

_FAREWELL_SECONDS = 1
"""For a client that has stopped reading."""


class Call:
    """One client's request, and the way back to it."""

    def __init__(self, service: Service, request: Request, send: Send, route: Format | None) -> None:
        self.service = service
        self.request = request
        self.outcome = Outcome(route.name if route else "other")
        self.format = route or format_spoken(request)
        self.body = b""
        self.arrived = now()
        self.session = service.session_of(request)
        self.life = Life()
        self._send = send
        self._begun = self._ended = False
        self._framing: Framing | None = None

    async def aside(self, work: Callable[[], T], *, stored: bool) -> T:
        return await self.service.aside(self.request, self.body, work, stored=stored)

    async def begin(self, status: int, headers: RawHeaders, framing: Framing | None = None) -> None:
        self._begun, self._framing, self.outcome.status = True, framing, status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes = b"", *, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})
        self._ended = last
        if not last:  # A fast upstream never makes us wait, and a hang-up is noticed only while we do.
            await checkpoint()

    async def fail(self, error: ContextModeError) -> None:
        """Any other body that has begun is left unfinished, so that the client sees it break."""
        if not self._begun:
            response = refused(error, self.format.api)
            await self.begin(response.status_code, response.raw_headers)
            await self.write(bytes(response.body), last=True)
        elif self._framing and not self._ended:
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
        service = self._service
        call = Call(service, Request(scope, receive), send, self._route)
        with service.telemetry.open.track_inprogress(), service.calls.opened(call.session, call.life):
            async with create_task_group() as tasks:
                call.life.scope = tasks.cancel_scope
                try:
                    call.body = await bodies.read(call.request, service.max_body)
                except Refusal as refusal:
                    await call.fail(refusal)
                except ClientDisconnect:
                    pass
                else:
                    tasks.start_soon(cancel_on_hang_up, receive, tasks.cancel_scope)
                    await self._handle(call)
                tasks.cancel_scope.cancel()
            if call.life.was_cut_off:
                service.telemetry.event("cut_off")
                with move_on_after(_FAREWELL_SECONDS):
                    await call.fail(Refusal(503, "The proxy is shutting down. Send the request again."))
        service.telemetry.ended(call.outcome)

    async def _handle(self, call: Call) -> None:
        try:
            await self._handler(call)
        except Exception as error:  # The server's own log of it could quote a message.
            await call.fail(self._service.explained(error))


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


async def cancel_on_hang_up(receive: Receive, scope: CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
