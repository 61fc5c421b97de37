"""The one server that requests go to: where a path leads, and which headers cross in each direction."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from urllib.parse import quote_from_bytes, unquote_to_bytes

import httpx
from starlette.requests import Request

from contextmode.errors import ContextModeError
from contextmode.formats import FORMATS
from contextmode.formats.format import Format
from contextmode.server.connections import Connections

RawHeaders = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_OF_THE_OLD_BODY = (b"content-encoding", b"content-md5", b"content-digest", b"digest")
# A reasoning model can be silent for minutes. The client's own patience ends the call sooner.
_TIMEOUT = httpx.Timeout(3600, connect=30)
_VERSIONED = re.compile(rb"/v1(?:alpha|beta)?\d*$")
_IN_URLS = "/%:@!$&'()*+,;=?[]"


class Upstream:
    def __init__(self, url: str) -> None:
        self._base = _base(url)
        self._connections = Connections(self._base)

    async def send(
        self, request: Request, body: bytes, *, reading: bool = False, rewritten: bool = False
    ) -> httpx.Response:
        """The response, with its body still to come. If we are `reading` it too, it comes uncompressed."""
        dropped = [b"host", b"content-length", b"expect", *(_OF_THE_OLD_BODY if rewritten else ())]
        headers = crossing(request.headers.raw, [*dropped, b"accept-encoding"] if reading else dropped)
        headers += [(b"accept-encoding", b"identity")] if reading else []
        scope = request.scope
        sent = httpx.Request(
            request.method,
            _url_for(
                self._base, scope["raw_path"], scope["query_string"], format_spoken(request).api.adds_version
            ),
            headers=headers,
            content=body,
            extensions={"timeout": _TIMEOUT.as_dict()},
        )
        return await self._connections.send(sent)

    async def close(self) -> None:
        await self._connections.close()


def _url_for(upstream: httpx.URL, path: bytes, query: bytes, adds_version: bool) -> httpx.URL:
    """Only a URL without a query is remembered, since a query can hold a key."""
    url = _at_path(upstream, path, adds_version)
    if not query:
        return url
    return url.copy_with(
        query=b"&".join(filter(None, [url.query, quote_from_bytes(query, _IN_URLS).encode()]))
    )


@lru_cache(maxsize=64)
def _at_path(upstream: httpx.URL, path: bytes, adds_version: bool) -> httpx.URL:
    if not path.startswith(b"/") or _climbs(path):
        raise ContextModeError("A path must start with a slash, and may hold no '..' segment.")
    base, mark, query = upstream.raw_path.partition(b"?")
    base = base.rstrip(b"/")
    # OpenAI's clients have the version in their base URL, whatever it is. Others add it themselves.
    if _VERSIONED.search(base) or (base and not adds_version):
        path = path[3:] if path.startswith(b"/v1/") else path
    return upstream.copy_with(raw_path=quote_from_bytes(base + path + mark + query, _IN_URLS).encode())


def format_spoken(request: Request) -> Format:
    """Of a request to any route."""
    path, headers = request.scope["path"], request.headers
    return next((format for format in FORMATS.values() if format.api.claims(path, headers)), FORMATS["chat"])


def crossing(headers: Iterable[tuple[bytes, bytes]], dropped: Collection[bytes] = ()) -> RawHeaders:
    """The headers that are neither for one connection nor our own."""
    given = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in given if name == b"connection").lower().split(b",")
    local = {*_HOP_BY_HOP, *dropped, *(name.strip() for name in listed)}
    return [(name, value) for name, value in given if not (name in local or name.startswith(b"x-context-"))]


def _climbs(path: bytes) -> bool:
    """Servers differ in how often they decode a path, and in what they take for its separators."""
    for _ in range(3):
        path = unquote_to_bytes(path)
    return unquote_to_bytes(path) != path or b".." in re.split(rb"[/\\;?#\x00\s]", path)


def _base(url: str) -> httpx.URL:
    remedy = "--upstream must be the client's base URL, such as https://api.openai.com/v1"
    try:
        base = httpx.URL(url)
    except httpx.InvalidURL:
        raise ContextModeError(f"{remedy}.") from None
    if base.scheme not in ("http", "https") or not re.fullmatch(rb"[\w.:-]+", base.raw_host):
        raise ContextModeError(f"{remedy}.")
    if base.userinfo:
        raise ContextModeError(f"{remedy}, with no user or password: each caller sends its own key.")
    return base
