"""Connections to the upstream, each lent to one call at a time.

A shared httpx pool looks through all its connections on every call, and under hundreds of calls at once
it can close one that it has just handed out. So each transport here holds a single connection.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from urllib.request import getproxies, proxy_bypass

import httpx

_MOST_IDLE = 100
_LIMITS = httpx.Limits(max_connections=1, keepalive_expiry=4)  # Many servers close theirs after 5 seconds.


class Connections:
    """They are transports and not clients, which would keep one caller's cookies for the next."""

    def __init__(self, upstream: httpx.URL) -> None:
        self._tls = httpx.create_ssl_context()
        self._proxy = _proxy_to(upstream)
        self._idle = [self._transport()]

    async def send(self, request: httpx.Request) -> httpx.Response:
        """The connection comes back when the response is closed. A failed call has dropped its own."""
        transport = self._idle.pop() if self._idle else self._transport()
        response = await transport.handle_async_request(request)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Lent(response.stream, lambda: self._take_back(transport))
        return response

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _transport(self) -> httpx.AsyncHTTPTransport:
        return httpx.AsyncHTTPTransport(verify=self._tls, limits=_LIMITS, proxy=self._proxy)

    async def _take_back(self, transport: httpx.AsyncHTTPTransport) -> None:
        self._idle.append(transport)
        if len(self._idle) > _MOST_IDLE:
            await self._idle.pop(0).aclose()


def _proxy_to(upstream: httpx.URL) -> str | None:
    """The network's own proxy, by `HTTPS_PROXY`, `NO_PROXY` and their like."""
    proxies = getproxies()
    proxy = proxies.get(upstream.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(upstream.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@dataclass
class _Lent(httpx.AsyncByteStream):
    stream: httpx.AsyncByteStream
    give_back: Callable[[], Awaitable[None]]

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self.stream)

    async def aclose(self) -> None:
        await self.stream.aclose()
        await self.give_back()
