"""Codex's session logs, or rollouts: Responses items among events. The log does not hold the tools."""

import re
from collections.abc import Sequence

from contextmode.formats.streams import Json, as_object, objects
from contextmode.records import Message

_KINDS = ("session_meta", "response_item", "turn_context", "event_msg")
_NOT_SENT = ("ghost_snapshot", "other")
_NOT_TYPED = re.compile(r"\s*(?:<[a-z_]+>|# AGENTS\.md instructions)")
"""How the messages open that Codex itself writes in the user's role."""


def owns(line: Json) -> bool:
    is_early_header = {"id", "timestamp", "instructions"} <= line.keys() and "input" not in line
    return (line.get("type") in _KINDS and "payload" in line) or is_early_header


def body(lines: Sequence[Json]) -> Json:
    items: list[Message] = []
    model = instructions = None
    for line in lines:
        kind, payload = line.get("type"), as_object(line.get("payload"))
        if kind and "payload" not in line:  # Early releases wrote the items bare.
            items.append(line)
        elif kind == "response_item" and payload.get("type") not in _NOT_SENT:
            items.append(payload | {"created_at": line.get("timestamp")})
        elif kind == "session_meta":
            instructions = instructions or as_object(payload.get("base_instructions")).get("text")
        elif kind == "turn_context":
            model = payload.get("model") or model
        elif kind == "event_msg" and payload.get("type") == "thread_rolled_back":
            _roll_back(items, payload.get("num_turns"))
    return {"input": items, "instructions": instructions, "model": model}


def _roll_back(items: list[Message], turns: object) -> None:
    starts = [place for place, item in enumerate(items) if _is_typed(item)]
    if starts and isinstance(turns, int) and turns > 0:
        del items[starts[-turns:][0] :]


def _is_typed(item: Message) -> bool:
    texts = [str(block.get("text", "")) for block in objects(item.get("content"))]
    return item.get("role") == "user" and not (texts and all(map(_NOT_TYPED.match, texts)))
