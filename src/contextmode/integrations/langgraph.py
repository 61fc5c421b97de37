"""Fitting a list of LangChain messages, as a node of a LangGraph graph has them."""

from collections.abc import Iterable, Mapping
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats.fields import described
from contextmode.integrations.fitter import Fitter, needing

with needing("langgraph>=1"):
    from langchain_core.messages import BaseMessage, convert_to_messages

    from contextmode.integrations.langchain_messages import fitted

__all__ = ["fit_messages"]


def fit_messages(
    messages: Iterable[Any], *, tools: Iterable[Any] | None = None, model: Any = None, **options: Any
) -> list[BaseMessage]:
    """The messages to send to a model, within a budget. Those that were given are not changed.

    `tools` are those bound to the model, and are counted. `model` is a chat model or its name.
    Takes `policy`, `knowledge`, `context`, `on_prompt` and any setting of `Policy`, such as `budget`.
    """
    if isinstance(messages, str | Mapping | BaseMessage) or not isinstance(messages, Iterable):
        raise InvalidMessage(
            f'messages must be a list, such as state["messages"], not {described(messages)}.'
        )
    try:
        given = convert_to_messages(messages)
    except (ValueError, NotImplementedError) as error:
        raise InvalidMessage(f"LangChain cannot read one of the messages. {error}") from None
    fitter = Fitter("chat", model=model if isinstance(model, str) else None, **options)
    bound = getattr(model, "kwargs", {}).get("tools", ())  # What `bind_tools` left.
    result = fitted(fitter, given, None, list(bound if tools is None else tools), model, given)
    return given if result is None else [*result.system, *result.messages]
