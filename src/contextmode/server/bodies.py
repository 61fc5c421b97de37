"""Request bodies: read within a limit, decompressed within the same, and parsed."""

import gzip
import json
import zlib
from io import BytesIO
from typing import Any

import zstandard
from starlette.requests import Request

from contextmode.errors import InvalidMessage
from contextmode.server.refusals import Refusal

_DECODERS = {
    "gzip": lambda data, most: gzip.GzipFile(fileobj=BytesIO(data)).read(most),
    "deflate": lambda data, most: zlib.decompressobj().decompress(data, most),
    "zstd": lambda data, most: zstandard.ZstdDecompressor().stream_reader(data).read(most),
}


async def read(request: Request, limit: int) -> bytes:
    """A declared length over the limit is refused before any of the body is read."""
    _check(int(request.headers.get("content-length", 0)), limit)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check(len(body), limit)
    return bytes(body)


def parsed(body: bytes, encoding: str | None, limit: int) -> dict[str, Any]:
    try:
        value = json.loads(_decoded(body, (encoding or "identity").lower(), limit))
    except RecursionError:
        raise InvalidMessage("The body is nested too deeply.") from None
    except ValueError as error:
        raise InvalidMessage(f"The body is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidMessage("The body must be a JSON object.")
    return value


def written(value: Any) -> bytes:
    """A lone surrogate, which UTF-8 cannot hold, comes out as its JSON escape."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _decoded(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "identity":
        return body
    if encoding not in _DECODERS:
        raise Refusal(415, f"Content-Encoding must be one of {', '.join(_DECODERS)}, or absent.")
    try:
        data: bytes = _DECODERS[encoding](body, limit + 1)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError):
        raise InvalidMessage(f"The body is not valid {encoding}.") from None
    _check(len(data), limit)
    return data


def _check(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(413, f"The body is over the limit of {limit:,} bytes. See --max-body.")
