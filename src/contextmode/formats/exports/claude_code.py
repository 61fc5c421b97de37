"""Claude Code's session logs. Lines form a tree by `parentUuid`, and a reply has a line for each block.

The log holds neither the system prompt nor the tools.
"""

from collections.abc import Sequence
from typing import Any

from contextmode.formats.streams import Json, as_object, objects
from contextmode.records import Message

_OWN_KEYS = ("parentUuid", "leafUuid", "sessionId", "isSnapshotUpdate")
_SYNTHETIC = "<synthetic>"
"""In place of a model's name, on an error or a notice that no model wrote."""


def owns(line: Json) -> bool:
    return "type" in line and any(key in line for key in _OWN_KEYS)


def body(lines: Sequence[Json]) -> Json:
    entries: dict[str, Json] = {}
    for line in lines:  # A resumed session may repeat lines.
        if isinstance(line.get("uuid"), str):
            entries.setdefault(line["uuid"], line)
    # A subagent's lines are a conversation only in a file of their own.
    own = [each for each in entries.values() if not each.get("isSidechain")] or [*entries.values()]
    blocks: dict[str, list[Json]] = {}
    results: dict[str, tuple[Json, Any]] = {}
    for entry in own:
        said = _message(entry).get("content")
        content = [{"type": "text", "text": said}] if isinstance(said, str) else objects(said)
        if entry.get("type") == "assistant":
            blocks.setdefault(_reply_id(entry), []).extend(content)
        answers = (block for block in content if block.get("type") == "tool_result")
        results |= {str(block.get("tool_use_id")): (block, entry.get("timestamp")) for block in answers}

    messages: list[Message] = []
    model = None
    for entry in _branch(own):
        if entry.get("type") != "assistant":
            messages += _said(entry, is_first=not messages)
        elif _message(entry).get("model") != _SYNTHETIC and (reply := blocks.pop(_reply_id(entry), None)):
            # Parallel calls fork the tree, so blocks and results are found by id, and not along the branch.
            messages.append({"role": "assistant", "content": reply, "created_at": entry.get("timestamp")})
            calls = (str(block.get("id")) for block in reply if block.get("type") == "tool_use")
            if found := [results[id] for id in calls if id in results]:
                content = [block for block, _ in found]
                messages.append({"role": "user", "content": content, "created_at": found[-1][1]})
            model = _message(entry).get("model")
    return {"messages": messages, "model": model}


def _branch(entries: Sequence[Json]) -> list[Json]:
    """From the root to the last message. A compaction starts a new tree, which is joined to the old."""
    places = {entry["uuid"]: place for place, entry in enumerate(entries)}
    spoken = (place for place, entry in enumerate(entries) if entry.get("type") in ("user", "assistant"))
    place, branch = max(spoken, default=-1), []
    while place >= 0:
        branch.append(entry := entries[place])
        parent = entry.get("parentUuid") or entry.get("logicalParentUuid")
        if not parent and entry.get("subtype") != "compact_boundary":
            break
        place = min(places.get(str(parent), place), place - 1)  # The line above, if the parent was not saved.
    return branch[::-1]


def _said(entry: Json, *, is_first: bool) -> list[Message]:
    """What a line adds in the user's role, beside results. A summary counts only where it is first."""
    attachment, content = as_object(entry.get("attachment")), None
    if attachment.get("type") == "queued_command":  # It was typed while the agent was at work.
        content = attachment.get("prompt")
    elif entry.get("type") == "user" and (is_first or not entry.get("isCompactSummary")):
        content = _message(entry).get("content")
    if isinstance(content, list):
        content = [block for block in content if as_object(block).get("type") != "tool_result"]
    return [{"role": "user", "content": content, "created_at": entry.get("timestamp")}] if content else []


def _message(entry: Json) -> Json:
    return as_object(entry.get("message"))


def _reply_id(entry: Json) -> str:
    return str(_message(entry).get("id") or entry["uuid"])
