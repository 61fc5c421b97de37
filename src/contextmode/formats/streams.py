"""A streamed reply, put back together: its messages, its usage, and whether it came to its end."""

import json
from collections.abc import Callable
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
_ITEM_TEXT = {
    "response.output_text.delta": ("output_text", "text"),
    "response.refusal.delta": ("refusal", "refusal"),
}


class _Pieces(list[str]):
    """Text that is joined only at the end, which keeps a long reply linear."""


class StreamedReply:
    """Feed it a stream's events, as dicts or SDK objects, or its bare text, then take `response()`."""

    def __init__(self, format: str) -> None:
        self.finished = False
        """Whether the provider said that the reply is complete."""
        self._format = format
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
        if getattr(event, "type", None) == "chunk":  # The OpenAI SDK's `.stream()` wraps each chunk.
            event = event.chunk
        self._fed = True
        readers: dict[str, Callable[[Json], None]] = {
            "chat": self._chat,
            "anthropic": self._anthropic,
            "responses": self._responses,
        }
        readers[self._format](_object(plain(event)))

    def end(self) -> None:
        """The stream ran out without an error. Bare text has no other way to say that it is complete."""
        self.finished |= bool(self._text)
        if self._fed and not (self.finished or self._parts or self._model):
            raise InvalidMessage(
                f"Nothing in the stream is a reply in the {self._format} format, so none was stored. "
                "Open the session with the stream's format."
            )

    def response(self) -> Json:
        """The model, the usage and, under `messages`, what can be sent back in a later request.

        What was cut off in the middle and would be refused (half a call, unsigned thinking) is left out.
        """
        parts = {index: _joined(part) for index, part in sorted(self._parts.items())}
        if text := "".join(self._text):
            messages = [{"role": "assistant", "content": text}]
        elif self._format == "chat":
            messages = _chat_messages(parts.get(0, {}), self.finished)
        elif self._format == "anthropic":
            messages = _anthropic_messages(parts, self._whole)
        else:
            messages = _responses_items(parts, self._whole)
        return {"model": self._model, "usage": self._usage, "messages": messages}

    def _note(self, holder: Json) -> None:
        """Usage is cumulative, and some servers send zeros: keep the last of each that says something."""
        self._model = holder.get("model") or self._model
        self._usage |= {name: value for name, value in _object(holder.get("usage")).items() if value}

    def _chat(self, event: Json) -> None:
        self._note(event)
        for choice in _objects(event.get("choices")):
            if not choice.get("index"):
                _merge(self._parts.setdefault(0, {}), _object(choice.get("delta")))
                self.finished |= choice.get("finish_reason") not in (None, "", "error")

    def _anthropic(self, event: Json) -> None:
        kind, index = event.get("type"), _index(event.get("index"))
        if kind == "message_start":
            self._note(_object(event.get("message")))
        elif kind == "content_block_start":
            _merge(self._parts.setdefault(index, {}), _object(event.get("content_block")))
        elif kind == "content_block_delta" and index in self._parts:
            delta = {name: value for name, value in _object(event.get("delta")).items() if name != "type"}
            _merge(self._parts[index], {"citations": [delta["citation"]]} if "citation" in delta else delta)
        elif kind == "content_block_stop":
            self._whole.add(index)
        elif kind == "message_delta":
            self._note(event)
        self.finished |= kind == "message_stop"

    def _responses(self, event: Json) -> None:
        kind, index = str(event.get("type")), _index(event.get("output_index"))
        response = _object(event.get("response"))
        self._note(response)
        if kind == "response.output_item.added":
            self._parts[index] = _object(event.get("item"))
        elif kind == "response.output_item.done":
            self._parts[index] = _object(event.get("item"))
            self._whole.add(index)
        elif kind in _ITEM_TEXT and index not in self._whole:
            part, field = _ITEM_TEXT[kind]
            piece = {"index": event.get("content_index") or 0, "type": part, field: event.get("delta")}
            _merge(self._parts.setdefault(index, {}), {"pieces": [piece]})
        elif kind in ("response.completed", "response.incomplete"):
            self.finished = True
            self._parts = dict(enumerate(_objects(response.get("output")))) or self._parts
            self._whole |= set(range(len(_objects(response.get("output")))))


def _merge(into: Json, delta: Json) -> None:
    for name, value in delta.items():
        held = into.get(name)
        if isinstance(value, str) and name in _PIECEMEAL:
            if not isinstance(held, _Pieces):
                held = into[name] = _Pieces()
            held.append(value)
        elif isinstance(value, dict):
            into[name] = held if isinstance(held, dict) else {}
            _merge(into[name], value)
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
    peers = (held for held in reversed(items) if _object(held).get("index") == item.get("index"))
    held = next(peers, None) if continuing else None
    if not isinstance(held, dict) or any(_differ(held, item, name) for name in ("id", "type")):
        items.append(held := {})
    _merge(held, item)


def _differ(one: Json, other: Json, name: str) -> bool:
    return bool(one.get(name) and other.get(name) and one[name] != other[name])


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, list):
        return [_joined(item) for item in value]
    return {name: _joined(item) for name, item in value.items()} if isinstance(value, dict) else value


def _chat_messages(delta: Json, finished: bool) -> list[Json]:
    calls = [
        {"type": "function"} | {name: value for name, value in call.items() if name != "index"}
        for call in _objects(delta.pop("tool_calls", None))
        if finished or _parsed(_object(call.get("function")).get("arguments")) is not None
    ]
    message = delta | {"role": "assistant", "content": delta.get("content") or None}
    if calls:
        return [message | {"tool_calls": calls}]
    return [message] if any(map(message.get, ("content", "refusal", "audio", "function_call"))) else []


def _anthropic_messages(parts: dict[int, Json], whole: set[int]) -> list[Json]:
    blocks = []
    for index, block in parts.items():
        if arguments := block.pop("partial_json", ""):
            block["input"] = _parsed(arguments)
        complete = index in whole and block.get("input", {}) is not None
        if block.get("text") if block.get("type") == "text" else complete:
            blocks.append(block)
    said = any("thinking" not in str(block.get("type")) for block in blocks)
    return [{"role": "assistant", "content": blocks}] if said else []


def _responses_items(parts: dict[int, Json], whole: set[int]) -> list[Json]:
    items = []
    for index, item in parts.items():
        pieces = item.pop("pieces", [])
        if index in whole:
            items.append(item)
        elif pieces:
            for piece in pieces:
                del piece["index"]
            content = [piece | {"annotations": []} if "text" in piece else piece for piece in pieces]
            items.append(
                item | {"type": "message", "role": "assistant", "status": "incomplete", "content": content}
            )
    while items and items[-1].get("type") == "reasoning":  # Refused without the item that it led to.
        items.pop()
    return items


def _parsed(text: Any) -> Any:
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return None


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _index(value: Any) -> int:
    return value if isinstance(value, int) else 0
