"""The system prompt: first, whole, and one message."""

from collections.abc import Sequence
from typing import Any

from contextmode.formats.size import message_tokens
from contextmode.records import Message
from contextmode.state.fold import Fold


class System:
    def __init__(
        self, fold: Fold, model: str | None, apart: Sequence[Message], inline: Sequence[tuple[int, Message]]
    ) -> None:
        """`apart` was given beside the messages. Each of `inline` stood among them, at its index."""
        format = fold.format

        def size(message: Message) -> int:
            return message_tokens(format.view(message), fold.counter, model)

        def merged(messages: list[Message]) -> list[Message]:
            said = [m for i, m in enumerate(messages) if m not in messages[:i] and format.view(m).text]
            return [format.joined(said)] if len(said) > 1 else said

        listed = [message for _, message in inline]
        if not format.system_apart:
            apart, listed = [], [*apart, *listed]
        elif not format.system_inline:
            apart, listed = [*apart, *listed], []
        field = merged([*apart])

        self.inline = dict(inline)
        self.sizes = {index: size(message) for index, message in inline}
        self.field: Any = field[0]["content"] if field else None
        """What goes into the request's own field for it."""
        self.opening = merged(listed)
        """The message that opens the prompt, if there is one."""
        self.tokens = sum(map(size, (*field, *self.opening)))
        self.in_place = len(listed) == len(inline) and all(format.view(message).text for message in listed)
        """Whether its messages could all stay where they stood."""
        self.in_place_tokens = sum(map(size, field)) + sum(self.sizes.values())

    def index(self, position: int) -> int:
        """Where the message at a position stood in the caller's list."""
        for index in self.inline:
            position += index <= position
        return position
