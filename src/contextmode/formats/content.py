"""Content as all three formats have it: a string, or a list of typed blocks."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from contextmode.formats.checks import valid_arguments
from contextmode.formats.fields import OWN_FIELDS
from contextmode.formats.media import kind_of, media_in, payload_of
from contextmode.formats.view import Call, Edit, Media, Part, Result, Role, View
from contextmode.records import Message, record_id

Block = dict[str, Any]
Content = str | list[Block] | None

MARKS = frozenset({"cache_control", "prompt_cache_breakpoint"})
UNCOUNTED = OWN_FIELDS | MARKS | {"index"}
THINKING = ("thinking", "redacted_thinking")

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_TEXT_FIELDS = frozenset({"type", "text", "refusal", "annotations", "logprobs"})
_PROSE = frozenset({"text", "content", "output", "stdout", "stderr", "diff", "commands", "code"})
_PLAIN = UNCOUNTED | {"role", "content", "name", "type", "id", "status"}
_SEALED = frozenset({"signature", "thought_signature", "thoughtSignature", "fingerprint"})
_UNSAID = UNCOUNTED | {"annotations", "logprobs", "status", "parsed", "parsed_arguments"}
"""Fields that clients keep or drop as they please when they resend a message."""

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def text_in(block: Block) -> str | None:
    text = block.get(_TEXT_KEYS.get(block["type"], ""))
    return text if isinstance(text, str) and block["type"] in _TEXT_KEYS else None


def text_block(text: str, text_type: str) -> Block:
    block: Block = {"type": text_type, "text": text}
    return block | {"annotations": []} if text_type == "output_text" else block


def blocks_of(content: Content, text_type: str = "text") -> list[Block]:
    if isinstance(content, str):
        return [text_block(content, text_type)] if content else []
    return content or []


@dataclass(slots=True)
class Reading:
    """A view in the making."""

    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    opaque: list[str] = field(default_factory=list)
    sealed: int = 0
    seams: int = 0

    def content(self, content: Content) -> str:
        """Take in some content's media and unknown blocks, and return its text."""
        if not isinstance(content, list):
            return content or ""
        self.seams += max(0, len(content) - 1)
        texts = []
        for block in content:
            if (text := text_in(block)) is not None:
                texts.append(text)
                self.fields(block, _TEXT_FIELDS)
            elif media := media_in(block):
                self.media.append(media)
            else:
                self.unknown(block)
        return "\n".join(filter(None, texts))

    def unknown(self, block: Block) -> None:
        self.opaque.append(block["type"])
        if block["type"] == "redacted_thinking":
            self.sealed += len(str(block.get("data")))
        else:
            self.fields(block, ("type",))

    def fields(self, holder: Block, known: Collection[str]) -> None:
        """Take in the fields that the format does not know, so that they are counted."""
        for key, value in holder.items():
            if key in known or key in UNCOUNTED or not value:
                continue
            if rest := edited_inside(self._readable(key, value), self.set_aside, key in _PROSE):
                self.opaque.append(rest if isinstance(rest, str) else compact(rest))

    def _readable(self, key: str, value: Any) -> Any:
        """A field's value without the encrypted data and the media in it, which have their own prices."""
        if isinstance(value, str) and (key in _SEALED or key.startswith("encrypted_")):
            self.sealed += len(value)
            return ""
        if isinstance(value, list):
            return [self._readable(key, item) for item in value]
        if not isinstance(value, dict):
            return value
        kind = value.get("type")
        if isinstance(kind, str) and kind_of(value) and payload_of(value) and (media := media_in(value)):
            self.media.append(media)
            return ""
        sealed = "data" if kind in ("redacted_thinking", "reasoning.encrypted") else None
        return {k: self._readable("signature" if k == sealed else k, item) for k, item in value.items()}

    def set_aside(self, part: Part, text: str) -> str:
        """Prose is counted as an edit sees it, without JSON's escapes."""
        self.opaque.append(text)
        return ""

    def view(self, role: Role, text: str = "", name: str | None = None, **flags: Any) -> View:
        parts = tuple(self.calls), tuple(self.results), tuple(self.media), tuple(self.opaque)
        return View(role, text, name, *parts, self.sealed, self.seams, **flags)


def identity(value: Any) -> str:
    """The same for two messages or blocks that say the same."""
    return record_id("", canonical(value))


def canonical(value: Any) -> Any:
    """A message without marks, empty fields and the difference between a string and one text block."""
    if isinstance(value, list):
        items = [canonical(item) for item in value]
        lone = items[0] if len(items) == 1 and isinstance(items[0], dict) else {}
        return (
            lone["text"]
            if lone.keys() == {"type", "text"} and lone["type"] in ("text", "input_text", "output_text")
            else items
        )
    if not isinstance(value, dict):
        return value
    said = {}
    for key, given in value.items():
        item = given if type(given) is str or key == "input" else canonical(given)
        if key not in _UNSAID and item not in (None, "", []):
            said[key] = item
    return said


