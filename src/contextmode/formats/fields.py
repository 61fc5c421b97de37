"""From a caller's objects to plain JSON, within limits, and the two fields that are ours."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import UTC, date, datetime
from enum import Enum
from math import isfinite
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.records import Message, Priority

OWN_FIELDS = frozenset({"created_at", "priority"})
MOST_CHARACTERS = 64_000_000
DEEPEST = 100

_VALUE_COST = 64
"""What a value counts for beside its text, so that a message holds at most a million."""
_BINARY_FIELDS = frozenset({"data", "images", "thoughtSignature", "thought_signature", "continuationToken"})
"""Where Google's and Ollama's SDKs hold bytes, which they send as base64."""
_PRIORITIES: dict[str, Priority] = {"high": "high", "normal": "normal", "low": "low"}
_MILLISECONDS_FROM = 1e11  # As seconds this is the year 5138, and as milliseconds 1973.


def plain(value: Any) -> Any:
    """A deep copy made of JSON's types alone. An SDK's object loses its null fields."""
    room = [MOST_CHARACTERS]
    copy = _copy(value, room, 0)
    _spend(room, 0)
    return copy


def own_fields(message: Message) -> tuple[Message, datetime | None, Priority | None]:
    """The message as a provider takes it, with the time and the priority that it carried."""
    if OWN_FIELDS.isdisjoint(message):
        return message, None, None
    rest = {key: value for key, value in message.items() if key not in OWN_FIELDS}
    return rest, _time(message.get("created_at")), _priority(message.get("priority"))


def described(value: Any) -> str:
    """A wrong value as an error shows it: briefly, and with control characters escaped."""
    if isinstance(value, str):
        return repr(value[:40]) + "…" * (len(value) > 40)
    if value is None or isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 1e30):
        return repr(value)
    kind = type(value).__name__
    return {"dict": "a dict", "list": "a list"}.get(kind, f"a value of type {kind}")


def _copy(value: Any, room: list[int], depth: int) -> Any:
    kind = type(value)
    if kind is str:
        room[0] -= len(value)
        return value
    if depth > DEEPEST:
        raise InvalidMessage(f"It is nested more than {DEEPEST} levels deep, or contains itself.")
    if kind is dict:
        return _copied_object(value, room, depth)
    if kind is list:
        _spend(room, len(value))
        return [_copy(item, room, depth + 1) for item in value]
    if value is None or kind is bool or (kind is int and value.bit_length() < 10_000):
        return value
    if kind is float and isfinite(value):
        return value
    if depth == 1 and isinstance(value, date):  # `created_at`, which JSON has no type for.
        return value.isoformat()
    return _copy(_converted(value), room, depth + 1)


def _copied_object(value: dict[Any, Any], room: list[int], depth: int) -> dict[str, Any]:
    _spend(room, len(value))
    copy, size = value.copy(), 0
    for key, item in value.items():
        if not isinstance(key, str):
            raise InvalidMessage(f"It has {described(key)} as a key, and JSON's keys are text.")
        size += len(key)
        if type(item) is str:  # Most values are, and this is the hot path.
            size += len(item)
        elif key in _BINARY_FIELDS and (text := _base64(item)) is not item:
            copy[key] = _copy(text, room, depth + 1)
        else:
            copy[key] = _copy(item, room, depth + 1)
    room[0] -= size
    return copy


def _base64(value: Any) -> Any:
    if type(value) is list and any(type(item) is bytes for item in value):
        return [b64encode(item).decode() if type(item) is bytes else item for item in value]
    return b64encode(value).decode() if type(value) is bytes else value


def _spend(room: list[int], values: int) -> None:
    room[0] -= values * _VALUE_COST
    if room[0] < 0:
        raise InvalidMessage(
            f"It is larger than the limit of {MOST_CHARACTERS:,} characters or a million values. "
            "Send a link or a file id in place of the payload."
        )


def _converted(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(by_alias=True, exclude_none=True, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, str):
        return "".join(value)
    raise InvalidMessage(f"It holds {described(value)}, which JSON cannot. Convert that to text.")


def _time(value: Any) -> datetime | None:
    if value is None or value == "":
        return None
    try:
        if isinstance(value, str) and len(value) > 8 and value.replace(".", "", 1).isdigit():
            value = float(value)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return datetime.fromtimestamp(value / 1000 if value >= _MILLISECONDS_FROM else value, UTC)
        time = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip().upper())
        if not 1 < time.year < 9999:  # At the calendar's ends a change of zone overflows.
            raise ValueError(time.year)
    except (ValueError, OverflowError, OSError, AttributeError):
        raise InvalidMessage(
            f"created_at must be ISO 8601, as in 2026-05-20T09:30:00Z, or Unix time, not {described(value)}."
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _priority(value: Any) -> Priority | None:
    if value is None:
        return None
    if isinstance(value, str) and (priority := _PRIORITIES.get(value.lower())):
        return priority
    raise InvalidMessage(f"priority must be high, normal or low, not {described(value)}.")
