"""What every integration takes and does: its settings, `fit` and the recall tool."""

from collections.abc import Callable, Sequence
from typing import Any

from contextmode.compose.prompt import Prompt
from contextmode.fitting import checked_policy, fit
from contextmode.knowledge import as_knowledge
from contextmode.policy import Policy
from contextmode.recalling import recall, recall_tool

_TOOL = recall_tool("responses")
RECALL_NAME: str = _TOOL["name"]
RECALL_DESCRIPTION: str = _TOOL["description"]


class Fitter:
    """It holds settings and no conversation, so one serves any number of runs at once."""

    def __init__(
        self,
        format: str,
        *,
        policy: Policy | None = None,
        knowledge: Any = None,
        on_prompt: Callable[[Prompt], object] | None = None,
        **settings: Any,
    ) -> None:
        self.policy = checked_policy(policy).replace(**settings)
        self._format = format
        self._knowledge = as_knowledge(knowledge)
        self._on_prompt = on_prompt

    def fit(
        self, messages: Sequence[Any], system: Any, tools: Sequence[Any], model: Any, **settings: Any
    ) -> Prompt:
        """`model` is the framework's name for the model, which the policy's own overrides."""
        named = self.policy.model or (model if isinstance(model, str) else None)
        policy = self.policy.replace(model=named, **settings)
        prompt = fit(
            messages,
            system=system,
            tools=tools,
            knowledge=self._knowledge,
            format=self._format,
            policy=policy,
        )
        if self._on_prompt:
            self._on_prompt(prompt)
        return prompt

    def recall(self, messages: Sequence[Any], query: Any, page: Any) -> str:
        return recall(messages, query, page, format=self._format, policy=self.policy)