def prefixed(message: Message, text: str, text_type: str = "text") -> Message:
    content = message.get("content")
    if not isinstance(content, list):
        return message | {"content": f"{text}\n\n{content}" if content else text}
    first = sum(block["type"] in ("tool_result", "compaction") for block in content)  # These must stay so.
    block = {"type": text_type, "text": f"{text}\n\n"}
    return message | {"content": [*content[:first], block, *content[first:]]}


def joined(messages: Sequence[Message], text_type: str = "text") -> Message:
    """The first message's fields win, and a name stays only if it is everyone's."""
    if len(messages) == 1:
        return messages[0]
    merged = {key: value for message in reversed(messages) for key, value in message.items()}
    if any(message.get("name") != merged.get("name") for message in messages):
        merged.pop("name")
    contents = [content for message in messages if (content := message.get("content"))]
    if all(isinstance(content, str) for content in contents):
        return merged | {"content": "\n\n".join(contents)}
    return merged | {"content": [block for content in contents for block in blocks_of(content, text_type)]}


def edited_text(content: Content, edit: Edit, media: bool, text_type: str = "text") -> Content:
    """Content with each text edited on its own. A block that is left empty goes."""
    if not isinstance(content, list):
        return content and edit("text", content)
    return [new for block in content if (new := edited_block(block, edit, media, text_type))]


def edited_block(block: Block, edit: Edit, media: bool, text_type: str = "text") -> Block | None:
    if (text := text_in(block)) is not None:
        return _with_text(block, edit("text", text)) if text else block
    if block["type"] in THINKING:
        return (
            block
            if is_kept(edit, block.get("thinking") or block.get("signature") or block.get("data"))
            else None
        )
    if not media and (kind_of(block) or removes_all(edit)):
        return _noted(block, text_type)
    return block if block.get("signature") else edited_inside(block, edit)


def removes_all(edit: Edit) -> bool:
    """Whether an edit replaces any text at all, as for an expired message."""
    return edit("whole", " ") != " "


def edited_inside(value: Any, edit: Edit, is_prose: bool = False) -> Any:
    """A block of a kind that we do not read, such as a document or a patch, with its prose edited."""
    if isinstance(value, list):
        return [edited_inside(item, edit, is_prose) for item in value]
    if isinstance(value, dict):
        keys = _PROSE | {"data"} if value.get("type") == "text" else _PROSE
        return {key: edited_inside(item, edit, key in keys) for key, item in value.items()}
    return edit("result", value) if is_prose and value and isinstance(value, str) else value


def edited_result(content: Content, edit: Edit, media: bool, text_type: str = "text") -> Content:
    """A result with its text edited as one piece, which stands where its first text stood."""
    if not isinstance(content, list):
        return content and edit("result", content)
    texts = [i for i, block in enumerate(content) if text_in(block) is not None]
    old = "\n".join(filter(None, map(text_in, content)))
    if (new := edit("result", old)) != old:
        first = texts[0] if texts else 0
        marks = {
            key: block[key] for block in content for key in sorted(MARKS & block.keys()) if text_in(block)
        }
        rest = [block for block in content[first:] if text_in(block) is None]
        content = content[:first] + [block | marks for block in blocks_of(new, text_type)] + rest
    blocks = (b if text_in(b) is not None else edited_block(b, edit, media, text_type) for b in content)
    return [block for block in blocks if block] or ""


def is_kept(edit: Edit, reasoning: Any) -> bool:
    """Whether an edit leaves alone something that can only stay whole or go."""
    text = reasoning if isinstance(reasoning, str) else compact(reasoning)
    return edit("reasoning", text) == text


def without_reasoning(part: Part, text: str) -> str:
    """The edit that removes reasoning."""
    return "" if part == "reasoning" else text


def edited_arguments(text: str, edit: Edit) -> str:
    """An edit that knows nothing of JSON, such as a mask over a number, still leaves JSON."""
    new = edit("arguments", text)
    return text if new == text else valid_arguments(new)


def edited_input(text: str, edit: Edit) -> str:
    """A custom tool's free text, which an edit sees as the arguments `{"input": text}`."""
    new = edited_arguments(compact({"input": text}), edit)
    value = json.loads(new)
    return value["input"] if isinstance(value, dict) and isinstance(value.get("input"), str) else new


def without_empty(content: Content) -> Content:
    """Content without its empty text blocks."""
    if not isinstance(content, list):
        return content
    return [block for block in content if text_in(block) != ""]


def is_plain(message: Message) -> bool:
    """Whether a message is text and no more, so that joining it to another loses nothing."""
    said = message["content"] if isinstance(message.get("content"), list) else []
    return _PLAIN.issuperset(message) and all("text" in block for block in said)


def thinks(content: Content) -> bool:
    return isinstance(content, list) and any(block["type"] in THINKING for block in content)


def has_substance(content: Content) -> bool:
    """Whether there is more than reasoning, which no provider takes as a message."""
    return any(block["type"] not in THINKING for block in blocks_of(content))


def same_or(message: Message, changed: Message) -> Message:
    return message if changed == message else changed


def _with_text(block: Block, text: str) -> Block | None:
    return block | {_TEXT_KEYS[block["type"]]: text} if text else None


def _noted(block: Block, text_type: str) -> Block:
    return text_block(f"[{kind_of(block) or block['type'][:40]} left out]", text_type)
