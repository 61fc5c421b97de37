"""Server-sent events, cut from a stream of bytes and left byte for byte as they were."""

import json
import re
from collections.abc import AsyncIterator
from typing import Any

_END = re.compile(rb"\r\n\r\n|\n\r?\n|\r\r")
_DONE = b"[DONE]"


class Event:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        lines = [line[5:] for line in raw.splitlines() if line.startswith(b"data:")]
        data = b"\n".join(lines).strip()
        self.value = json_object(data)
        self.is_done = data == _DONE

    @property
    def is_only_usage(self) -> bool:
        return bool(self.value.get("usage")) and not (self.value.get("choices") or self.value.get("error"))


async def events_in(chunks: AsyncIterator[bytes]) -> AsyncIterator[Event]:
    """Each event as soon as it is whole, and at the end whatever is left."""
    held = bytearray()
    async for chunk in chunks:
        searched, start = max(0, len(held) - 3), 0
        held += chunk
        for end in [found.end() for found in _END.finditer(held, searched)]:
            yield Event(bytes(held[start:end]))
            start = end
        del held[:start]
    if held:
        yield Event(bytes(held))


def json_object(data: bytes) -> dict[str, Any]:
    """Empty for anything else: what we cannot read is still the caller's to have."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
