"""An input filter for the OpenAI Agents SDK."""

from asyncio import to_thread
from contextvars import ContextVar
from typing import Any

from contextmode.formats import format_named
from contextmode.integrations.fitter import RECALL_DESCRIPTION, RECALL_NAME, Fitter, needing

with needing("openai-agents>=0.28"):
    from agents import (
        Agent,
        AgentOutputSchema,
        AgentOutputSchemaBase,
        FunctionTool,
        RunContextWrapper,
        function_tool,
        handoff,
    )
    from agents.run import CallModelData, ModelInputData
    from agents.tool_context import ToolContext

__all__ = ["ContextModeFilter"]

_RESPONSES = format_named("responses")
_request: ContextVar[CallModelData[Any] | None] = ContextVar("contextmode_request", default=None)
"""The SDK shows a tool only the run's first input. A step's tools run in the task that ran its filter."""


class ContextModeFilter:
    """Fits each model request to a budget: `RunConfig(call_model_input_filter=ContextModeFilter(...))`.

    Takes `policy`, `knowledge`, `context`, `on_prompt` and any setting of `Policy`, such as `budget`.
    Add `recall_tool` to the agent's tools, and it can bring back what was left out.
    """

    def __init__(self, **options: Any) -> None:
        self._fitter = Fitter("responses", **options)
        self.recall_tool = self._recall_tool()

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        _request.set(data)
        items, instructions = data.model_data.input, data.model_data.instructions
        if not items or _answers_unseen_call(items):
            return data.model_data  # The server holds the history, and these items only continue it.
        model = getattr(data.agent.model, "model", data.agent.model)
        prompt = await to_thread(self._fitter.fit, items, instructions, await _schemas(data), model, data)
        sent: list[Any] = [
            items[origin] if origin is not None and _RESPONSES.parse(items[origin]) == [message] else message
            for origin, message in zip(prompt.origins, prompt.messages, strict=True)
        ]
        return ModelInputData(input=sent, instructions=prompt.system)

    def _recall_tool(self) -> FunctionTool:
        def recall(context: ToolContext[Any], query: str, page: int = 1) -> str:
            request, config = _request.get(), context.run_config
            # In a run without a filter, the request would be one that an earlier run left behind.
            if request and config and config.call_model_input_filter and request.agent is context.agent:
                return self._fitter.recall(request.model_data.input, query, page)
            return self._fitter.recall(context.turn_input, query, page)

        return function_tool(recall, name_override=RECALL_NAME, description_override=RECALL_DESCRIPTION)


def _answers_unseen_call(items: list[Any]) -> bool:
    """Whether an output comes before any call. A filter is not shown `previous_response_id`."""
    views = (_RESPONSES.view(message) for item in items for message in _RESPONSES.parse(item))
    first = next((view for view in views if view.results or view.calls), None)
    return first is not None and not first.calls


async def _schemas(data: CallModelData[Any]) -> list[Any]:
    """What the request says of the agent's tools, handoffs and output. Hosted tools have only a name."""
    agent = data.agent
    served = await agent.get_mcp_tools(RunContextWrapper(data.context)) if agent.mcp_servers else []
    handoffs = [handoff(target) if isinstance(target, Agent) else target for target in agent.handoffs]
    described = [
        *(
            (t.name, getattr(t, "description", ""), getattr(t, "params_json_schema", {}))
            for t in (*agent.tools, *served)
        ),
        *((h.tool_name, h.tool_description, h.input_json_schema) for h in handoffs),
    ]
    schemas = [{"type": "function", "name": n, "description": d, "parameters": p} for n, d, p in described]
    if agent.output_type in (None, str):
        return schemas
    output: Any = agent.output_type
    output = output if isinstance(output, AgentOutputSchemaBase) else AgentOutputSchema(output, False)
    return schemas if output.is_plain_text() else [*schemas, output.json_schema()]
