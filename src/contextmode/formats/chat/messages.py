"""OpenAI chat completions, which most other servers speak too."""

import re
from collections.abc import Sequence
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats import checks, content, marks
from contextmode.formats.api import Api
from contextmode.formats.chat.api import ChatApi
from contextmode.formats.content import Reading
from contextmode.formats.fields import described
from contextmode.formats.format import Format
from contextmode.formats.view import ROLES, Call, Edit, Result, Role, View
from contextmode.policy import Policy
from contextmode.records import Message
from contextmode.text.model_names import bare_name, binds_thinking

_ROLES: dict[str, Role] = {**ROLES, "tool": "tool", "function": "tool"}
_KNOWN = frozenset({"role", "content", "name", "tool_calls", "tool_call_id", "function_call", "refusal"})
_PLAIN = content.UNCOUNTED | {"role", "content", "name"}
_CALL_FIELDS = ("id", "type", "function", "custom")
_REASONING = ("reasoning_content", "reasoning")
_SIGNED_REASONING = ("reasoning_details", "thinking_blocks")
_ONE_SYSTEM_MESSAGE = re.compile("qwen|qwq|gemma|mistral|mixtral|ministral|devstral|codestral|magistral")
"""Families whose chat templates refuse a system message that is not the first."""


class Chat(Format):
    name, title = "chat", "OpenAI chat"
    api: Api = ChatApi()
    system_apart, system_inline = False, True

    def owns(self, message: Message) -> bool:
        has_calls = bool(message.get("tool_calls")) or "tool_call_id" in message
        return "choices" in message or has_calls or "image_url" in checks.block_types(message)

    def parse(self, raw: Any) -> list[Message]:
        message = checks.copied(raw, self.name)
        if "choices" in message and "role" not in message:
            message = _resendable(_first_choice(message))
        elif hasattr(raw, "model_dump"):
            message = _resendable(message)
        checks.check_role(message, _ROLES)
        checks.check_content(message)
        if not isinstance(message.get("name"), str | None):
            raise InvalidMessage(f"Its name must be text, not {described(message['name'])}.")
        if _ROLES[message["role"]] == "tool":
            checks.need(message, "tool_call_id" if message["role"] == "tool" else "name", "tool result")
        if not _PLAIN.issuperset(message):
            _check_calls(message)
        return [message]

    def view(self, message: Message) -> View:
        role, said, name = _ROLES[message["role"]], message.get("content"), message.get("name")
        if said and type(said) is str and role != "tool" and _PLAIN.issuperset(message):
            return View(role, said, name)
        reading = Reading()
        text = reading.content(said)
        reading.fields(message, _KNOWN)
        for call in message.get("tool_calls") or ():
            reading.calls.append(_call(call))
            reading.fields(call, _CALL_FIELDS)
        if legacy := message.get("function_call"):
            reading.calls.append(Call(legacy["name"], legacy["name"], legacy["arguments"]))
        if role == "tool":
            answered = message["tool_call_id" if message["role"] == "tool" else "name"]
            failed = message.get("is_error") is True or message.get("status") == "error"
            reading.results.append(Result(answered, text, failed))
            text = ""
        elif isinstance(refusal := message.get("refusal"), str):
            text = "\n".join(filter(None, (text, refusal)))
        opens = content.thinks(said) or bool(message.get("thinking_blocks"))
        flawed = self.mended(message) is not message
        return reading.view(role, text, name, flawed=flawed, opens=opens)

    def canonical(self, message: Message) -> Any:
        return content.canonical(message)

    def continues(self, previous: View, view: View) -> bool:
        return False

    def takes_system(self, message: Message, model: str | None) -> bool:
        return not _ONE_SYSTEM_MESSAGE.search(bare_name(model))

    def user(self, text: str) -> Message:
        return {"role": "user", "content": text}

    def prefixed(self, message: Message, text: str) -> Message:
        return content.prefixed(message, text)

    def joined(self, messages: Sequence[Message]) -> Message:
        calls = [call for message in messages for call in message.get("tool_calls") or ()]
        return content.joined(messages) | ({"tool_calls": calls} if calls else {})

    def edited(self, message: Message, edit: Edit, *, media: bool = True) -> Message:
        new = _with_arguments(message, edit)
        if message.get("content"):
            editor = content.edited_result if _ROLES[message["role"]] == "tool" else content.edited_text
            new["content"] = editor(message["content"], edit, media) or ""
        for key in (*_REASONING, "refusal"):  # An emptied field stays: DeepSeek insists on its presence.
            if message.get(key) and isinstance(message[key], str):
                new[key] = edit("text" if key == "refusal" else "reasoning", message[key])
        for key in _SIGNED_REASONING:
            if message.get(key) and not content.is_kept(edit, message[key]):
                del new[key]
        return content.same_or(message, new)

    def mended(self, message: Message) -> Message | None:
        said = content.without_empty(message.get("content"))
        new = _with_arguments(message, lambda _, text: checks.valid_arguments(text))
        if _ROLES[message["role"]] == "tool":
            return content.same_or(message, new | {"content": said or ""})
        speaks = any(message.get(key) for key in ("tool_calls", "function_call", "refusal", "audio"))
        if _ROLES[message["role"]] == "system":  # Some servers take tools or settings in one.
            speaks = any(value for key, value in message.items() if key not in _PLAIN)
        if not (speaks or content.has_substance(said)):
            return None
        return content.same_or(message, new | {"content": said or None} if isinstance(said, list) else new)

    def with_results(self, message: Message, keep: Sequence[bool]) -> Message | None:
        return message if all(keep) else None

    def result(self, caller: Message, call: Call, text: str) -> Message:
        if caller.get("tool_calls"):
            return {"role": "tool", "tool_call_id": call.id, "content": text}
        return {"role": "function", "name": call.name, "content": text}

    def without_calls(self, reply: Sequence[Message], note: str) -> Message:
        said = content.without_empty(content.joined([*reply, {"content": note}])["content"])
        return {k: v for k, v in reply[0].items() if k not in ("tool_calls", "function_call")} | {
            "content": said
        }

    def finished(
        self, messages: list[Message], *, fresh: int, stable: int, policy: Policy, marked: int = 0
    ) -> list[Message]:
        if binds_thinking(policy.model):  # Gateways such as OpenRouter carry Claude in this format.
            messages = [self.edited(m, content.without_reasoning) for m in messages[:fresh]] + messages[
                fresh:
            ]
        if not (policy.cache_marks and messages):
            return messages
        if bare_name(policy.model).startswith("claude"):
            return marks.with_cache_control(messages, stable, marked, messages[-1]["role"] == "tool")
        return marks.with_breakpoint(messages, stable, policy.model, marks.on_content)


