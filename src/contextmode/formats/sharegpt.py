"""ShareGPT's `from` and `value` turns, as chat messages."""

import json
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats.fields import OWN_FIELDS, described
from contextmode.records import Message

_ROLES = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "assistant", "chatgpt", "bard", "bing", "model", "bot"), "assistant"),
    **dict.fromkeys(("observation", "tool", "function", "function_response"), "tool"),
    "function_call": "call",
    "system": "system",
}


def is_turn(value: Any) -> bool:
    return isinstance(value, dict) and "from" in value and "role" not in value


class ShareGPT:
    """Reads one conversation's turns in order. They have no call ids, so it numbers the calls."""

    def __init__(self) -> None:
        self._calls = 0
        self._waiting: list[str] = []

    def message(self, turn: dict[str, Any]) -> Message:
        speaker = turn["from"]
        role = _ROLES.get(speaker.strip().lower()) if isinstance(speaker, str) else None
        if role is None:
            raise InvalidMessage(f"It is from {described(speaker)}. A speaker is one of {', '.join(_ROLES)}.")
        if "value" not in turn:
            raise InvalidMessage("It has no value.")
        own, value = {key: turn[key] for key in sorted(OWN_FIELDS) if key in turn}, turn["value"]
        if role == "tool" and self._waiting:
            return {"role": "tool", "tool_call_id": self._waiting.pop(0), "content": value} | own
        self._waiting = []
        if role == "call":
            return {"role": "assistant", "content": None, "tool_calls": self._called(value)} | own
        # Where calls are written inside the assistant's text, a result can only come back as the user's.
        return {"role": "user" if role == "tool" else role, "content": value} | own

    def _called(self, value: Any) -> list[dict[str, Any]]:
        try:
            calls = json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError):
            raise InvalidMessage("A function_call's value must be JSON with a name and arguments.") from None
        made = []
        for function in calls if isinstance(calls, list) else [calls]:
            self._calls += 1
            self._waiting.append(f"call_{self._calls}")
            made.append({"id": self._waiting[-1], "type": "function", "function": function})
        return made
