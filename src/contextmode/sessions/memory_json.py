"""A user's memory in JSON, as the command line, the proxy and the inspector give and take it."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

from contextmode.errors import ContextModeError
from contextmode.sessions.memory_entries import Entry
from contextmode.sessions.user_memory import Forgotten

_FIELDS = {"remember": ("key", "value", "expires_at"), "forget": ("key", "source"), "restore": ("id",)}


def as_json(listed: Entry | Forgotten) -> dict[str, Any]:
    return {k: v.isoformat() if isinstance(v, datetime) else v for k, v in asdict(listed).items()}


def fields_in(body: Mapping[str, Any], method: str) -> dict[str, Any]:
    """The arguments for a method of `UserMemory`, which checks their values."""
    names = _FIELDS[method]
    if not set(body) <= set(names):
        raise ContextModeError(f"To {method}, send only {', '.join(names)}.")
    return {name: body.get(name) for name in names}
