"""Replies that a client sends back as references to the provider's copy.

The model reads each in full, so the reply that this proxy relayed takes a reference's place while the prompt
is built. Whatever is then kept unchanged goes out as the reference again.
"""

import json
from dataclasses import dataclass, field
from functools import partial

from contextmode.errors import InvalidMessage
from contextmode.formats.format import Format
from contextmode.records import Message
from contextmode.server.asking import Ask, Json
from contextmode.server.bodies import written
from contextmode.server.bounded import Bounded
from contextmode.server.tables import Tables

_MOST_BYTES = 64 * 2**20
_ENTRY_BYTES = 400
"""What an entry takes beside its JSON."""


@dataclass
class Resolved:
    messages: list[Message]
    unknown: int = 0
    """How many references are left among them."""
    references: dict[str, tuple[Message, Message]] = field(default_factory=dict)
    """By id, each reference that was replaced, and what took its place."""

    def referring(self, messages: list[Message]) -> list[Message]:
        return [*map(self._referring, messages)] if self.references else messages

    def _referring(self, message: Message) -> Message:
        reference, original = self.references.get(str(message.get("id")), (message, None))
        return reference if message == original else message


class SeenReplies:
    """In memory, for each tenant apart. The least recently used go first."""

    def __init__(self, tables: Tables) -> None:
        self._messages: Bounded[bytes] = tables.named("replies", partial(Bounded, _MOST_BYTES))

    def remember(self, ask: Ask, response: Json) -> None:
        for id, message in ask.format.api.referable(ask.body, response).items():
            data = written(message)
            self._messages.set((ask.tenant, id), data, len(data) + _ENTRY_BYTES)

    def resolved(self, ask: Ask) -> Resolved:
        resolved = Resolved([*ask.messages])
        ids = {n: id for n, id in enumerate(map(ask.format.api.reference, ask.messages)) if id is not None}
        seen = (ids and self._messages.get_all([(ask.tenant, id) for id in ids.values()])) or {}
        for index, id in ids.items():
            if message := _message(ask.format, seen.get((ask.tenant, id))):
                resolved.references[id] = ask.messages[index], message
                resolved.messages[index] = message
            else:
                resolved.unknown += 1
        return resolved


def _message(format: Format, data: bytes | None) -> Message | None:
    try:
        return next(iter(format.parse(json.loads(data))), None) if data else None
    except InvalidMessage:  # The client is not at fault for a reply that we cannot read.
        return None
