"""The writes that move a session's head or set its system prompt."""

from dataclasses import replace
from typing import Any

from contextmode.errors import ContextModeError, InvalidMessage
from contextmode.fitting import system_messages
from contextmode.formats.fields import described
from contextmode.records import ROOT, Record
from contextmode.sessions import background
from contextmode.sessions.forgetting import share_if_asked
from contextmode.sessions.incoming import (
    Incoming,
    added_system,
    forgettings_to_keep,
    linked,
    unstored,
)
from contextmode.sessions.log import RETRY_KEY, Branch, Log, Write
from contextmode.sessions.prompts import prompt_at
from contextmode.sessions.replies import usage_records
from contextmode.sessions.scope import Scope
from contextmode.sessions.system_messages import extended, place_records, places_of, system_records
from contextmode.sessions.underway import Underway


def begun(scope: Scope, system: Any) -> Scope:
    """The scope with its system prompt, which replaces the stored one. An empty one removes that."""
    if system is None and scope.user is None and scope.format is None:
        return scope
    with scope.opened() as log:
        if system is None:
            return scope
        messages = system_messages(scope.shape(log), system)

        def change() -> Write | None:
            record = log.systems.get(scope.agent)
            if messages and record and record.metadata["messages"][:1] == messages:
                return None  # System messages that were added after it stay.
            records = system_records(scope, log, messages, log.head)
            return Write(records, log.head) if records else None

        scope.write(log, change)
    return replace(scope, system=messages)


def add(scope: Scope, given: Any, fields: dict[str, Any]) -> Record:
    with scope.opened() as log:
        incoming = Incoming(scope.shape(log), **fields)
        incoming.read(given)
        if not (incoming.messages or incoming.system):
            raise InvalidMessage("There is no message to add.")
        scope.write(log, lambda: None if incoming.key in log.keyed else _added(scope, log, incoming))
        added = log.chain[-1] if incoming.messages and not incoming.key else log.keyed.get(incoming.key or "")
        record = added or log.placed.get((scope.agent, log.head)) or log.systems[scope.agent]
        stored = log.chain[-len(incoming.messages) :] if incoming.messages else []
    share_if_asked(scope, stored)
    if incoming.messages:
        background.extract_soon(scope)
    return record


def add_streamed(scope: Scope, answer: Incoming, underway: Underway) -> None:
    """A reply that breaks off after the conversation has moved on is kept beside it, where it was asked."""

    def change() -> Write:
        if not (answer.interrupted and underway.has_moved(log)):
            return _added(scope, log, answer)
        branch = linked(scope, log, answer, log.branch(underway.head), resent=True)
        heads = [underway.head] * (len(answer.messages) + 1)
        usage = usage_records(scope, answer, heads, prompt_at(log, underway.head, scope.agent))
        return Write([*unstored(log, branch), *usage], log.head)

    if answer.messages or answer.reports:
        with scope.opened() as log:
            underway.write(log, change)


def rewind(scope: Scope, id: str) -> None:
    with scope.opened() as log:

        def change() -> Write:
            if id != ROOT and not (isinstance(id, str) and id in log.by_id and log.by_id[id].chained):
                raise ContextModeError(
                    f"Session {scope.key.session!r} has no message with the id {described(id)}. "
                    "Give the id or the parent of one of its records()."
                )
            return Write(forgettings_to_keep(scope, log, log.branch(id)), id)

        scope.write(log, change)


def _added(scope: Scope, log: Log, incoming: Incoming) -> Write:
    branch = linked(scope, log, incoming, Branch(len(log.chain)), resent=False)
    prompt, more = added_system(scope, log, incoming)
    system = system_records(scope, log, prompt, log.head)
    places = extended(places_of(scope, log, branch), more, len(log.chain)) if more else {}
    placed = place_records(scope, log, branch, places) if places else []
    if incoming.key and not incoming.messages:
        system, placed = (
            [replace(record, metadata={**record.metadata, RETRY_KEY: incoming.key}) for record in records]
            for records in (system, placed)
        )
    heads = [log.head, *(record.id for record in branch.rest)]
    usage = usage_records(scope, incoming, heads, prompt_at(log, log.head, scope.agent))
    return Write([*system, *branch.rest, *placed, *usage], heads[-1])
