"""What the integrations share: their options, `fit`, the recall tool, and how a framework is imported."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import iscoroutinefunction
from typing import Any

from contextmode.compose.context_items import Context, context_items
from contextmode.compose.prompt import Prompt
from contextmode.errors import ContextModeError
from contextmode.fitting import checked_policy, fitted
from contextmode.formats import format_named
from contextmode.knowledge import as_knowledge
from contextmode.policy import Policy
from contextmode.recalling import recall, recall_tool

_TOOL = recall_tool("responses")
RECALL_NAME: str = _TOOL["name"]
RECALL_DESCRIPTION: str = _TOOL["description"]


@contextmanager
def needing(requirement: str) -> Iterator[None]:
    """Says how to install a framework. The error keeps its type, so the import can still be optional."""
    try:
        yield
    except ImportError as error:
        remedy = f'This integration needs its framework: pip install "{requirement}"'
        raise type(error)(f"{error}. {remedy}", name=error.name) from error


class Fitter:
    """It holds settings and no conversation, so one serves any number of runs at once."""

    def __init__(
        self,
        format: str,
        /,
        *,
        policy: Policy | None = None,
        knowledge: Any = None,
        context: Context | Callable[[Any], Context] = None,
        on_prompt: Callable[[Prompt], object] | None = None,
        **settings: Any,
    ) -> None:
        if on_prompt is not None and (not callable(on_prompt) or iscoroutinefunction(on_prompt)):
            raise ContextModeError("on_prompt must be a plain function. Async runs call it in a thread.")
        if iscoroutinefunction(context):
            raise ContextModeError("context may be a plain function. Async runs call it in a thread.")
        self._context = context if callable(context) else context_items(context)
        self.policy = checked_policy(policy).replace(**settings)
        self._format = format
        self._knowledge = as_knowledge(knowledge)
        self._on_prompt = on_prompt

    def fit(
        self,
        messages: Sequence[Any],
        system: Any,
        tools: Sequence[Any],
        model: Any,
        run: Any,
        **settings: Any,
    ) -> Prompt:
        """`model` is the framework's name for the model, which the policy's own overrides.

        `run` is what the framework tells its hook, and is passed to a `context` that is a function.
        """
        named = self.policy.model or (model if isinstance(model, str) else None)
        policy = self.policy.replace(model=named, **settings)
        if policy.handles is None:
            policy = policy.replace(handles=RECALL_NAME in repr(tools))
        context = self._context(run) if callable(self._context) else self._context
        given = {"system": system, "tools": tools, "context": context, "knowledge": self._knowledge}
        prompt, summarise = fitted(messages, format_named(self._format), policy, **given)
        if summarise:
            summarise()
        if self._on_prompt:
            self._on_prompt(prompt)
        return prompt

    def recall(self, messages: Sequence[Any], query: Any, page: Any) -> str:
        return recall(messages, query, page, format=self._format, policy=self.policy)
