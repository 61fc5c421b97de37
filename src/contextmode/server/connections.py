"""Connections to the upstream, each lent to one call at a time.

A shared httpx pool looks through all its connections on every call, and under hundreds of calls at once
it can close one that it has just handed out. So each client here holds a single connection.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

_MOST_IDLE = 100
_LIMITS = httpx.Limits(max_connections=1, keepalive_expiry=4)  # Many servers close theirs after 5 seconds.


class Connections:
    def __init__(self) -> None:
        self._tls = httpx.create_ssl_context()
        self._idle = [self._client()]

    async def send(self, request: httpx.Request) -> httpx.Response:
        """The connection comes back when the response is closed. A failed call has dropped its own."""
        client = self._idle.pop() if self._idle else self._client()
        response = await client.send(request, stream=True)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Lent(response.stream, lambda: self._take_back(client))
        return response

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _client(self) -> httpx.AsyncClient:
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))  # A cookie is its caller's alone.
        return httpx.AsyncClient(verify=self._tls, limits=_LIMITS, cookies=no_cookies, follow_redirects=False)

    async def _take_back(self, client: httpx.AsyncClient) -> None:
        self._idle.append(client)
        if len(self._idle) > _MOST_IDLE:
            await self._idle.pop(0).aclose()


@dataclass
class _Lent(httpx.AsyncByteStream):
    stream: httpx.AsyncByteStream
    give_back: Callable[[], Awaitable[None]]

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self.stream)

    async def aclose(self) -> None:
        await self.stream.aclose()
        await self.give_back()
