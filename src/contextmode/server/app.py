"""The proxy as an ASGI app, and the server that runs it."""

import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from contextmode.access import Guard
from contextmode.errors import ContextModeError
from contextmode.fitting import fit
from contextmode.formats import FORMATS
from contextmode.policy import Policy
from contextmode.server.exchange import exchange
from contextmode.server.forwarding import Forwarding
from contextmode.server.other_routes import other_route
from contextmode.server.routes import own_routes
from contextmode.server.service import Service
from contextmode.server.telemetry import logger

_SHUTDOWN_SECONDS = 30
_IDLE_SECONDS = 75
"""Longer than clients and load balancers keep a connection, so that it is never we who close one in use."""


def proxy_app(service: Service) -> Starlette:
    own, mcp = own_routes(service), None
    if service.mcp:
        from contextmode.server.mcp_route import PATH, mcp_app  # An extra of its own.

        mcp = mcp_app(service)
        # There is nothing to stream, so a GET gets the 405 that tells a client so.
        own.append(Route(PATH, Guard(mcp, service.access), methods=["POST"]))
        own.append(Route(PATH, Response(status_code=405, headers={"Allow": "POST"})))

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with mcp.router.lifespan_context(mcp) if mcp else nullcontext():
            yield
        await service.upstream.close()
        service.store.close()

    fitted = [
        Route(path, Forwarding(service, format, exchange), methods=["POST"])
        for format in FORMATS.values()
        for path in format.api.routes
    ]
    others = Route("/{path:path}", Forwarding(service, None, other_route))
    return Starlette(routes=[*fitted, *own, others], lifespan=lifespan)


def server_for(service: Service) -> uvicorn.Server:
    config = uvicorn.Config(
        proxy_app(service),
        http="h11",  # Unlike httptools, it limits the size of headers.
        ws="none",
        log_config=None,
        access_log=False,  # A query can hold a key.
        server_header=False,  # The upstream's own are relayed.
        date_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise ContextModeError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a small chunk waits for the next.
    return listener


def run(service: Service, port: int) -> None:
    """Serve until interrupted."""
    host = service.access.host
    listener, server = listening(host, port), server_for(service)
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    _warm_up(service)
    # While a thread builds a long prompt, the event loop waits this long for each of its turns.
    sys.setswitchinterval(0.001)
    address = f"[{host}]" if ":" in host else host
    print(f"Listening on http://{address}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    server.run([listener])


def _warm_up(service: Service) -> None:
    """Load the vocabulary and the patterns now: the first request should not wait, or hold up others."""
    talk = [
        {"role": role, "content": "My order is A-1009. 我的订单呢？"} for role in ("user", "assistant") * 20
    ]
    fit(talk[:-1], policy=Policy(budget=400, model=service.policy.model, tokenizer=service.policy.tokenizer))
    gc.freeze()  # What is loaded stays, so collections need not pause the streams to look through it.
