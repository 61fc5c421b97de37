"""Ollama's messages. Content is a string, images are a list beside it, and arguments are an object.

A result need not name its call, so all calls have one id here, and are paired in order.
"""

import json
from collections.abc import Sequence
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats import checks, content
from contextmode.formats.api import Api
from contextmode.formats.content import Reading
from contextmode.formats.fields import described, plain
from contextmode.formats.format import Format
from contextmode.formats.ollama.api import OllamaApi
from contextmode.formats.streams import as_object, objects
from contextmode.formats.view import ROLES, Call, Edit, Result, Role, View
from contextmode.policy import Policy
from contextmode.records import Message

_ROLES: dict[str, Role] = {**ROLES, "tool": "tool"}
_KNOWN = frozenset({"role", "content", "images", "thinking", "tool_calls", "tool_call_id"})
_TYPES = {"content": str, "thinking": str, "images": list, "tool_calls": list}


class Ollama(Format):
    name, title = "ollama", "Ollama"
    api: Api = OllamaApi()
    system_apart, system_inline = False, True

    def owns(self, message: Message) -> bool:
        """Only what OpenAI's chat format would refuse."""
        if "tool_calls" in message:
            unnamed = (call for call in objects(message["tool_calls"]) if "id" not in call)
            return any(isinstance(as_object(call.get("function")).get("arguments"), dict) for call in unnamed)
        if "tool_name" in message:
            return message.get("role") == "tool" and "tool_call_id" not in message
        return _is_response(message)

    def parse(self, raw: Any) -> list[Message]:
        message = plain(self.user(raw) if isinstance(raw, str) else raw)
        if not (isinstance(message, dict) and message.keys() & {"tool_calls", "tool_call_id"}):
            message = checks.copied(message, self.name)  # Those two fields are OpenAI's too.
        if _is_response(message):
            message = {"role": "assistant"} | as_object(message["message"])
        checks.check_role(message, _ROLES)
        for key, kind in _TYPES.items():
            if not isinstance(message.get(key), kind | None):
                wanted = "text" if kind is str else "a list"
                raise InvalidMessage(f"Its {key} must be {wanted}, not {described(message[key])}.")
        if not message.get("images"):
            checks.check_content(message)
        for i, call in enumerate(message.get("tool_calls") or ()):
            _check_call(call, f"tool_calls[{i}]", message["role"])
        return [message]

    def view(self, message: Message) -> View:
        role, text, reading = _ROLES[message["role"]], message.get("content") or "", Reading()
        reading.content([{"type": "image", "data": image} for image in message.get("images") or ()])
        reading.fields(message, _KNOWN - {"thinking"})
        for call in message.get("tool_calls") or ():
            reading.calls.append(Call("", call["function"]["name"], _arguments(call)))
        if role == "tool":
            reading.results.append(Result("", text))
            text = ""
        return reading.view(role, text, flawed=self.mended(message) is not message)

    def canonical(self, message: Message) -> Any:
        """The Python client drops a call's id and index when it sends the call back."""
        called = (as_object(call.get("function")) for call in objects(message.get("tool_calls")))
        calls = [{"name": each.get("name"), "input": each.get("arguments") or {}} for each in called]
        return content.canonical(message | {"tool_calls": calls})

    def continues(self, previous: View, view: View) -> bool:
        return bool(previous.calls and view.calls)  # Clients may keep each chunk of a stream as a message.

    def user(self, text: str) -> Message:
        return {"role": "user", "content": text}

    def prefixed(self, message: Message, text: str) -> Message:
        return content.prefixed(message, text)

    def joined(self, messages: Sequence[Message]) -> Message:
        lists = {
            key: [item for message in messages for item in message.get(key) or ()]
            for key in ("images", "tool_calls")
        }
        return content.joined(messages) | {key: items for key, items in lists.items() if items}

    def edited(self, message: Message, edit: Edit, *, media: bool = True) -> Message:
        new = dict(message)
        if text := message.get("content"):
            new["content"] = edit("result" if message["role"] == "tool" else "text", text)
        if message.get("thinking"):
            new["thinking"] = edit("reasoning", message["thinking"])
        if message.get("tool_calls"):
            new["tool_calls"] = [_edited_call(call, edit) for call in message["tool_calls"]]
        if message.get("images") and not media:
            notes = ["[image left out]"] * len(new.pop("images"))
            new["content"] = "\n".join(filter(None, [new.get("content"), *notes]))
        return content.same_or(message, new)

    def mended(self, message: Message) -> Message | None:
        has_substance = any(map(message.get, ("content", "images", "tool_calls", "thinking")))
        return message if has_substance or message["role"] == "tool" else None

    def with_results(self, message: Message, keep: Sequence[bool]) -> Message | None:
        return (
            message  # Ollama takes a result with no call, and clients that parse calls from text send such.
        )

    def result(self, caller: Message, call: Call, text: str) -> Message:
        return {"role": "tool", "tool_name": call.name, "content": text}

    def without_calls(self, reply: Sequence[Message], note: str) -> Message:
        message = content.joined([*reply, {"content": note}])
        return {key: value for key, value in message.items() if key != "tool_calls"}

    def finished(
        self, messages: list[Message], *, fresh: int, stable: int, policy: Policy, marked: int = 0
    ) -> list[Message]:
        return messages


def _is_response(message: Message) -> bool:
    return "done" in message and "message" in message and "role" not in message


def _check_call(call: Any, place: str, role: str) -> None:
    if role != "assistant":
        raise InvalidMessage(f"Only the assistant calls tools, and its role is {role}.")
    checks.need(as_object(call).get("function"), "name", f"{place}.function")
    if not isinstance(arguments := call["function"].get("arguments"), dict | None):
        raise InvalidMessage(f"The arguments of its {place} must be an object, not {described(arguments)}.")


def _arguments(call: Message) -> str:
    return content.compact(call["function"].get("arguments") or {})


def _edited_call(call: Message, edit: Edit) -> Message:
    old = _arguments(call)
    if (new := content.edited_arguments(old, edit)) == old:
        return call
    value = json.loads(new)
    arguments = value if isinstance(value, dict) else {"input": value}
    return call | {"function": call["function"] | {"arguments": arguments}}