def _first_choice(response: Message) -> Message:
    choices = response["choices"]
    choice = choices[0] if isinstance(choices, list) and choices else None
    if isinstance(choice, dict) and isinstance(message := choice.get("message"), dict):
        return {"role": "assistant"} | message
    raise InvalidMessage("It is a response with no message in its choices. Give a stream to `record`.")


def _resendable(reply: Message) -> Message:
    """A reply without what only a response may hold. `content` stays, as DashScope requires."""
    kept = {k: v for k, v in reply.items() if v is not None and k not in ("annotations", "parsed")}
    if isinstance(audio := kept.get("audio"), dict):
        kept |= {"audio": {"id": audio.get("id")}, "content": kept.get("content") or audio.get("transcript")}
    for call in kept["tool_calls"] if isinstance(kept.get("tool_calls"), list) else ():
        if isinstance(call, dict) and isinstance(call.get("function"), dict):
            call.pop("index", None)
            call["function"].pop("parsed_arguments", None)
    return kept | {"content": kept.get("content")}


def _check_calls(message: Message) -> None:
    calls = message.get("tool_calls")
    if not isinstance(calls, list | None):
        raise InvalidMessage(f"Its tool_calls must be a list, not {described(calls)}.")
    if calls == []:  # OpenAI refuses the empty list that other servers return.
        del message["tool_calls"]
    if (calls or message.get("function_call")) and message["role"] != "assistant":
        raise InvalidMessage(f"Only the assistant calls tools, and its role is {message['role']}.")
    for i, call in enumerate(calls or ()):
        checks.need(call, "id", f"tool_calls[{i}]")
        kind = "custom" if call.get("type") == "custom" else "function"
        checks.need(call.get(kind), "name", f"tool_calls[{i}].{kind}")
        if kind == "custom":
            checks.need(call[kind], "input", f"tool_calls[{i}].custom")
        else:
            checks.check_arguments(call[kind])
    if message.get("function_call"):
        checks.need(message["function_call"], "name", "function_call")
        checks.check_arguments(message["function_call"])


def _call(call: Message) -> Call:
    if call.get("type") == "custom":
        return Call(call["id"], call["custom"]["name"], content.compact({"input": call["custom"]["input"]}))
    return Call(call["id"], call["function"]["name"], call["function"]["arguments"])


def _with_arguments(message: Message, edit: Edit) -> Message:
    """A shallow copy in which every call's arguments are edited."""

    def function(called: Message) -> Message:
        return called | {"arguments": content.edited_arguments(called["arguments"], edit)}

    def tool(call: Message) -> Message:
        if call.get("type") != "custom":
            return call | {"function": function(call["function"])}
        return call | {
            "custom": call["custom"] | {"input": content.edited_input(call["custom"]["input"], edit)}
        }

    new = dict(message)
    if message.get("tool_calls"):
        new["tool_calls"] = [tool(call) for call in message["tool_calls"]]
    if message.get("function_call"):
        new["function_call"] = function(message["function_call"])
    return new
