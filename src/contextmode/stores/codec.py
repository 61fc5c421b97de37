"""Records, names and times as the bytes and numbers that every database keeps exactly.

This is the stored format: what a released version wrote must decode for good.
"""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from sys import intern
from typing import Any

from contextmode.errors import StoreError
from contextmode.records import Record, with_shared_names
from contextmode.stores.backend import Key

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_SHORTEST_SHARED = 8
_LONGEST_GAP = 200  # Bounds each search, which keeps a message of many parts linear.


def to_bytes(text: str) -> bytes:
    """Bytes, because the databases' text types refuse NUL or lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


@lru_cache(maxsize=64)
def digest(*names: str) -> str:
    """Stand in for names in an index or a key, where their length and characters would matter."""
    joined = b"\xff".join(map(to_bytes, names))  # UTF-8 never holds this byte.
    return hashlib.sha256(joined).hexdigest()[:32]


def microseconds(moment: datetime | None = None) -> int:
    """A time since 1970, by default now. One without a zone is UTC."""
    moment = moment or datetime.now(UTC)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND


def moment_at(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def to_fields(record: Record, session: str) -> dict[str, Any]:
    """A record as a JSON object, without the fields that hold their default."""
    fields: dict[str, Any] = {"id": record.id, "parent": record.parent, "kind": record.kind}
    optional = {
        "role": record.role,
        "content": record.content,
        "created_at": record.created_at and record.created_at.isoformat(),
        "expires_at": record.expires_at and record.expires_at.isoformat(),
        "priority": record.priority,
        "refs": list(record.refs),
        "metadata": dict(record.metadata),
    }
    fields.update((name, value) for name, value in optional.items() if value)
    if record.message is not None:
        fields["message"] = record.message
    if record.format != "chat":
        fields["format"] = record.format
    if record.session != session:
        fields["session"] = record.session
    return fields


def from_fields(fields: dict[str, Any], session: str) -> Record:
    values = {"session": session, **fields, "refs": tuple(fields.get("refs", ()))}
    for name in ("created_at", "expires_at"):
        if name in values:
            values[name] = datetime.fromisoformat(values[name])
    return Record(**values)


def encode(record: Record, key: Key) -> bytes:
    fields = to_fields(record, key.session)
    try:
        if record.content and record.message:
            fields["content"] = _pieces(record.content, record.message)
        return to_bytes(_ENCODER.encode(fields))
    except (TypeError, ValueError, RecursionError) as error:
        raise StoreError(
            f"A record of session {key.session!r} cannot be stored: {error}. "
            "Its message and metadata may hold only JSON values."
        ) from error


def decode(data: bytes, key: Key) -> Record:
    try:
        fields = json.loads(to_text(data))
        if isinstance(pieces := fields.get("content"), list):
            strings = list(_strings(fields["message"]))
            fields["content"] = "".join(p if isinstance(p, str) else strings[p] for p in pieces)
        if message := fields.get("message"):
            fields["message"] = with_shared_names(message)
        for name in ("kind", "role"):
            fields[name] = intern(fields.get(name, ""))
        return from_fields(fields, key.session)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise StoreError(
            f"A record of session {key.session!r} is damaged ({error}). "
            "Restore the store from a backup, or erase the session."
        ) from error


def _pieces(content: str, message: Any) -> list[str | int]:
    """Spell a record's text with its message's strings, by number, so that it is not stored twice."""
    pieces: list[str | int] = []
    done = 0
    for number, string in enumerate(_strings(message)):
        if len(string) >= _SHORTEST_SHARED:
            start = content.find(string, done, done + _LONGEST_GAP + len(string))
            if start >= 0:
                pieces += [content[done:start], number]
                done = start + len(string)
    return [piece for piece in (*pieces, content[done:]) if piece != ""]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
