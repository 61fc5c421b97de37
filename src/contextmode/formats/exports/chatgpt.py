"""ChatGPT's `conversations.json`. A conversation is a tree: `mapping` holds its nodes, by id."""

import json
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats.streams import Json, as_object, objects
from contextmode.records import Message

_TEXT_FIELDS = ("text", "result", "user_profile", "user_instructions", "model_set_context")
_STANDING = ("user_editable_context", "model_editable_context")
"""Custom instructions and memories, which are filed as the user's and the assistant's messages."""
_REASONING = ("thoughts", "reasoning_recap")


def owns(value: Json) -> bool:
    nodes = as_object(value.get("mapping")).values()
    return any("message" in as_object(node) or "children" in as_object(node) for node in nodes)


def body(conversation: Json) -> Json:
    messages: list[Message] = []
    for node in _branch(conversation):
        saved = as_object(node.get("message"))
        content, author = as_object(saved.get("content")), as_object(saved.get("author"))
        kind, text, time = content.get("content_type"), _text(content), saved.get("create_time")
        role = "system" if kind in _STANDING else author.get("role")
        if role == "tool":
            _add_result(messages, str(author.get("name") or "tool"), text, time)
        elif role == "assistant" and saved.get("recipient") not in (None, "all"):
            messages.append(_call(len(messages), str(saved["recipient"]), text, time))
        elif text.strip() and kind not in _REASONING:
            messages.append({"role": role, "content": text, "created_at": time})
    return {"messages": messages}


def _branch(conversation: Json) -> list[Json]:
    """The nodes from the root to the current one. Edits and regenerated replies lie beside them."""
    nodes = {id: as_object(node) for id, node in conversation["mapping"].items()}
    id, branch = conversation.get("current_node"), {}
    if str(id) not in nodes:
        parents = {str(node.get("parent")) for node in nodes.values()}
        id = max((id for id in nodes if id not in parents), key=lambda id: _time(nodes[id]), default=None)
    while isinstance(id, str) and id in nodes:
        if id in branch:
            raise InvalidMessage("Its mapping has a message that descends from itself.")
        branch[id], id = nodes[id], nodes[id].get("parent")
    return [*reversed(branch.values())]


def _time(node: Json) -> float:
    time = as_object(node.get("message")).get("create_time")
    return time if isinstance(time, int | float) else 0


def _text(content: Json) -> str:
    """The export has no pictures or sound, so each is named in its place."""
    parts = content["parts"] if isinstance(content.get("parts"), list) else []
    texts = [_part_text(part) for part in parts] + [content.get(name) for name in _TEXT_FIELDS]
    return "\n".join(text for text in texts if text and isinstance(text, str))


def _part_text(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return "[image]" if part.get("content_type") == "image_asset_pointer" else part.get("text")


def _call(number: int, name: str, text: str, time: Any) -> Message:
    function = {"name": name, "arguments": json.dumps({"input": text}, ensure_ascii=False)}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call], "created_at": time}


def _add_result(messages: list[Message], name: str, text: str, time: Any) -> None:
    """A tool may answer in several messages, or unasked, as the reader of an uploaded file does."""
    last = messages[-1] if messages else {}
    if last.get("role") == "tool":
        last["content"] = "\n".join(filter(None, (last["content"], text)))
    elif calls := objects(last.get("tool_calls")):
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": text, "created_at": time})
    elif text.strip():
        messages.append(_call(len(messages), name, "", time))
        _add_result(messages, name, text, time)
