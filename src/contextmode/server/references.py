"""Replies that a client sends back as references to the provider's copy.

The model reads each in full, so the reply that this worker relayed takes a reference's place while the prompt
is built. Whatever is then kept unchanged goes out as the reference again.
"""

import json
from dataclasses import dataclass, field

from contextmode.errors import InvalidMessage
from contextmode.formats.format import Format
from contextmode.records import Message
from contextmode.server.asking import Ask, Json
from contextmode.server.bodies import written
from contextmode.server.bounded import Bounded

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

    def __init__(self) -> None:
        self._messages: Bounded[bytes] = Bounded(_MOST_BYTES)

    def remember(self, ask: Ask, response: Json) -> None:
        for id, message in ask.format.api.referable(ask.body, response).items():
            data = written(message)
            self._messages.set((ask.tenant, id), data, len(data) + _ENTRY_BYTES)

    def resolved(self, ask: Ask) -> Resolved:
        resolved = Resolved([*ask.messages])
        for index, id in enumerate(map(ask.format.api.reference, ask.messages)):
            if id is None:
                continue
            if message := self._message(ask.format, (ask.tenant, id)):
                resolved.references[id] = ask.messages[index], message
                resolved.messages[index] = message
            else:
                resolved.unknown += 1
        return resolved

    def _message(self, format: Format, key: tuple[str, str]) -> Message | None:
        if (data := self._messages.get(key)) is None:
            return None
        try:
            return next(iter(format.parse(json.loads(data))), None)
        except InvalidMessage:  # The client is not at fault for a reply that we cannot read.
            return None
