"""Middleware for LangChain's `create_agent`."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable
from typing import Any

from contextmode.formats.content import blocks_of
from contextmode.formats.marks import marks_in
from contextmode.integrations.fitter import RECALL_DESCRIPTION, RECALL_NAME, Fitter, needing
from contextmode.records import Message

with needing("langchain>=1.7"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.tools import ToolRuntime
    from langchain_core.messages import HumanMessage
    from langchain_core.tools import BaseTool, StructuredTool

    from contextmode.integrations.langchain_messages import fitted, mirrored

__all__ = ["ContextModeMiddleware"]


class ContextModeMiddleware(AgentMiddleware[Any, Any]):
    """Fits each model request to a budget. The agent's state keeps the whole history.

    Takes `policy`, `knowledge`, `context`, `on_prompt` and any setting of `Policy`, such as `budget`.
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
        tools = [*request.tools, *_output_schemas(request)]
        result = fitted(self._fitter, request.messages, request.system_message, tools, request.model, request)
        if result is None:
            return request
        inline, messages, changes = result
        # LangChain's caching middleware takes three of Claude's four marks. The fourth must be like them.
        mark = request.model_settings.get("cache_control")
        if mark and self._fitter.policy.cache_marks and not marks_in([m.content for m in messages]):
            _mark_before_turn(messages, changes, mark)
        return request.override(messages=[*inline, *messages])

    def _recall_tool(self) -> BaseTool:
        def recall(query: str, runtime: ToolRuntime[Any, Any], page: int = 1) -> str:
            return self._fitter.recall(mirrored(runtime.state["messages"]).messages, query, page)

        return StructuredTool.from_function(recall, name=RECALL_NAME, description=RECALL_DESCRIPTION)


def _output_schemas(request: ModelRequest[Any]) -> list[Any]:
    output: Any = request.response_format
    specs = getattr(output, "schema_specs", None) or [getattr(output, "schema_spec", None)]
    return [spec.json_schema for spec in specs if spec]


def _mark_before_turn(messages: list[Any], changes: list[Message | None], mark: Any) -> None:
    """The block in front of the current user message is gone by the next turn: cache up to it."""
    turn = max((i for i, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    if not (turn and changes[turn]):
        return
    blocks: list[Any] = blocks_of(messages[turn - 1].content)
    if blocks and isinstance(blocks[-1], dict) and blocks[-1].get("type") == "text":
        content = [*blocks[:-1], blocks[-1] | {"cache_control": mark}]
        messages[turn - 1] = messages[turn - 1].model_copy(update={"content": content})
