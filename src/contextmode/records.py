"""The log's one kind of entry, and how its id is made.

Messages form a hash chain, so resent history is recognised and an edit forks. Every other record
is derived: it is anchored to the head at its arrival and applies only to that head's descendants.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from sys import intern
from typing import Any, Literal

Message = dict[str, Any]
Priority = Literal["high", "normal", "low"]
Kind = Literal["original", "tool_result", "system", "summary", "retrieval", "fact", "usage"]

ROOT = ""
"""The parent of a conversation's first message."""

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One entry of a log. Nothing in it is changed after it is made."""

    id: str
    parent: str
    """For a message, the one before it. For a derived record, the head at its arrival."""
    kind: Kind
    role: str = ""
    content: str = ""
    """The text, for people and for search."""
    message: Message | None = None
    """The message as it is sent to a provider, in `format`."""
    format: str = "chat"
    session: str = ""
    created_at: datetime | None = None
    expires_at: datetime | None = None
    priority: Priority | None = None
    """The caller's choice. Without one, rules decide."""
    refs: tuple[str, ...] = ()
    """The records or passages that this one came from. A summary names the last message it covers."""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def chained(self) -> bool:
        return self.kind in ("original", "tool_result")


def record_id(parent: str, value: Any) -> str:
    """Hash a parent's id with a JSON value. ASCII escapes keep lone surrogates encodable."""
    return hashlib.sha256(f"{parent}\n{_canonical(value)}".encode()).hexdigest()[:32]


def with_shared_names(message: Message) -> Message:
    """A copy whose keys and role are the same strings as every other's. Its own would outweigh its text."""
    copy = dict(zip(map(intern, map(str, message)), message.values(), strict=True))
    if type(role := copy.get("role")) is str:
        copy["role"] = intern(role)
    return copy
