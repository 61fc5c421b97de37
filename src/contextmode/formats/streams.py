"""A streamed reply, put back together: its messages, its usage, and whether it came to its end."""

import json
from abc import ABC, abstractmethod
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats.fields import plain

Json = dict[str, Any]

_PIECEMEAL = frozenset(
    [
        "content",
        "refusal",
        "reasoning",
        "reasoning_content",
        "arguments",
        "input",
        "text",
        "summary",
        "transcript",
        "data",
        "thinking",
        "partial_json",
    ]
)
"""Fields whose text arrives in pieces. Any other is sent whole, by some servers in every chunk."""


class _Pieces(list[str]):
    """Text that is joined only at the end, which keeps a long reply linear."""


class StreamedReply(ABC):
    """Feed it a stream's events, as dicts or SDK objects, or its bare text, then take `response()`."""

    format: str
    last_events: tuple[str, ...] = ()
    """The types of event after which nothing of the reply comes."""

    def __init__(self) -> None:
        self.finished = False
        """Whether the provider said that the reply is complete."""
        self._fed = False
        self._model: str | None = None
        self._usage: Json = {}
        self._parts: dict[int, Json] = {}
        """Choices, content blocks or output items, by their index."""
        self._whole: set[int] = set()
        self._text = _Pieces()

    def feed(self, event: Any) -> None:
        """Events of unknown kinds are passed over, since providers add new ones."""
        if isinstance(event, str):
            self._text.append(event)
            return
        self._fed = True
        self._read(as_object(plain(event)))

    def end(self) -> None:
        """The stream ran out without an error. Bare text has no other way to say that it is complete."""
        self.finished |= bool(self._text)
        if self._fed and not (self.finished or self._parts or self._model):
            raise InvalidMessage(
                f"Nothing in the stream is a reply in the {self.format} format, so none was stored. "
                "Open the session with the stream's format."
            )

    def response(self) -> Json:
        """The model, the usage and, under `messages`, what can be sent back in a later request.

        What was cut off in the middle and would be refused (half a call, unsigned thinking) is left out.
        """
        parts = {index: _joined(part) for index, part in sorted(self._parts.items())}
        text = "".join(self._text)
        messages = [{"role": "assistant", "content": text}] if text else self._messages(parts)
        return {"model": self._model, "usage": self._usage, "messages": messages}

    @abstractmethod
    def _read(self, event: Json) -> None: ...

    @abstractmethod
    def _messages(self, parts: dict[int, Json]) -> list[Json]: ...

    def _note(self, holder: Json) -> None:
        """Usage is cumulative, and some servers send zeros: keep the last of each that says something."""
        self._model = holder.get("model") or self._model
        self._usage |= {name: value for name, value in as_object(holder.get("usage")).items() if value}


def merge(into: Json, delta: Json) -> None:
    for name, value in delta.items():
        held = into.get(name)
        if isinstance(value, str) and name in _PIECEMEAL:
            if not isinstance(held, _Pieces):
                held = into[name] = _Pieces()
            held.append(value)
        elif isinstance(value, dict):
            into[name] = held if isinstance(held, dict) else {}
            merge(into[name], value)
        elif isinstance(value, list):
            into[name] = held if type(held) is list else []
            for item in value:
                _merge_item(into[name], item)
        elif value is not None and not held:
            into[name] = value


def _merge_item(items: list[Any], item: Any) -> None:
    """An item continues the last one of its index. Gemini gives all its calls one index, but new ids."""
    if not isinstance(item, dict):
        items.append(item)
        return
    continuing = "index" in item or ("function" in item and not item.get("id"))
    peers = (held for held in reversed(items) if as_object(held).get("index") == item.get("index"))
    held = next(peers, None) if continuing else None
    if not isinstance(held, dict) or any(_differ(held, item, name) for name in ("id", "type")):
        items.append(held := {})
    merge(held, item)


def _differ(one: Json, other: Json, name: str) -> bool:
    return bool(one.get(name) and other.get(name) and one[name] != other[name])


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, list):
        return [_joined(item) for item in value]
    return {name: _joined(item) for name, item in value.items()} if isinstance(value, dict) else value


def json_in(text: Any) -> Any:
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return None


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_index(value: Any) -> int:
    return value if isinstance(value, int) else 0
