"""Checks that every format makes on what it is given."""

import json
from collections.abc import Collection
from typing import Any, NoReturn

from contextmode import formats
from contextmode.errors import InvalidMessage
from contextmode.formats.fields import OWN_FIELDS, described, plain
from contextmode.records import Message
from contextmode.text.normalise import folded

_BESIDE_CONTENT = OWN_FIELDS | {"role", "name", "type", "id", "status"}
_SETTINGS = {"output_config", "clear_at", "tools"}
_FOR_CONTENT = ("content", "contents", "text", "parts", "message", "value", "body", "result")


def block_types(message: Message) -> set[str]:
    """Those of a message that has not been checked yet."""
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    return {str(block.get("type")) for block in blocks if isinstance(block, dict)}


def copied(raw: Any, format: str) -> Message:
    """A plain copy of what should be a message or a response in `format`."""
    value = plain({"role": "user", "content": raw} if isinstance(raw, str) else raw)
    if not isinstance(value, dict):
        raise InvalidMessage(f"It must be text, or a dict with a role and content, not {described(value)}.")
    if (found := formats.format_of(value)) and found.name != format:
        raise InvalidMessage(f'It is in the {found.title} format. Pass format="{found.name}".')
    return value


def check_role(message: Message, roles: Collection[str]) -> None:
    """Put a fresh copy's role in lower case, or refuse it."""
    role = message.get("role")
    if isinstance(role, str) and (spelled := role if role in roles else folded(role).strip()) in roles:
        message["role"] = spelled
        return
    choices = f"A role is one of {', '.join(roles)}."
    if "role" in message:
        raise InvalidMessage(f"Its role is {described(role)}. {choices}")
    raise InvalidMessage(
        f"It has no role. {choices} Give a whole message or response, not a choice or a content block; "
        "a framework's own messages go through its integration."
    )


def check_content(holder: Message, key: str = "content", text_type: str = "text") -> None:
    """Check a fresh copy's content. A bare string among its blocks becomes a block."""
    content = holder.get(key)
    if key not in holder and (misplaced := _misplaced(holder)):
        raise InvalidMessage(f"It has no {key}. Put its text under {key!r}, not {described(misplaced)}.")
    if content is None or isinstance(content, str):
        return
    if not isinstance(content, list):
        raise InvalidMessage(f"Its {key} must be text or a list of blocks, not {described(content)}.")
    for i, block in enumerate(content):
        if isinstance(block, str):
            block = content[i] = {"type": text_type, "text": block}
        need(block, "type", f"{key}[{i}]")
        if block["type"] in ("text", "input_text", "output_text"):
            need(block, "text", f"{key}[{i}]")


def _misplaced(holder: Message) -> str | None:
    """The field that holds the words of a message without content, which would pass for an empty one."""
    if holder.get("role") in ("user", "system", "developer"):  # They have nothing else to bring.
        known = _BESIDE_CONTENT if holder["role"] == "user" else _BESIDE_CONTENT | _SETTINGS
        return next((key for key, value in holder.items() if value and key not in known), None)
    return next((key for key, value in holder.items() if value and key.lower() in _FOR_CONTENT), None)


def need(holder: Any, key: str, place: str) -> None:
    """Refuse a part of a message unless it is an object with text under `key`."""
    if not isinstance(holder, dict):
        raise InvalidMessage(f"Its {place} must be an object, not {described(holder)}.")
    if key not in holder:
        raise InvalidMessage(f"Its {place} has no {key}.")
    if not isinstance(holder[key], str):
        raise InvalidMessage(f"The {key} of its {place} must be text, not {described(holder[key])}.")


def check_arguments(call: Message) -> None:
    """Write a fresh copy's arguments as JSON text, where they came as an object or not at all."""
    if not isinstance(arguments := call.get("arguments"), str):
        call["arguments"] = json.dumps({} if arguments is None else arguments, ensure_ascii=False)


def is_json(text: str) -> bool:
    try:
        _STRICT.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def valid_arguments(text: str) -> str:
    """Arguments that are JSON. Broken ones are kept as a string, so the model sees what it wrote."""
    if is_json(text):
        return text
    return json.dumps({"invalid_json": text}, ensure_ascii=False) if text.strip() else "{}"


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


_STRICT = json.JSONDecoder(parse_constant=_refuse)
