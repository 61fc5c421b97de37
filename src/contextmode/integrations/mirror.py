"""A framework's history as chat messages, with the way back to its own objects.

A round trip through dicts would lose ids, artifacts and signatures. So each block of the mirror
holds the index of the part that it stands for, and only what a prompt changed is ever rebuilt.
"""

from collections.abc import Iterator
from typing import Any

from contextmode.compose.prompt import Prompt
from contextmode.formats.content import Block
from contextmode.formats.fields import own_fields
from contextmode.records import Message


class Mirror:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._sources: list[Any] = []
        self._parts: list[Any] = []

    def add(self, source: Any, message: Message) -> None:
        self._sources.append(source)
        self.messages.append(message)

    def block(self, part: Any, **fields: Any) -> Block:
        self._parts.append(part)
        return fields | {"index": len(self._parts) - 1}

    def media(self, part: Any, kind: str, payload: str, detail: str | None = None) -> Block:
        """`kind` is image, audio, video or file. `payload` is base64, or empty for a link."""
        return self.block(part, type=kind, data=payload, **({"detail": detail} if detail else {}))

    def call(self, part: Any, id: str, name: str, arguments: str) -> Block:
        return self.block(part, id=id, type="function", function={"name": name, "arguments": arguments})

    def part(self, block: Block) -> Any:
        """What a block stands for, or None if the prompt made it."""
        return self._parts[block["index"]] if "index" in block else None

    def sent(self, prompt: Prompt) -> Iterator[tuple[Any, Message | None]]:
        """For each message but the system prompt: its source, if any, and its new form, if it has one."""
        for origin, message in zip(prompt.origins, prompt.messages, strict=True):
            if origin is not None:
                same = message == own_fields(self.messages[origin])[0]
                yield self._sources[origin], None if same else message
            elif message["role"] != "system":
                yield None, message
