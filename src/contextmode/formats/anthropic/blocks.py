"""What ties an Anthropic message to the rest of its conversation: server tools, summaries, loaded tools."""

from collections.abc import Iterator
from typing import Any

from contextmode.formats import content
from contextmode.formats.citations import is_citable
from contextmode.formats.content import Block
from contextmode.formats.streams import as_object, objects
from contextmode.formats.view import LOADED, SUMMARY

STANDING = frozenset({"compaction", "mcp_tool_listing", "tool_addition", "tool_removal", "container_upload"})
"""Blocks that hold for the rest of the conversation."""
_ORDINARY = frozenset({"text", "image", "tool_use", *content.THINKING})


def ties(blocks: list[Block]) -> dict[str, Any]:
    """The fields of the message's view that these blocks set."""
    blocks = [block for block in blocks if not _is_ordinary(block)]
    if not blocks:
        return {}
    called, answered = server_ids(blocks)
    callers = {str(block.get("id")): caller for block in blocks if (caller := _caller(block))}
    running = [
        b["tool_use_id"] for b in blocks if b["type"] == "tool_result" and b.get("status") == "running"
    ]
    loads = tuple(name for block in blocks for name in _loaded(block))
    return {
        "gives": (*sorted(called - answered), *running),
        "needs": tuple(sorted((answered | {*callers.values()}) - called)),
        "from_code": tuple(callers),
        "whole": bool(callers),
        "loads": loads,
        "lasts": _lasts([block for block in blocks if block["type"] in STANDING], loads),
        "citable": is_citable(blocks),
    }


def _is_ordinary(block: Block) -> bool:
    if block["type"] == "tool_result":
        return not (block.get("status") or isinstance(block.get("content"), list))
    return block["type"] in _ORDINARY and not (block.get("citations") or block.get("caller"))


def server_ids(blocks: list[Block]) -> tuple[set[str], set[str]]:
    """The ids of the calls of server tools among the blocks, and those that results answer."""
    return (
        {str(block.get("id")) for block in blocks if block["type"].endswith("_tool_use")},
        {str(block.get("tool_use_id")) for block in blocks if block["type"].endswith("_tool_result")},
    )


def _lasts(standing: list[Block], loads: tuple[str, ...]) -> str:
    if any(block["type"] == "compaction" and block.get("content") for block in standing):
        return SUMMARY
    standing = [block for block in standing if block["type"] != "compaction"]  # An empty one has failed.
    if standing:
        return content.identity([standing, sorted(loads)])
    return LOADED + " ".join(sorted(loads)) if loads else ""


def _caller(block: Block) -> str | None:
    """The id of the running code that made a call."""
    caller = as_object(block.get("caller")).get("tool_id")
    return caller if block["type"] == "tool_use" and isinstance(caller, str) else None


def _loaded(block: Block) -> Iterator[str]:
    found = block.get("content")
    references = objects(as_object(found).get("tool_references") or found)
    for change in (block, *objects(block.get("tool_changes"))):
        if change.get("type") == "tool_addition":
            references.append(as_object(change.get("tool")))
    return (str(r.get("tool_name") or r.get("name")) for r in references if r.get("type") == "tool_reference")
