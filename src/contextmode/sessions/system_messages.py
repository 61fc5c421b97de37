"""A session's system messages. None is in the chain, so a history is recognised whatever they say.

The system prompt is one record, which the next replaces. Those in mid-conversation are a record anchored
to the message that they follow, so they go with their branch.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from contextmode.formats.content import is_plain
from contextmode.formats.format import Format
from contextmode.formats.marks import unmarked
from contextmode.records import Message, Record
from contextmode.sessions.log import PLACED, Branch, Log
from contextmode.sessions.scope import Scope

Places = dict[int, list[Message]]
"""System messages in mid-conversation, by how many other messages precede them."""


def system_of(scope: Scope, log: Log) -> list[Message]:
    record = log.systems.get(scope.agent)
    return record.metadata["messages"] if record else scope.system or []


def system_records(scope: Scope, log: Log, messages: list[Message], parent: str) -> list[Record]:
    """The record that makes these messages the system prompt, unless they are already."""
    record = log.systems.get(scope.agent)
    if messages == (record.metadata["messages"] if record else []):
        return []
    return [_record(scope, parent, messages)]


def places_of(scope: Scope, log: Log, branch: Branch, records: Iterable[Record] | None = None) -> Places:
    """Those along a branch, by the log's latest records or else by the given ones."""
    if records is None:
        records = log.placed.values()
    further = {record.id: count for count, record in enumerate(branch.rest, branch.shared + 1)}
    places = {}
    for record in records:
        if record.kind == "system" and PLACED in record.metadata and record.metadata["agent"] == scope.agent:
            depth = log.depth(record.parent)
            if count := depth if depth and depth <= branch.shared else further.get(record.parent):
                places[count] = record.metadata["messages"]
    return {count: messages for count, messages in places.items() if messages}


def extended(places: Places, more: Places, start: int) -> Places:
    """With those of some messages that follow the first `start`."""
    return places | {start + n: [*places.get(start + n, ()), *messages] for n, messages in more.items()}


def place_records(scope: Scope, log: Log, branch: Branch, places: Places) -> list[Record]:
    """The records that give a branch these system messages and no others. They follow its own."""
    stored = places_of(scope, log, branch)
    wanted = {count: unmarked(places.get(count, [])) for count in sorted(stored.keys() | places.keys())}
    return [
        _record(scope, _id_at(log, branch, count), messages, **{PLACED: True})
        for count, messages in wanted.items()
        if messages != stored.get(count, [])
    ]


def as_arguments(format: Format, system: Sequence[Message], places: Places) -> dict[str, Any]:
    """`system` and `inline`, as `prompt_for` takes them."""
    if format.system_apart and format.system_inline:  # Its field takes one text, and the rest are items.
        first = system[0] if system else {}
        count = int(first.get("role") == "system" and isinstance(first.get("content"), str))
        apart, leading = [*system[:count]], [*system[count:]]
    else:
        apart, leading = [m for m in system if is_plain(m)], [m for m in system if not is_plain(m)]
    listed = [(count, m) for count, messages in sorted((places | {0: leading}).items()) for m in messages]
    return {"system": apart, "inline": [(count + n, m) for n, (count, m) in enumerate(listed)]}


def among(messages: Iterable[Message], places: Mapping[int, list[Message]]) -> list[Message]:
    """The messages with the system messages at their places."""
    return [m for count, message in enumerate(messages, 1) for m in (message, *places.get(count, ()))]


def _id_at(log: Log, branch: Branch, count: int) -> str:
    return (log.chain[count - 1] if count <= branch.shared else branch.rest[count - branch.shared - 1]).id


def _record(scope: Scope, parent: str, messages: list[Message], **noted: bool) -> Record:
    metadata = {"messages": messages, "agent": scope.agent, **noted}
    return scope.derived("system", parent, role="system", metadata=metadata)
