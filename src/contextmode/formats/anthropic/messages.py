"""Anthropic Messages. Calls and results are blocks, and a user message carries the results."""

import json
import re
from collections.abc import Sequence
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats import checks, content, marks
from contextmode.formats.anthropic.api import AnthropicApi
from contextmode.formats.anthropic.blocks import STANDING, server_ids, ties
from contextmode.formats.api import Api
from contextmode.formats.content import Block, Reading
from contextmode.formats.fields import described
from contextmode.formats.format import Format
from contextmode.formats.view import ROLES, SUMMARY, Call, Edit, Result, View
from contextmode.policy import Policy
from contextmode.records import Message
from contextmode.text.model_names import bare_name, binds_thinking

_HOLDERS = {"tool_use": "assistant", "tool_result": "user"}
_PLAIN = content.UNCOUNTED | {"role", "content"}
_ONE_SYSTEM_PROMPT = re.compile(r"claude-(?:[23]|[a-z]+-4(?![-.][89](?!\d)))")
"""The models before Claude 4.8, which refuse a message with the system role."""
_NOTHING = {"type": "text", "text": "…"}
"""Stands in a message whose every block had to go, since an empty one is refused."""


class Anthropic(Format):
    name, title = "anthropic", "Anthropic Messages"
    api: Api = AnthropicApi()
    system_apart, system_inline = True, False

    def owns(self, message: Message) -> bool:
        if "role" not in message or not isinstance(blocks := message.get("content"), list):
            return False
        is_response = "stop_reason" in message and message.get("type") == "message"
        sourced = (block for block in blocks if isinstance(block, dict) and "source" in block)
        has_media = any(block.get("type") in ("image", "document") for block in sourced)
        return is_response or has_media or not checks.block_types(message).isdisjoint(_HOLDERS)

    def parse(self, raw: Any) -> list[Message]:
        message = checks.copied(raw, self.name)
        is_response = "stop_reason" in message or "usage" in message
        if is_response:
            message = {key: value for key, value in message.items() if key in _PLAIN}
        checks.check_role(message, ROLES)
        checks.check_content(message)
        if message["role"] == "developer":  # Anthropic has no such role.
            message["role"] = "system"
        if isinstance(blocks := message.get("content"), list):
            for i, block in enumerate(blocks):
                _check_block(block, f"content[{i}]", message["role"])
                block.pop("parsed_output", None)
                if is_response:
                    blocks[i] = {key: value for key, value in block.items() if value is not None}
        return [message]

    def view(self, message: Message) -> View:
        role, said = ROLES[message["role"]], message.get("content")
        if type(said) is str and said.strip() and _PLAIN.issuperset(message):
            return View(role, said)
        reading, blocks = Reading(), content.blocks_of(said)
        reading.fields(message, _PLAIN)
        text = reading.content([block for block in blocks if block["type"] not in _HOLDERS])
        for block in blocks:
            if block["type"] == "tool_use":
                reading.calls.append(Call(block["id"], block["name"], content.compact(block["input"])))
                reading.fields(block, ("type", "id", "name", "input", "caller"))
            elif block["type"] == "tool_result":
                result = reading.content(block.get("content"))
                reading.results.append(Result(block["tool_use_id"], result, block.get("is_error") is True))
                reading.fields(block, ("type", "tool_use_id", "content"))
        reading.seams += max(0, len(reading.results) - 1)
        thinks = content.thinks(said)
        return reading.view(
            "tool" if reading.results else role,
            text,
            flawed=self.mended(message) is not message,
            leads=thinks and not content.has_substance(said),
            gathers=bool(reading.calls),
            opens=thinks,
            passing=message.get("clear_at") == "next_user_message",
            **ties(blocks),
        )

    def canonical(self, message: Message) -> Any:
        return content.canonical(message)

    def continues(self, previous: View, view: View) -> bool:
        return bool(previous.calls) or not (previous.text and view.text)  # The API joins a run of one role.

    def takes_system(self, message: Message, model: str | None) -> bool:
        return not (_ONE_SYSTEM_PROMPT.match(bare_name(model)) and content.is_plain(message))

    def takes_system_between(self, message: Message, before: View | None, after: View | None) -> bool:
        if after and (after.role == "tool" or (before is None and after.lasts == SUMMARY)):
            return False
        if not message.get("content"):  # Settings alone may stand in front of any turn.
            return True
        follows_user = before is not None and (before.role != "assistant" or bool(before.gives))
        return follows_user and (after is None or after.role == "assistant")

    def user(self, text: str) -> Message:
        return {"role": "user", "content": text}

    def prefixed(self, message: Message, text: str) -> Message:
        return content.prefixed(message, text)

    def joined(self, messages: Sequence[Message]) -> Message:
        message = content.joined(messages)
        said = message.get("content")
        return message | {"content": _results_first(said)} if isinstance(said, list) else message

    def edited(self, message: Message, edit: Edit, *, media: bool = True) -> Message:
        said = message.get("content")
        if not (said and isinstance(said, list)):
            return content.same_or(message, message | {"content": edit("text", said)}) if said else message
        unpaired = set() if media else set.symmetric_difference(*server_ids(said))
        blocks = [new for block in said if (new := _edited_block(block, edit, media, unpaired))]
        return content.same_or(message, message | {"content": blocks or [dict(_NOTHING)]})

    def mended(self, message: Message) -> Message | None:
        said = message.get("content")
        if not said and message.get("output_config"):
            return message
        if not isinstance(said, list):
            return message if said and said.strip() else None
        blocks = [
            block | {"content": _without_blank(block["content"])}
            if block["type"] == "tool_result" and isinstance(block.get("content"), list)
            else block
            for block in _without_blank(said)
        ]
        return content.same_or(message, message | {"content": _results_first(blocks)}) if blocks else None

    def with_results(self, message: Message, keep: Sequence[bool]) -> Message | None:
        kept = iter(keep)
        blocks = [block for block in message["content"] if block["type"] != "tool_result" or next(kept)]
        return content.same_or(message, message | {"content": blocks}) if blocks else None

    def result(self, caller: Message, call: Call, text: str) -> Message:
        block = {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": True}
        return {"role": "user", "content": [block]}

    def without_calls(self, reply: Sequence[Message], note: str) -> Message:
        message = content.joined([*reply, {"content": note}])
        gone = ("tool_use", *content.THINKING)  # Thinking is signed as part of the reply that is now changed.
        blocks = _without_blank(content.blocks_of(message["content"]))
        return message | {"content": [block for block in blocks if block["type"] not in gone]}

    def finished(
        self, messages: list[Message], *, fresh: int, stable: int, policy: Policy, marked: int = 0
    ) -> list[Message]:
        if binds_thinking(policy.model):
            stale = [self.edited(m, content.without_reasoning) for m in messages[:fresh]]
            messages = stale + messages[fresh:]
        if not (policy.cache_marks and messages):
            return messages
        last = next((message for message in reversed(messages) if message["role"] != "system"), {})
        in_loop = any(block["type"] == "tool_result" for block in content.blocks_of(last.get("content")))
        return marks.with_cache_control(messages, stable, marked, in_loop)


def _check_block(block: Block, place: str, role: str) -> None:
    kind = block["type"]
    if _HOLDERS.get(kind, role) != role:
        raise InvalidMessage(f"Its {place} is a {kind}, which only the {_HOLDERS[kind]} role may hold.")
    if kind == "tool_result":
        checks.need(block, "tool_use_id", place)
        checks.check_content(block)
    elif kind == "tool_use":
        checks.need(block, "id", place)
        checks.need(block, "name", place)
        if not isinstance(block.setdefault("input", {}), dict):
            raise InvalidMessage(
                f"The input of its {place} must be an object, not {described(block['input'])}."
            )


def _edited_block(block: Block, edit: Edit, media: bool, unpaired: set[str]) -> Block | None:
    """`unpaired` are the ids of server tools' blocks whose other half is in another message."""
    if block["type"] == "compaction" and isinstance(block.get("content"), str):
        is_signed = block.get("signature") or block.get("encrypted_content")
        return block if is_signed else block | {"content": edit("whole", block["content"])}
    if block["type"] in STANDING or block["type"] == "fallback":
        return block
    if str(block.get("tool_use_id") or block.get("id")) in unpaired:
        emptied: Block = {"input": {}} if "input" in block and content.removes_all(edit) else {}
        return dict(content.edited_inside(block, edit)) | emptied
    if block["type"] == "tool_use":
        old = content.compact(block["input"])
        if (new := content.edited_arguments(old, edit)) == old:
            return block
        value = json.loads(new)
        return block | {"input": value if isinstance(value, dict) else {"input": value}}
    if block["type"] == "tool_result":
        return (
            block | {"content": content.edited_result(block["content"], edit, media)}
            if block.get("content")
            else block
        )
    return content.edited_block(block, edit, media)


def _without_blank(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def _results_first(blocks: list[Block]) -> list[Block]:
    return sorted(blocks, key=lambda block: block["type"] != "tool_result")
