"""A stream's events, cut from its bytes and left byte for byte as they were."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from typing import Any

from contextmode.formats.api import Api

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\r?\n|\r\r")
_LINE_END = re.compile(rb"\n")
_STRUCTURE = re.compile(rb'[{}"\\]')


class Event:
    def __init__(self, raw: bytes, data: bytes) -> None:
        self.raw = raw
        self.data = data
        self.value = json_object(data)


class Framing(ABC):
    """How the events of one stream are set apart."""

    async def events(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[Event]:
        """Each event as soon as it is whole, and at the end whatever is left."""
        held = bytearray()
        async for chunk in chunks:
            searched, start = len(held), 0
            held += chunk
            for end in [*self._ends(held, searched)]:
                raw, start = bytes(held[start:end]), end
                yield Event(raw, self._data(raw))
            del held[:start]
        if held:
            yield Event(bytes(held), self._data(bytes(held)))

    @abstractmethod
    def error(self, error: dict[str, Any]) -> bytes:
        """What ends the stream with an error."""

    @abstractmethod
    def _ends(self, held: bytearray, searched: int) -> Iterator[int]:
        """Where events end, past the bytes that were searched before."""

    def _data(self, raw: bytes) -> bytes:
        return raw


class ServerSent(Framing):
    def __init__(self, api: Api) -> None:
        self._api = api

    def error(self, error: dict[str, Any]) -> bytes:
        return self._api.error_event(error)

    def _ends(self, held: bytearray, searched: int) -> Iterator[int]:
        return (found.end() for found in _BLANK_LINE.finditer(held, max(0, searched - 3)))

    def _data(self, raw: bytes) -> bytes:
        return b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:")).strip()


class Lines(Framing):
    def error(self, error: dict[str, Any]) -> bytes:
        return f"{json.dumps(error)}\n".encode()

    def _ends(self, held: bytearray, searched: int) -> Iterator[int]:
        return (found.end() for found in _LINE_END.finditer(held, searched))


class Array(Framing):
    """One JSON array of objects. An event's bytes begin with the bracket or comma in front of it."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False
        self._escaped = False
        """Whether the next chunk begins with an escaped character."""
        self._begun = False

    def error(self, error: dict[str, Any]) -> bytes:
        return f"{',' if self._begun else '['}{json.dumps(error)}]".encode()

    def _ends(self, held: bytearray, searched: int) -> Iterator[int]:
        at = searched + self._escaped
        while found := _STRUCTURE.search(held, at):
            mark, at = found[0], found.end()
            if mark == b"\\":
                at += 1
            elif mark == b'"':
                self._in_string = not self._in_string
            elif not self._in_string:
                self._depth += 1 if mark == b"{" else -1
                if not self._depth:
                    self._begun = True
                    yield at
        self._escaped = at > len(held)

    def _data(self, raw: bytes) -> bytes:
        return raw.lstrip(b"[, \t\r\n")


def framing_of(content_type: str, api: Api, path: str) -> Framing | None:
    """None for a response that is no stream."""
    if "text/event-stream" in content_type:
        return ServerSent(api)
    if "ndjson" in content_type:
        return Lines()
    return Array() if api.streams_an_array(path) else None


def json_object(data: bytes) -> dict[str, Any]:
    """Empty for anything else: what we cannot read is still the caller's to have."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
