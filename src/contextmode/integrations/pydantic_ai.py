"""A capability for pydantic-ai's agents."""

from asyncio import to_thread
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from contextmode.formats.content import Block, blocks_of
from contextmode.integrations.fitter import RECALL_DESCRIPTION, RECALL_NAME, Fitter, needing
from contextmode.integrations.mirror import Mirror
from contextmode.records import Message

with needing("pydantic-ai-slim>=2.82"):
    from pydantic_ai import FunctionToolset, RunContext, Tool
    from pydantic_ai import messages as ai
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import ModelRequestContext, ModelRequestParameters

__all__ = ["ContextModeCapability"]

_SPOKEN = (ai.UserPromptPart, ai.ToolReturnPart, ai.RetryPromptPart, ai.RetryFeedbackPart)
"""A request's other parts are standing ones, such as system prompts: they are always sent."""


class ContextModeCapability(AbstractCapability[Any]):
    """Fits each model request to a budget. The run's message history stays whole.

    Takes `policy`, `knowledge`, `context`, `on_prompt` and any setting of `Policy`, such as `budget`.
    With `recall`, the agent gets a tool that brings back what was left out.
    """

    def __init__(self, *, recall: bool = False, **options: Any) -> None:
        self._fitter = Fitter("chat", **options)
        tool = Tool(self._recall, name=RECALL_NAME, description=RECALL_DESCRIPTION, takes_ctx=True)
        self._toolset = FunctionToolset([tool]) if recall else None

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._toolset

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return replace(request_context, messages=await to_thread(self._fitted, ctx, request_context))

    def _fitted(self, ctx: RunContext[Any], request: ModelRequestContext) -> list[ai.ModelMessage]:
        history, parameters = request.messages, request.model_request_parameters
        mirror = _mirrored(history)
        if not mirror.messages:
            return history
        standing = [*(parameters.instruction_parts or ()), *(p for m in history for p in _standing(m))]
        system = "\n\n".join(
            text for part in standing if isinstance(text := getattr(part, "content", None), str)
        )
        prompt = self._fitter.fit(
            mirror.messages, system, _schemas(parameters), request.model.model_name, ctx, cache_marks=False
        )
        return _rebuilt(history, mirror, mirror.sent(prompt))

    def _recall(self, ctx: RunContext[Any], query: str, page: int = 1) -> str:
        return self._fitter.recall(_mirrored(ctx.messages).messages, query, page)


def _schemas(parameters: ModelRequestParameters) -> list[Any]:
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
        for tool in (*parameters.function_tools, *parameters.output_tools)
        if not tool.defer_loading or tool.name in parameters.revealed_tool_names
    ]
    return [*tools, parameters.output_object.json_schema] if parameters.output_object else tools


def _standing(message: ai.ModelMessage) -> list[Any]:
    parts = message.parts if message.kind == "request" else ()
    return [part for part in parts if not isinstance(part, _SPOKEN)]


def _mirrored(history: Sequence[ai.ModelMessage]) -> Mirror:
    """A response is one chat message, and so is each spoken part of a request. Sources are (place, part)."""
    mirror = Mirror()
    for place, message in enumerate(history):
        if isinstance(message, ai.ModelResponse):
            mirror.add((place, None), _reply(mirror, message) | {"created_at": message.timestamp.isoformat()})
            continue
        spoken = [part for part in message.parts if isinstance(part, _SPOKEN)]
        for part in sorted(spoken, key=lambda part: not getattr(part, "tool_name", None)):  # Results first.
            mirror.add((place, part), _spoken(mirror, part) | {"created_at": part.timestamp.isoformat()})
    return mirror


def _spoken(mirror: Mirror, part: Any) -> Message:
    if isinstance(part, ai.UserPromptPart):
        said = part.content
        return {"role": "user", "content": said if isinstance(said, str) else _blocks(mirror, said)}
    result: Message = {"role": "tool", "tool_call_id": getattr(part, "tool_call_id", None)}
    if not isinstance(part, ai.ToolReturnPart):
        text = part.model_response() if isinstance(part, ai.RetryPromptPart) else str(part.content)
        return (result if getattr(part, "tool_name", None) else {"role": "user"}) | {"content": text}
    text = part.model_response_str(wrap_if_error=False)
    if type(part) is not ai.ToolReturnPart:  # The framework reads it, so it is counted and never cut.
        return result | {"content": "", "typed": text}
    return result | {"content": [*blocks_of(text), *_blocks(mirror, part.files)] if part.files else text}


def _reply(mirror: Mirror, response: ai.ModelResponse) -> Message:
    content, calls = [], []
    for part in response.parts:
        if isinstance(part, ai.ToolCallPart):
            calls.append(mirror.call(part, part.tool_call_id, part.tool_name, part.args_as_json_str()))
        else:
            content += _blocks(mirror, [part])
    return {"role": "assistant", "content": content or None} | ({"tool_calls": calls} if calls else {})


