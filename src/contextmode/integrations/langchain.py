"""Middleware for LangChain's `create_agent`."""

import json
from asyncio import to_thread
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from contextmode.formats.checks import valid_arguments
from contextmode.formats.content import Block, blocks_of, text_in
from contextmode.formats.marks import marks_in
from contextmode.formats.media import kind_of, payload_of
from contextmode.integrations.fitter import RECALL_DESCRIPTION, RECALL_NAME, Fitter, needing
from contextmode.integrations.mirror import Mirror
from contextmode.records import Message

with needing("langchain>=1.7"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.tools import ToolRuntime
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

__all__ = ["ContextModeMiddleware"]

_ARGUMENTS = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}
"""Blocks in which providers repeat a message's `tool_calls`, and where each has the arguments."""


class ContextModeMiddleware(AgentMiddleware[Any, Any]):
    """Fits each model request to a budget. The agent's state keeps the whole history.

    Takes `policy`, `knowledge`, `on_prompt` and any setting of `Policy`, such as `budget`.
    With `recall`, the agent gets a tool that brings back what was left out.
    """

    def __init__(self, *, recall: bool = False, **options: Any) -> None:
        self._fitter = Fitter("chat", **options)
        self.tools = [self._recall_tool()] if recall else []

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._fitted(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await to_thread(self._fitted, request))

    def _fitted(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        mirror = _mirrored(request.messages)
        if not mirror.messages:
            return request
        inline = [message for message in request.messages if isinstance(message, SystemMessage)]
        system = "\n\n".join(message.text for message in (request.system_message, *inline) if message)
        names = (getattr(request.model, key, None) for key in ("model_name", "model", "model_id"))
        model = next(filter(None, names), None)
        prompt = self._fitter.fit(mirror.messages, system, _schemas(request), model, cache_marks=False)
        sent = [*mirror.sent(prompt)]
        if len(sent) == len(mirror.messages) and not any(changed for _, changed in sent):
            return request
        messages = [_restored(mirror, source, changed) if changed else source for source, changed in sent]
        # LangChain's caching middleware takes three of Claude's four marks. The fourth must be like them.
        mark = request.model_settings.get("cache_control")
        if mark and self._fitter.policy.cache_marks and not marks_in([m.content for m in messages]):
            _mark_before_turn(messages, [changed for _, changed in sent], mark)
        return request.override(messages=[*inline, *messages])

    def _recall_tool(self) -> BaseTool:
        def recall(query: str, runtime: ToolRuntime[Any, Any], page: int = 1) -> str:
            return self._fitter.recall(_mirrored(runtime.state["messages"]).messages, query, page)

        return StructuredTool.from_function(recall, name=RECALL_NAME, description=RECALL_DESCRIPTION)


def _schemas(request: ModelRequest[Any]) -> list[Any]:
    tools = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
    output: Any = request.response_format
    specs = getattr(output, "schema_specs", None) or [getattr(output, "schema_spec", None)]
    return tools + [spec.json_schema for spec in specs if spec]


def _mirrored(messages: Sequence[BaseMessage]) -> Mirror:
    mirror = Mirror()
    for source in messages:
        if isinstance(source, SystemMessage):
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
        return mirror.media(part, kind, payload_of(block))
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


def _mark_before_turn(messages: list[Any], changes: list[Message | None], mark: Any) -> None:
    """The block in front of the current user message is gone by the next turn: cache up to it."""
    turn = max((i for i, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    if not (turn and changes[turn]):
        return
    blocks: list[Any] = blocks_of(messages[turn - 1].content)
    if blocks and isinstance(blocks[-1], dict) and blocks[-1].get("type") == "text":
        content = [*blocks[:-1], blocks[-1] | {"cache_control": mark}]
        messages[turn - 1] = messages[turn - 1].model_copy(update={"content": content})
