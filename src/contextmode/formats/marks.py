"""Cache marks, for the models that cache a prompt only up to a mark."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from contextmode.formats.content import MARKS, Block, blocks_of
from contextmode.records import Message
from contextmode.text.model_names import bare_name

_MOST = 3
"""Providers take four. One is left for the request's own automatic mark, which we cannot see."""
_BREAKPOINT_MODELS = re.compile(r"gpt-(?:5\.(?:[6-9]|\d\d)|[6-9]|(?!35)\d\d)")
_MARKABLE = frozenset(
    (
        "text",
        "image",
        "document",
        "search_result",
        "tool_use",
        "tool_result",
        "image_url",
        "input_audio",
        "file",
    )
) | {"input_text", "input_image", "input_file"}
"""A block of any other kind may refuse a mark, or be signed."""

Marker = Callable[[Message, Block], Message | None]
"""Puts a mark at the end of a message, or returns None if that message cannot hold one."""


def marks_in(value: Any) -> int:
    """How many marks some messages, blocks or tools hold."""
    return len(_marks(value))


def unmarked(value: Any) -> Any:
    """Messages or blocks without their marks."""
    if isinstance(value, list):
        return [unmarked(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {name: item for name, item in value.items() if name not in MARKS}
    return kept | {name: unmarked(value[name]) for name in ("content", "output") if name in value}


def with_cache_control(messages: list[Message], stable: int, marked: int, in_loop: bool) -> list[Message]:
    """Claude's marks: one where the next turn's prompt will part from this, one for a loop's next step."""
    ends = [stable, len(messages)] if in_loop else [stable]
    return _marked(messages, ends, _MOST - marked, {"cache_control": {"type": "ephemeral"}}, on_content)


def as_long_lived(messages: list[Message], last: Any) -> list[Message]:
    """The messages with marks that live as long as a request's top-level one, which counts as the last."""
    if not (isinstance(last, dict) and last.get("ttl") == "1h"):
        return messages

    def lengthened(block: Block) -> Block:
        mark = block.get("cache_control")
        return block | {"cache_control": {"ttl": "1h"} | mark} if isinstance(mark, dict) else block

    return [m | {"content": [*map(lengthened, m["content"])]} if _has_blocks(m) else m for m in messages]


def _has_blocks(message: Message) -> bool:
    return isinstance(message.get("content"), list)


def with_breakpoint(messages: list[Message], stable: int, model: str | None, marker: Marker) -> list[Message]:
    """OpenAI marks the end of a prompt itself, so ours is needed only in front of what will change."""
    if stable >= len(messages) or not _BREAKPOINT_MODELS.match(bare_name(model)):
        return messages
    return _marked(messages, [stable], _MOST, {"prompt_cache_breakpoint": {"mode": "explicit"}}, marker)


def on_content(
    message: Message, mark: Block, key: str = "content", text_type: str = "text"
) -> Message | None:
    """Only a block can hold a mark, so this is the one place where a string becomes a list."""
    blocks = blocks_of(message.get(key), text_type)
    if not blocks or blocks[-1]["type"] not in _MARKABLE or message.get("clear_at"):
        return None
    return message | {key: [*blocks[:-1], blocks[-1] | mark]}


def _marked(
    messages: list[Message], ends: Sequence[int], most: int, mark: Block, marker: Marker
) -> list[Message]:
    messages, spare = [*messages], most - marks_in(messages)
    for end in ends:
        for i in reversed(range(min(end, len(messages)))):
            if spare <= 0 or _marks(messages[i]):
                break
            # Claude refuses a short-lived mark in front of a long-lived one, so the next one is copied.
            later = [found for found in _marks(messages[i:]) if found.keys() == mark.keys()]
            if (message := marker(messages[i], later[0] if later else mark)) is not None:
                messages[i], spare = message, spare - 1
                break
    return messages


def _marks(value: Any) -> list[Block]:
    if isinstance(value, list | tuple):
        return [mark for item in value for mark in _marks(item)]
    if not isinstance(value, dict):
        return []
    inner = _marks(value.get("content") or value.get("output"))
    return inner + [{key: value[key]} for key in sorted(MARKS) if value.get(key)]