def _blocks(mirror: Mirror, parts: Iterable[Any]) -> list[Block]:
    return [block for part in parts if (block := _block(mirror, part))]


def _block(mirror: Mirror, part: Any) -> Block | None:
    if isinstance(part, str | ai.TextPart | ai.TextContent):
        text = part if isinstance(part, str) else part.content
        return mirror.block(part, type="text", text=text) if text else None
    if isinstance(part, ai.ThinkingPart):  # OpenAI's has an id, and may not be parted from its reply.
        kind = "reasoning" if (part.id or "").startswith("rs_") else "thinking"
        return mirror.block(part, type=kind, thinking=part.content, signature=part.signature)
    file = part.content if isinstance(part, ai.FilePart) else part
    if isinstance(file, ai.BinaryContent):
        family = file.media_type.partition("/")[0]
        kind = family if family in ("image", "audio", "video") else "file"
        return mirror.media(part, kind, file.base64, (file.vendor_metadata or {}).get("detail"))
    if isinstance(file, ai.FileUrl | ai.UploadedFile):
        kind = "image" if isinstance(file, ai.ImageUrl) else "file"
        return mirror.media(part, kind, "", (file.vendor_metadata or {}).get("detail"))
    value = getattr(part, "content", None) or getattr(part, "args", "")
    return mirror.block(part, type="part", value=str(value))


def _rebuilt(
    history: Sequence[ai.ModelMessage], mirror: Mirror, sent: Iterable[tuple[Any, Message | None]]
) -> list[ai.ModelMessage]:
    """The history's own objects, where nothing in them changed."""
    messages: list[ai.ModelMessage] = []
    passed = 0
    for place, group in groupby(sent, key=lambda pair: pair[0] and pair[0][0]):
        pieces = [(source and source[1], changed) for source, changed in group]
        if place is None:
            messages.append(ai.ModelRequest([_made(messages, changed) for _, changed in pieces if changed]))
            continue
        _carry(messages, history[passed:place], opening=not passed)
        messages.append(_restored(mirror, history[place], pieces))
        passed = place + 1
    _carry(messages, history[passed:], opening=False)
    return messages


def _carry(messages: list[ai.ModelMessage], skipped: Sequence[ai.ModelMessage], opening: bool) -> None:
    """Standing parts outlast their messages. The opening ones stay in front of any quoted block."""
    if parts := [part for message in skipped for part in _standing(message)]:
        messages.insert(0 if opening else len(messages), ai.ModelRequest(parts))


def _made(messages: list[ai.ModelMessage], changed: Message) -> ai.ModelRequestPart:
    """A part that the prompt added: a quoted block, or the placeholder for a missing result."""
    if changed["role"] == "user":
        return ai.UserPromptPart(changed["content"])
    reply = next(message for message in reversed(messages) if isinstance(message, ai.ModelResponse))
    call = next(call for call in reply.tool_calls if call.tool_call_id == changed["tool_call_id"])
    return ai.ToolReturnPart(call.tool_name, changed["content"], call.tool_call_id)


def _restored(
    mirror: Mirror, source: ai.ModelMessage, pieces: list[tuple[Any, Message | None]]
) -> ai.ModelMessage:
    if isinstance(source, ai.ModelResponse):
        changed = pieces[0][1]
        return replace(source, parts=_reply_parts(mirror, changed)) if changed else source
    new = {id(part): _spoken_part(mirror, part, changed) if changed else part for part, changed in pieces}
    parts = [
        new.get(id(part), part) for part in source.parts if id(part) in new or not isinstance(part, _SPOKEN)
    ]
    is_same = len(parts) == len(source.parts) and not any(changed for _, changed in pieces)
    return source if is_same else replace(source, parts=parts)


def _spoken_part(mirror: Mirror, part: Any, changed: Message) -> Any:
    said = changed["content"]
    content = said if isinstance(said, str) else [_part(mirror, block) for block in said]
    return replace(part, content=content)


def _reply_parts(mirror: Mirror, changed: Message) -> list[Any]:
    """Text and calls in their first order, which a chat message does not keep."""
    placed: list[tuple[int, Any]] = []
    for block in blocks_of(changed["content"]):
        part = _part(mirror, block)
        index = block.get("index", placed[-1][0] if placed else -1)  # A new block follows the one before.
        placed.append((index, ai.TextPart(part) if isinstance(part, str) else part))
    for call in changed.get("tool_calls", ()):
        part, arguments = mirror.part(call), call["function"]["arguments"]
        is_kept = arguments == part.args_as_json_str() or type(part) is not ai.ToolCallPart
        placed.append((call["index"], part if is_kept else replace(part, args=arguments)))
    return [part for _, part in sorted(placed, key=lambda pair: pair[0])]


def _part(mirror: Mirror, block: Block) -> Any:
    part = mirror.part(block)
    if block["type"] != "text":
        return part
    if part is None or isinstance(part, str):
        return block["text"]
    return part if part.content == block["text"] else replace(part, content=block["text"])
