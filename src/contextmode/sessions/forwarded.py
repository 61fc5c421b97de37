"""What the log keeps of a request that the proxy forwarded unchanged, so that it can be shown as it was.

A session holds each message in the spelling that came first, without cache marks. A client may send a reply
back in another spelling, which is kept once, anchored to that message. The rest is in the prompt's record.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from contextmode.formats.content import MARKS
from contextmode.formats.fields import plain
from contextmode.formats.format import Format
from contextmode.formats.marks import unmarked
from contextmode.records import Message, Record
from contextmode.sessions.log import Log
from contextmode.sessions.scope import Scope
from contextmode.sessions.system_messages import Places, among

FORWARDED = "forwarded"
_SPELLING = "spelling"


class Forwarded(NamedTuple):
    body: dict[str, Any]
    messages: list[Message]
    """The body's, as a list."""


def with_note(prompt: Record, format: Format, request: Forwarded) -> Record:
    note = {
        "model": request.body.get("model"),
        "apart": bool(format.api.system(request.body)),
        "as_text": isinstance(request.body.get(format.api.messages_field), str),
        "marks": [*_marks(request.messages, [])],
    }
    return replace(prompt, metadata={**prompt.metadata, FORWARDED: {k: v for k, v in note.items() if v}})


def spelling_records(scope: Scope, log: Log, line: Sequence[Record], request: Forwarded) -> list[Record]:
    """For the messages of a branch that were sent in another spelling than the log has."""
    sent = (each for each in request.messages if each.get("role") not in ("system", "developer"))
    return [
        scope.derived("retrieval", record.id, role=_SPELLING, metadata={"value": unmarked(message)})
        for record, message in zip(line, sent, strict=False)
        if message != (known := _spelling(record, log.anchored(record.id))) and unmarked(message) != known
    ]


def request_of(
    log: Log, format: Format, prompt: Record, line: Sequence[Record], system: list[Message], places: Places
) -> dict[str, Any]:
    """The request's model, system prompt and messages. Its other fields are not stored."""
    note, known = prompt.metadata[FORWARDED], set()
    for record in log.records:
        if record.id == prompt.id:
            break
        known.add(record.id)
    spelled = (_spelling(each, [r for r in log.anchored(each.id) if r.id in known]) for each in line)
    apart, leading = (system[0]["content"], system[1:]) if note.get("apart") else (None, system)
    messages = plain([*leading, *among(spelled, places)])
    for *path, name, mark in note.get("marks", ()):
        holder = messages
        for step in path:
            holder = holder[step]
        holder[name] = mark
    body = format.api.body_with({"model": note["model"]} if "model" in note else {}, messages, apart)
    return body | ({format.api.messages_field: messages[-1]["content"]} if note.get("as_text") else {})


def _spelling(message: Record, anchored: Sequence[Record]) -> Message:
    others = (each.metadata["value"] for each in reversed(anchored) if each.role == _SPELLING)
    return next(others, message.message or {})


def _marks(value: Any, path: list[Any]) -> Iterator[list[Any]]:
    """Each cache mark, behind the indexes and names that lead to it."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _marks(item, [*path, index])
    elif isinstance(value, dict):
        yield from ([*path, name, value[name]] for name in MARKS if name in value)
        for name in ("content", "output"):
            yield from _marks(value.get(name), [*path, name])
