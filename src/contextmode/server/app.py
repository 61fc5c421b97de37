"""The proxy as an ASGI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from contextmode.access import Guard
from contextmode.formats import FORMATS
from contextmode.server.exchange import exchange
from contextmode.server.forwarding import Forwarding
from contextmode.server.other_routes import other_route
from contextmode.server.routes import own_routes
from contextmode.server.service import Service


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
        service.lanes.close()
        service.store.close()

    fitted = [
        Route(path, Forwarding(service, format, exchange), methods=["POST"])
        for format in FORMATS.values()
        for path in format.api.routes
    ]
    others = Route("/{path:path}", Forwarding(service, None, other_route))
    return Starlette(routes=[*fitted, *own, others], lifespan=lifespan)
