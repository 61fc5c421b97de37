"""Conversations as applications save them, read into request bodies.

Each reader gives the branch that the user last saw, from its first message. An agent's own compactions are
undone, since it is the whole history that modes are compared on.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from contextmode.formats.exports import chatgpt, claude, claude_code, codex
from contextmode.formats.streams import Json


class Export(NamedTuple):
    """An application that saves each conversation as one object."""

    owns: Callable[[Json], bool]
    body: Callable[[Json], Json]
    title_field: str


class AgentLog(NamedTuple):
    """An agent that saves a session as JSON Lines."""

    owns: Callable[[Json], bool]
    """Whether a line can only be from its log."""
    body: Callable[[Sequence[Json]], Json]
    format: str


_EXPORTS = Export(chatgpt.owns, chatgpt.body, "title"), Export(claude.owns, claude.body, "name")
_LOGS = (
    AgentLog(claude_code.owns, claude_code.body, "anthropic"),
    AgentLog(codex.owns, codex.body, "responses"),
)


def export_of(value: Any) -> Export | None:
    return next((each for each in _EXPORTS if isinstance(value, dict) and each.owns(value)), None)


def log_of(line: Any) -> AgentLog | None:
    is_entry = isinstance(line, dict) and "role" not in line
    return next((each for each in _LOGS if is_entry and each.owns(line)), None)
