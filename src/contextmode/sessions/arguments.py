"""Checks on what the application passes to a store or a session."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from contextmode.errors import ContextModeError, InvalidMessage
from contextmode.formats import format_named
from contextmode.formats.fields import described, own_fields, plain
from contextmode.records import Priority
from contextmode.sessions.log import RETRY_KEY
from contextmode.sessions.scope import now

LONGEST_NAME = 1000


def name(what: str, value: Any) -> str:
    if not (isinstance(value, str) and value.strip() and len(value) <= LONGEST_NAME):
        remedy = " Give str() of it." if isinstance(value, int | UUID) else ""
        raise ContextModeError(
            f"{what} must be text of 1 to {LONGEST_NAME:,} characters, not {described(value)}.{remedy}"
        )
    return value


def format(value: Any) -> str:
    return format_named(value).name


def priority(value: Any) -> Priority | None:
    return own_fields({"priority": value})[2]


def expiry(value: Any) -> datetime | None:
    if isinstance(value, int | float):  # It could be seconds from now or since 1970, which has long passed.
        raise ContextModeError(
            f"expires_at must not be a bare number, as {described(value)} is. Give a timedelta or a datetime."
        )
    try:
        return now() + value if isinstance(value, timedelta) else own_fields({"created_at": value})[1]
    except (InvalidMessage, OverflowError):
        raise ContextModeError(
            f"expires_at must be a datetime, a timedelta from now or ISO 8601, not {described(value)}."
        ) from None


def metadata(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise ContextModeError(f"metadata must be a dict, not {described(value)}.")
    if value and RETRY_KEY in value:
        raise ContextModeError(f"metadata may not hold {RETRY_KEY!r}. Give it as key=.")
    try:
        return dict(plain(value or {}))
    except InvalidMessage as error:
        raise InvalidMessage(f"metadata: {error}") from None


def keys(what: str, value: Any, *, within: frozenset[str] | None) -> frozenset[str] | None:
    """Slot keys. An agent that makes another cannot give it more than it has itself."""
    if value is None:
        return within
    if isinstance(value, str) or not isinstance(value, Collection):
        raise ContextModeError(f"{what} must be a list of slot keys, not {described(value)}.")
    given = frozenset(name("A slot's key", key) for key in value)
    return given if within is None else given & within
