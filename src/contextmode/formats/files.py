"""Conversations from files: a JSON array, a request body, JSON Lines, ShareGPT or an application's own."""

import json
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from contextmode.errors import InvalidMessage
from contextmode.formats import FORMATS, format_named, format_of, sharegpt
from contextmode.formats.exports import export_of, log_of
from contextmode.formats.fields import described, own_fields, plain
from contextmode.formats.format import Format
from contextmode.formats.streams import objects
from contextmode.records import Message

_HOLDERS = (*(format.api.messages_field for format in FORMATS.values()), "conversations", "conversation")
_MESSAGE_KEYS = frozenset({"role", "content", "from", "call_id"})
_NEXT = re.compile(r"[^ \t\r\n]").search


@dataclass(frozen=True, slots=True)
class Conversation:
    messages: list[Message]
    tools: list[Any] | None = None
    system: Any = None
    """A system prompt that the file gave apart from the messages, in a format that has it so."""
    model: str | None = None
    format: str = "chat"
    title: str | None = None
    from_agent: bool = False
    """Whether the file is a coding agent's log of a session."""


class _Placed(NamedTuple):
    place: str
    value: Any


def read_conversation(data: bytes, name: str, format: str | None = None) -> Conversation:
    """The one conversation in a file. `name` is what errors call the file."""
    first, *others = read_conversations(data, name, format)
    if others:
        raise InvalidMessage(f"{name} holds {len(others) + 1:,} conversations. Give a file with one of them.")
    return first


def read_conversations(data: bytes, name: str, format: str | None = None) -> list[Conversation]:
    """Every conversation in a file. Without `format`, each one's is told from its shape."""
    values = _read(_decoded(data, name), name)
    lines = [value for _, value in values]
    lines = objects(lines[0] if len(lines) == 1 and isinstance(lines[0], list) else lines)
    if log := next(filter(None, map(log_of, lines)), None):
        return [replace(_unpacked(name, log.body(lines), log.format), from_agent=True)]
    if len(values) == 1 and _is_conversation(only := values[0].value):
        is_many = isinstance(only, list) and only and _is_conversation(only[0])
        values = _numbered(name, "conversation", only) if is_many else [_Placed(name, only)]
    if not values:
        raise InvalidMessage(f"{name} is empty. It should hold messages as JSON or JSON Lines.")
    if not any(_is_conversation(value) or _is_message(value) for _, value in values):
        raise InvalidMessage(f"{name} holds no conversation: nothing in it has a `role` or `messages`.")
    if not _is_conversation(values[0].value):
        return [_conversation(name, {}, values, format)]
    found = [each for place, value in values if (each := _one(place, value, format))]
    if not found:
        raise InvalidMessage(f"{name} holds no messages.")
    return found


def _decoded(data: bytes, name: str) -> str:
    is_wide = data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))  # As PowerShell writes a command's output.
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidMessage(f"{name}, line {line}: It is not UTF-8. Save the file as UTF-8.") from None


def _read(text: str, name: str) -> list[_Placed]:
    """An agent that is at work may be halfway through its log's last line."""
    try:
        return [*_values(text, name)]
    except InvalidMessage:
        finished, _, last = text.rstrip().rpartition("\n")
        with suppress(InvalidMessage):
            values = [] if last.endswith("}") else [*_values(finished, name)]
            if any(log_of(value) for _, value in values):
                return values
        raise


