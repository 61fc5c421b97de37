"""A tool with which a model gets back what its prompt left out."""

from collections.abc import Iterable
from typing import Any

from contextmode.compose.recall_tool import TOOL_NAME, lookup
from contextmode.fitting import checked_policy, fold_of
from contextmode.formats import format_named
from contextmode.policy import Policy

DESCRIPTION = (
    "Get back earlier parts of this conversation that were shortened or left out. "
    "Give a handle such as #12 to read that message in full, or words to search for."
)
QUERY_DESCRIPTION = "A handle such as #12, or words to search for."
PAGE_DESCRIPTION = "Which page of the answer, from 1."


def recall_tool(format: str = "chat") -> dict[str, Any]:
    """The tool's schema, as the format's `tools` list takes it."""
    parameters = {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": QUERY_DESCRIPTION},
            "page": {"type": "integer", "description": PAGE_DESCRIPTION},
        },
        "required": ["query"],
    }
    return format_named(format).api.tool(TOOL_NAME, DESCRIPTION, parameters)


def recall(
    messages: Iterable[Any], query: str, page: int = 1, *, format: str = "chat", policy: Policy | None = None
) -> str:
    """Answer a call of the recall tool from the whole history, as it is given to `fit`."""
    policy = checked_policy(policy)
    with fold_of(messages, format_named(format), policy) as (fold, _):
        return lookup(fold, query, page, policy)
