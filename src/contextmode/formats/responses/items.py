"""The items that are neither messages nor calls that the client answers."""

from collections.abc import Iterator
from typing import Any

from contextmode.formats import content
from contextmode.formats.streams import objects
from contextmode.formats.view import LOADED, SUMMARY
from contextmode.records import Message

_LATEST_ONLY = {"compaction": SUMMARY} | {
    kind: kind for kind in ("current_time_reminder", "reasoning_deadline")
}
_IN_A_TURN = ("reasoning", "item_reference", "program", "mcp_approval_request", "mcp_approval_response")


def ties(item: Message, kind: str) -> dict[str, Any]:
    """The fields of the item's view that say what it stays with."""
    if kind == "reasoning":
        return {"leads": True}
    if kind == "compaction_trigger":
        return {"aside": True, "asks_summary": True}
    fields: dict[str, Any] = {"aside": True, "unpaired": kind == "item_reference"}
    call = str(item.get("call_id") or kind.removesuffix("_output").removesuffix("_call"))
    if kind.endswith("_output"):
        fields["needs"] = (call,)
    elif kind == "mcp_approval_request":
        fields["gives"] = (str(item.get("id")),)
    elif request := item.get("approval_request_id"):
        fields["needs"] = (str(request),)
    elif "call_id" in item or kind == "tool_search_call":
        fields["gives"] = (call,)
    if kind == "tool_search_output":
        fields["loads"] = tuple(_names(item.get("tools")))
        fields["lasts"] = LOADED + content.identity(item.get("tools"))
    elif kind == "agent_message":  # The latest from each agent may be this one's task.
        return fields | {"lasts": f"agent {item.get('author')}"}
    elif not _is_in_a_turn(item, kind):
        said = {key: value for key, value in item.items() if key != "id"}
        fields["lasts"] = _LATEST_ONLY.get(kind) or content.identity(said)
    return fields | {"whole": "lasts" in fields or kind == "program"}


def _is_in_a_turn(item: Message, kind: str) -> bool:
    """Any other item, known or not, may set something for the rest of the conversation."""
    return kind in _IN_A_TURN or kind.endswith(("_call", "_output")) or "call_id" in item


def _names(tools: Any) -> Iterator[str]:
    for tool in objects(tools):
        yield from _names(tool["tools"]) if "tools" in tool else [str(tool.get("name"))]