def _values(text: str, name: str) -> Iterator[_Placed]:
    """One JSON value after another, which covers both a whole document and JSON Lines."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NEXT(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InvalidMessage(_syntax_error(error, name, line, start)) from None
        except RecursionError:
            raise InvalidMessage(f"{name}, line {line}: It is nested too deeply to read.") from None
        except ValueError:
            raise InvalidMessage(f"{name}, line {line}: It holds a number too long to read.") from None
        yield _Placed(f"{name}, line {line}", value)


def _syntax_error(error: json.JSONDecodeError, name: str, line: int, start: int) -> str:
    between = error.doc[start : error.pos].rstrip()
    if error.lineno > line and "\n" not in between and len(between) > 1:  # The next line is not at fault.
        return f"{name}, line {line}: It is not valid JSON: the line ends before its brackets are closed."
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    rest = error.doc[error.pos :].lstrip()
    if not rest:
        cause = "The file ends too early"
    elif rest.startswith(("```", "//", "/*", "#")):
        cause = f"Remove the {'Markdown fence' if rest[0] == '`' else 'comment'}"
    elif rest[0] in "]}" and between.endswith(","):
        cause = "Remove the comma before this bracket"
    return f"{name}, line {error.lineno}, column {error.colno}: It is not valid JSON. {cause}."


def _is_conversation(value: Any) -> bool:
    if isinstance(value, dict):
        is_said = "role" in value or "call_id" in value or sharegpt.is_turn(value)
        return not is_said and (any(key in value for key in _HOLDERS) or export_of(value) is not None)
    return isinstance(value, list)


def _is_message(value: Any) -> bool:
    """Whether it is meant as one, so that an error should say what it lacks."""
    if not isinstance(value, dict):
        return isinstance(value, str)
    return not _MESSAGE_KEYS.isdisjoint(value) or format_of(value) is not None


def _numbered(place: str, noun: str, values: Sequence[Any]) -> list[_Placed]:
    return [_Placed(f"{place}, {noun} {number}", value) for number, value in enumerate(values, 1)]


def _one(place: str, value: Any, format: str | None) -> Conversation | None:
    """None for a chat of an export in which nothing was said."""
    if not (export := export_of(value)):
        return _unpacked(place, value, format)
    try:
        body = export.body(value)
    except InvalidMessage as error:
        raise InvalidMessage(f"{place}: {error}") from None
    if all(message["role"] == "system" for message in body["messages"]):
        return None
    title = value.get(export.title_field)
    return replace(_unpacked(place, body, "chat"), title=title if isinstance(title, str) else None)


def _unpacked(place: str, value: Any, format: str | None) -> Conversation:
    if not _is_conversation(value):
        raise InvalidMessage(
            f"{place}: It is not a conversation, as the ones before it are. It needs `messages`."
        )
    body = {"messages": value} if isinstance(value, list) else value
    key = next(key for key in _HOLDERS if key in body)
    api = next((format.api for format in FORMATS.values() if format.api.messages_field == key), None)
    messages = api.messages(body) if api else body[key]
    if not isinstance(messages, list):
        raise InvalidMessage(f"{place}: `{key}` must be a list, not {described(messages)}.")
    return _conversation(place, body, _numbered(place, "message", messages), format)


def _conversation(place: str, body: Message, placed: list[_Placed], name: str | None) -> Conversation:
    format = format_named(name) if name else _format_in(body, [value for _, value in placed])
    system = next(filter(None, (each.api.system(body) for each in FORMATS.values())), None)
    if system is not None:
        placed = [_Placed(f"{place}, system prompt", {"role": "system", "content": system}), *placed]
    turns, messages = sharegpt.ShareGPT(), list[Message]()
    for where, value in placed:
        try:
            for message in format.parse(turns.message(value) if sharegpt.is_turn(value) else value):
                own_fields(message)
                messages.append(message)
        except InvalidMessage as error:
            raise InvalidMessage(f"{where}: {error}") from None
    system = messages.pop(0)["content"] if system is not None and format.system_apart else None
    if not messages:
        raise InvalidMessage(f"{place} holds no messages.")
    model = body["model"] if isinstance(body.get("model"), str) else None
    return Conversation(messages, _tools(place, format.api.tools(body)), system, model, format.name)


def _format_in(body: Message, messages: list[Any]) -> Format:
    by_body = (format for format in FORMATS.values() if format.api.owns(body))
    owners = set(map(format_of, messages))
    by_messages = (format for format in FORMATS.values() if format in owners)
    return next(by_messages, None) or next(by_body, FORMATS["chat"])


def _tools(place: str, tools: Any) -> list[Any] | None:
    try:
        tools = plain(json.loads(tools) if isinstance(tools, str) else tools)  # ShareGPT has them as text.
    except (ValueError, RecursionError, InvalidMessage) as error:
        raise InvalidMessage(f"{place}: `tools` cannot be read. {error}") from None
    if tools and not isinstance(tools, list):
        raise InvalidMessage(f"{place}: `tools` must be a list, not {described(tools)}.")
    return tools or None
