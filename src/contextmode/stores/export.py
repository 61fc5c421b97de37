"""The export file: sessions with all their records, and documents, as JSON Lines that any store takes in.

    {"contextmode_export": 1}
    {"session": "ticket-42", "tenant": "", "user": "u-7", "head": "…", "updated_at": "…", "records": 2}
    {"id": "…", "parent": "", "kind": "original", …}
    {"id": "…", "parent": "…", "kind": "fact", …}
    {"source": "returns.md", "passages": [{"headings": ["Returns"], "text": "…"}]}
    {"owner": {"tenant": "", "user": "u-7", "session": null}, "name": "cv.pdf", "passages": […]}
    {"end": true}

The counts and the last line show a file that was cut short. It is read and written as a stream.
An owner's document has no `source`, so that a version without owners refuses it, and does not share it.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, get_args

from contextmode.errors import ContextModeError, InvalidMessage
from contextmode.formats import format_named
from contextmode.passages import Passage
from contextmode.records import ROOT, Kind, Priority, Record
from contextmode.stores.backend import Key
from contextmode.stores.codec import from_fields, microseconds, moment_at, to_fields
from contextmode.stores.owners import SHARED, Owner

_MARK = "contextmode_export"
_VERSION = 1
_END = {"end": True}

_SESSION = {"session": str, "tenant": str, "user": str | None, "head": str, "updated_at": str, "records": int}
_OWNER = {"tenant": str, "user": str | None, "session": str | None}
_RECORD = {"id": str, "parent": str, "kind": str}
_OPTIONAL = {"message": dict, "refs": list, "metadata": dict} | dict.fromkeys(
    ("role", "content", "format", "session", "created_at", "expires_at", "priority"), str
)
_METADATA: dict[str, dict[str, Any]] = {"system": {"messages": list}, "fact": {"op": str}}


class ExportedSession(NamedTuple):
    key: Key
    user: str | None
    head: str
    updated_at: datetime
    records: Sequence[Record]


class Document(NamedTuple):
    source: str
    passages: Sequence[Passage]
    owner: Owner = SHARED


def export_lines(
    sessions: Iterable[ExportedSession], documents: Iterable[Document]
) -> Iterator[dict[str, Any]]:
    yield {_MARK: _VERSION}
    for key, user, head, updated_at, records in sessions:
        names = {"session": key.session, "tenant": key.tenant, "user": user}
        yield {**names, "head": head, "updated_at": updated_at.isoformat(), "records": len(records)}
        yield from (to_fields(record, key.session) for record in records)
    for source, passages, owner in documents:
        whose = {"source": source} if owner == SHARED else {"owner": owner._asdict(), "name": source}
        yield {**whose, "passages": [*map(_passage_fields, passages)]}
    yield _END


def _passage_fields(passage: Passage) -> dict[str, Any]:
    return {"headings": passage.headings, "text": passage.text} | (
        {"page": passage.page} if passage.page else {}
    )


def is_export(start: bytes) -> bool:
    """Whether a file that starts so is an export, and not a plain conversation."""
    return start.decode("utf-8-sig", "replace").lstrip("{ \t\r\n").startswith(f'"{_MARK}"')


def read_export(lines: Iterable[bytes], name: str) -> Iterator[ExportedSession | Document]:
    """What a file holds, each item checked. Several exports may follow one another in it."""
    reader = _Reader(lines)
    seen: set[Key] = set()
    try:
        while (mark := reader.next()) is not None:
            if mark != {_MARK: _VERSION}:
                raise ValueError(f"It does not open an export of format {_VERSION}, which this version reads")
            while (fields := reader.expect("its last line")) != _END:
                is_document = "source" in fields or "owner" in fields
                yield _document(fields) if is_document else _session(fields, reader, seen)
    except (ValueError, OverflowError, ContextModeError) as error:
        cause = str(error).rstrip(".")
        raise InvalidMessage(f"{name}, line {reader.line}: {cause}. Mend it, or export again.") from None


class _Reader:
    def __init__(self, lines: Iterable[bytes]) -> None:
        self._lines = iter(lines)
        self.line = 0

    def next(self) -> dict[str, Any] | None:
        for line in self._lines:
            self.line += 1
            if line.strip():
                return _object(line)
        return None

    def expect(self, what: str) -> dict[str, Any]:
        if (fields := self.next()) is None:
            raise ValueError(f"The file was cut short before {what}")
        return fields


def _object(line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("It is not UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"It is not valid JSON, at column {error.pos + 1}") from None
    except RecursionError:
        raise ValueError("It is nested too deeply to read") from None
    if not isinstance(value, dict):
        raise ValueError("It is not a JSON object")
    return value


def _document(fields: dict[str, Any]) -> Document:
    owner, naming = SHARED, "name" if "owner" in fields else "source"
    _require(fields, {naming: str, "passages": list}, "A document")
    if "owner" in fields:
        _require(fields["owner"] if isinstance(fields["owner"], dict) else {}, _OWNER, "An owner")
        owner = Owner(*(fields["owner"][name] for name in _OWNER))
    passages = []
    for passage in fields["passages"]:
        _require(passage if isinstance(passage, dict) else {}, {"text": str, "headings": list}, "A passage")
        if not all(isinstance(heading, str) for heading in passage["headings"]):
            raise ValueError("A passage's `headings` are texts")
        if (page := passage.get("page")) is not None and not (type(page) is int and 0 < page < 2**31):
            raise ValueError("A passage's `page` is a whole number from 1")
        passages.append(Passage(passage["text"], fields[naming], tuple(passage["headings"]), page=page))
    return Document(fields[naming], passages, owner)


def _session(fields: dict[str, Any], reader: _Reader, seen: set[Key]) -> ExportedSession:
    _require(fields, _SESSION, "A session")
    key = Key(fields["tenant"], fields["session"])
    updated_at = moment_at(
        microseconds(datetime.fromisoformat(fields["updated_at"]))
    )  # As it will be listed.
    if key in seen:
        raise ValueError(f"Session {key.session!r} is in the file twice")
    seen.add(key)
    records, messages = [], {ROOT}
    for _ in range(fields["records"]):
        record = _record(reader.expect(f"the last record of session {key.session!r}"), key)
        if record.parent not in messages:
            raise ValueError("The record's `parent` is no earlier message of its session")
        if record.chained:
            messages.add(record.id)
        records.append(record)
    if fields["head"] not in messages:
        raise ValueError(f"Session {key.session!r} ends here, and its `head` is none of its messages")
    return ExportedSession(key, fields["user"], fields["head"], updated_at, records)


def _record(fields: dict[str, Any], key: Key) -> Record:
    _require(fields, _RECORD | {name: kind for name, kind in _OPTIONAL.items() if name in fields}, "A record")
    if unknown := [name for name in fields if name not in _RECORD and name not in _OPTIONAL]:
        raise ValueError(f"A record has no field {unknown[0]!r}")
    record = from_fields(fields, key.session)
    for name, choices in (("kind", get_args(Kind)), ("priority", get_args(Priority))):
        if name in fields and fields[name] not in choices:
            raise ValueError(f"A record's `{name}` is one of {', '.join(choices)}")
    if not all(isinstance(ref, str) for ref in record.refs):
        raise ValueError("A record's `refs` are ids")
    _require(record.metadata, _METADATA.get(record.kind, {}), f"A {record.kind} record's metadata")
    if record.chained:
        _require(fields, {"message": dict}, "A message's record")
        format_named(record.format).parse(record.message)
    return record


def _require(fields: Mapping[str, Any], types: Mapping[str, Any], what: str) -> None:
    for name, kind in types.items():
        if name not in fields:
            raise ValueError(f"{what} needs `{name}`")
        if not isinstance(fields[name], kind):
            raise ValueError(f"{what} has the wrong type of value in `{name}`")
