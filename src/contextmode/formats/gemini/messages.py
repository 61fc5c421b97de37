"""Gemini's contents. Calls and responses are parts, and a user's content carries the responses.

A content cannot be a system message, so one is held as `{"role": "system", "content": instruction}`.
"""

from collections.abc import Sequence
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats import checks, content
from contextmode.formats.api import Api
from contextmode.formats.content import Reading
from contextmode.formats.fields import OWN_FIELDS, described
from contextmode.formats.format import Format
from contextmode.formats.gemini import parts
from contextmode.formats.gemini.api import GeminiApi
from contextmode.formats.gemini.parts import CALL, RESPONSE
from contextmode.formats.gemini.stream import first_candidate
from contextmode.formats.streams import Json, as_object, objects
from contextmode.formats.view import Call, Edit, Role, View
from contextmode.policy import Policy
from contextmode.records import Message

_ROLES: dict[str, Role] = {
    "user": "user",
    "model": "assistant",
    "function": "user",  # Older clients send responses under this role or the next.
    "tool": "user",
    "system": "system",
}
_RENAMED = {"assistant": "model", "developer": "system"}
_NOTHING = {"text": "…"}
"""Stands in a content whose every part had to go, since an empty one is refused."""


class Gemini(Format):
    name, title = "gemini", "Gemini"
    api: Api = GeminiApi()
    system_apart, system_inline = True, False

    def owns(self, message: Message) -> bool:
        if "parts" not in message or "content" in message:
            return "candidates" in message and "role" not in message
        is_typed = any("type" in part for part in objects(message["parts"]))  # As other SDKs' parts are.
        return message.get("role", "user") in ("user", "model", "function") and not is_typed

    def parse(self, raw: Any) -> list[Message]:
        if _is_response(raw):  # Its other fields can hold anything, such as the caller's own classes.
            reply = parts.get(first_candidate(raw), "content")
            return self.parse({"role": "model"} | checks.copied(reply, self.name)) if reply else []
        message = checks.copied(raw, self.name)
        if message.get("role") in ("assistant", "developer"):
            message["role"] = _RENAMED[message["role"]]
        if message.get("role") or "parts" not in message:
            checks.check_role(message, _ROLES)
        if _role(message) == "system":
            return [_instruction(message)]
        if "parts" not in message and isinstance(message.get("content"), str):
            message["parts"] = message.pop("content")
        if "parts" not in message and (stray := sorted(message.keys() - OWN_FIELDS - {"role"})):
            raise InvalidMessage(f"It has no parts. Put its text under 'parts', not {described(stray[0])}.")
        message["parts"] = _checked(message.get("parts"), message.get("role") or "user")
        return [message]

    def view(self, message: Message) -> View:
        reading, held = Reading(), _parts(message)
        text = "\n".join(filter(None, [parts.read(part, reading) for part in held]))
        reading.seams += max(0, len(held) - 1)
        reading.fields(message, ("role", "parts", "content"))
        return reading.view(
            "tool" if reading.results else _role(message),
            text,
            flawed=self.mended(message) is not message,
            gathers=bool(reading.calls),
            spreads=True,
        )

    def canonical(self, message: Message) -> Any:
        return {"role": message.get("role") or "user", "parts": [*map(parts.canonical, _parts(message))]}

    def continues(self, previous: View, view: View) -> bool:
        return True  # The SDKs keep each chunk of a streamed reply as a content of its own.

    def user(self, text: str) -> Message:
        return {"role": "user", "parts": [{"text": text}]}

    def prefixed(self, message: Message, text: str) -> Message:
        return message | {"parts": _responses_first([{"text": f"{text}\n\n"}, *_parts(message)])}

    def joined(self, messages: Sequence[Message]) -> Message:
        if len(messages) == 1:
            return messages[0]
        held = [part for message in messages for part in _parts(message)]
        if _role(messages[0]) != "system":
            return messages[0] | {"parts": _responses_first(held)}
        if all(isinstance(message["content"], str) for message in messages):
            return content.joined(messages)
        return {"role": "system", "content": {"parts": held}}

    def edited(self, message: Message, edit: Edit, *, media: bool = True) -> Message:
        held = _parts(message)
        new = [edited for part in held if (edited := parts.edited(part, edit, media)) is not None]
        if new == held:
            return message
        changed = {"parts": new or [dict(_NOTHING)]}
        return message | ({"content": changed} if _role(message) == "system" else changed)

    def mended(self, message: Message) -> Message | None:
        """A stream ends on an empty text, which the SDKs send back and the API takes."""
        held, from_model = _parts(message), _role(message) == "assistant"
        kept = [part for part in held if any(value is not None for value in part.values())]
        if not kept or not (from_model or any(part != {"text": ""} for part in kept)):
            return None
        return message if len(kept) == len(held) else message | {"parts": kept}

    def with_results(self, message: Message, keep: Sequence[bool]) -> Message | None:
        kept = iter(keep)
        held = [part for part in message["parts"] if not parts.is_function(part, RESPONSE) or next(kept)]
        return content.same_or(message, message | {"parts": held}) if held else None

    def result(self, caller: Message, call: Call, text: str) -> Message:
        calls = (as_object(parts.get(part, CALL)) for part in caller["parts"])
        ids = [each.get("id") for each in calls if each.get("name") == call.name]
        named = {"id": ids[0]} if len(ids) == 1 and ids[0] else {}
        return {
            "role": "user",
            "parts": [{RESPONSE: named | {"name": call.name, "response": {"error": text}}}],
        }

    def without_calls(self, reply: Sequence[Message], note: str) -> Message:
        held = (part for message in reply for part in _parts(message))
        said = [part for part in held if not parts.is_function(part, CALL) and part.get("text") != ""]
        return {"role": "model", "parts": [*filter(None, said), {"text": note}]}

    def finished(
        self, messages: list[Message], *, fresh: int, stable: int, policy: Policy, marked: int = 0
    ) -> list[Message]:
        return messages


def _is_response(raw: Any) -> bool:
    if isinstance(raw, dict):
        return "role" not in raw and ("candidates" in raw or parts.get(raw, "promptFeedback") is not None)
    return hasattr(raw, "candidates")


def _role(message: Message) -> Role:
    return _ROLES[message.get("role") or "user"]


def _parts(message: Message) -> list[Json]:
    given = message.get("parts", message.get("content"))
    return parts.listed(given["parts"] if isinstance(given, dict) and "parts" in given else given)


def _checked(given: Any, role: str) -> list[Json]:
    held = parts.listed(given)
    for i, part in enumerate(held):
        parts.check(part, f"parts[{i}]", "user" if _ROLES[role] == "user" else role)
    return held


def _instruction(message: Message) -> Message:
    if "parts" in message:
        message["content"] = {"parts": message.pop("parts")}
    held = _checked(_parts(message), "system")
    if isinstance(message.get("content"), list):
        message["content"] = {"parts": held}
    return {"content": ""} | message


def _responses_first(held: list[Json]) -> list[Json]:
    return sorted(held, key=lambda part: not parts.is_function(part, RESPONSE))
