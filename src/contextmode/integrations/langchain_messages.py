"""LangChain's messages as chat messages, and back. It needs only `langchain-core`."""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from contextmode.formats import format_named
from contextmode.formats.checks import valid_arguments
from contextmode.formats.content import Block, blocks_of, text_in
from contextmode.formats.media import detail_of, kind_of, payload_of
from contextmode.integrations.fitter import Fitter, needing
from contextmode.integrations.mirror import Mirror
from contextmode.records import Message
from contextmode.text.model_names import bare_name

with needing("langchain-core>=1"):
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.utils.function_calling import convert_to_openai_tool

_ARGUMENTS = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}
"""Blocks in which providers repeat a message's `tool_calls`, and where each has the arguments."""


class Fitted(NamedTuple):
    system: list[Any]
    """The system messages that go in front of the others."""
    messages: list[Any]
    changes: list[Message | None]
    """For each of `messages`, its form in the prompt if that is not the original."""


def fitted(
    fitter: Fitter,
    messages: Sequence[BaseMessage],
    system: BaseMessage | None,
    tools: list[Any],
    model: Any,
    run: Any,
) -> Fitted | None:
    """None if the messages need no change. `system` is given apart, and only counted."""
    name = _name_of(model)
    opening = [*takewhile(_is_system, messages)]
    in_place = _takes_later_system(fitter.policy.model or name)
    mirror = mirrored(messages[len(opening) :], system=in_place)
    if not mirror.messages:
        return None
    inline = opening if in_place else [*filter(_is_system, messages)]
    text = "\n\n".join(message.text for message in (system, *inline) if message)
    schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in tools]
    prompt = fitter.fit(mirror.messages, text, schemas, name, run, cache_marks=False)
    sent = [*mirror.sent(prompt)]
    if len(sent) == len(mirror.messages) and not any(changed for _, changed in sent):
        return None
    restored = [_restored(mirror, source, changed) if changed else source for source, changed in sent]
    return Fitted(inline, restored, [changed for _, changed in sent])


def _is_system(message: BaseMessage) -> bool:
    return isinstance(message, SystemMessage)


def _takes_later_system(model: str | None) -> bool:
    """LangChain's Claude raises an error for one at a place that a cut may leave it in."""
    takes = format_named("chat").takes_system({"role": "system", "content": ""}, model)
    return takes and not bare_name(model).startswith("claude")


def _name_of(model: Any) -> str | None:
    """Of a chat model. An Ollama model need have no tag, so its class says that it is local."""
    names = (getattr(model, key, None) for key in ("model_name", "model", "model_id"))
    name = next((name for name in names if name and isinstance(name, str)), None)
    return f"ollama/{name}" if getattr(model, "_llm_type", None) == "chat-ollama" else name


def mirrored(messages: Sequence[BaseMessage], *, system: bool = False) -> Mirror:
    """Without the system messages, unless `system`."""
    mirror = Mirror()
    for source in messages:
        if isinstance(source, SystemMessage):
            if system:
                mirror.add(source, {"role": "system", "content": source.text})
            continue
        content = source.content
        if not isinstance(content, str):
            content = [block for part in content if (block := _block(mirror, part))]
        message: Message = {"role": getattr(source, "role", "user"), "content": content or ""}
        if isinstance(source, ToolMessage):
            message |= {"role": "tool", "tool_call_id": source.tool_call_id}
        elif isinstance(source, AIMessage):
            message |= {"role": "assistant", **_calls_and_reasoning(mirror, source)}
        if source.name:
            message["name"] = source.name
        mirror.add(source, message)
    return mirror


def _block(mirror: Mirror, part: str | Block) -> Block | None:
    block: Block = {"type": "text", "text": part} if isinstance(part, str) else {"type": "json"} | part
    if (text := text_in(block)) is not None:
        return mirror.block(block, type="text", text=text) if text else None
    if block["type"] in _ARGUMENTS:
        return None
    if kind := kind_of(block):
        return mirror.media(part, kind, payload_of(block), detail_of(block))
    signature = block.get("signature") or (block.get("extras") or {}).get("signature")
    if block["type"] == "redacted_thinking" or (signature and block["type"] in ("thinking", "reasoning")):
        thinking = block.get("thinking") or block.get("reasoning")
        return mirror.block(
            part, type="thinking", thinking=thinking, signature=signature or block.get("data")
        )
    rest = {key: value for key, value in block.items() if key not in ("type", "encrypted_content")}
    encrypted = block.get("encrypted_content")
    return mirror.block(part, type="block", value=_json(rest), encrypted_content=encrypted)


def _calls_and_reasoning(mirror: Mirror, source: AIMessage) -> Message:
    calls = [mirror.call(c, c["id"] or "", c["name"], _json(c["args"])) for c in source.tool_calls]
    for call in source.invalid_tool_calls:
        if call["id"] and call["name"]:
            calls.append(mirror.call(call, call["id"], call["name"], valid_arguments(call["args"] or "")))
    fields = {"tool_calls": calls, "reasoning_content": source.additional_kwargs.get("reasoning_content")}
    return {key: value for key, value in fields.items() if value}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _restored(mirror: Mirror, source: BaseMessage | None, changed: Message) -> Any:
    """LangChain's message for one that the prompt changed, or made if there is no `source`."""
    content = changed["content"] or ""
    if not isinstance(content, str):
        content = [_part(mirror, block) for block in content]
    if isinstance(source, AIMessage):
        return _restored_reply(source, changed, content)
    if source is not None:
        return source.model_copy(update={"content": content})
    if changed["role"] == "tool":
        return ToolMessage(content, tool_call_id=changed["tool_call_id"], status="error")
    return HumanMessage(content)


def _restored_reply(source: AIMessage, changed: Message, content: Any) -> AIMessage:
    calls: list[Block] = []
    for call in changed.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        calls.append({"type": "tool_call", "id": call["id"], "name": name, "args": arguments})
    if repeated := _call_blocks(source, calls):
        content = [*blocks_of(content), *repeated]
    # The provider's raw copy of the calls would bring back the old arguments.
    extras = {k: v for k, v in source.additional_kwargs.items() if k not in ("tool_calls", "function_call")}
    if "reasoning_content" in changed:
        extras["reasoning_content"] = changed["reasoning_content"]
    fields = {"content": content, "tool_calls": calls, "invalid_tool_calls": [], "additional_kwargs": extras}
    return source.model_copy(update=fields)


def _part(mirror: Mirror, block: Block) -> Any:
    part = mirror.part(block)
    if part is None or block["type"] != "text":
        return part or block
    return part | {"refusal" if part["type"] == "refusal" else "text": block["text"]}


def _call_blocks(source: AIMessage, calls: list[Block]) -> list[Block]:
    """The blocks that repeat the calls which remain, with their new arguments. They hold providers' ids."""
    arguments, blocks = {call["id"]: call["args"] for call in calls}, []
    for part in source.content:
        if not (isinstance(part, dict) and (key := _ARGUMENTS.get(part.get("type", "")))):
            continue
        if (new := arguments.get(part.get("call_id") or part.get("id"))) is not None:
            block = {name: value for name, value in part.items() if name != "partial_json"}
            blocks.append(block | {key: _json(new) if key == "arguments" else new})
    return blocks
