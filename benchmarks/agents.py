"""Suites made from recorded runs of coding agents. Unlike the product, they know each agent's arguments."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from judge import Message, size, squash, text_of
from suites import SYSTEM, Case, Suite, read

LARGE, SMALL = 32_000, 16_000
TELLING = 20
"""A line of fewer characters could stand anywhere."""
OLD_AND_NEW = {
    "old_string": "new_string",
    "oldString": "newString",
    "old_str": "new_str",
    "oldText": "newText",
}
PATCHED_FILE = re.compile(r"^\*\*\* \w+ File: (.+)", re.MULTILINE)


class Change(NamedTuple):
    old: frozenset[str]
    new: frozenset[str]


@dataclass
class Reply:
    """What one assistant message does."""

    changes: list[Change] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    plan: list[str] | None = None
    """The items still open, if it writes a list."""

    def note(self, arguments: dict[str, Any]) -> None:
        before = len(self.changes)
        patch = arguments.get("patchText") or arguments.get("input") or ""
        if "*** Begin Patch" in patch:
            removed, added = (re.findall(rf"^[{sign}](.*)", patch, re.MULTILINE) for sign in "-+")
            self.changes.append(Change(telling("\n".join(removed)), telling("\n".join(added))))
            self.files += PATCHED_FILE.findall(patch)
        for part in (arguments, *arguments.get("edits", ())):
            pairs = ((part[old], part.get(new) or "") for old, new in OLD_AND_NEW.items() if part.get(old))
            self.changes += [Change(telling(old), telling(new)) for old, new in pairs]
        if len(self.changes) > before or arguments.keys() & {"content", "file_text"}:
            self.files += filter(None, map(arguments.get, ("file_path", "filePath", "path")))
        if isinstance(items := arguments.get("todos") or arguments.get("plan"), list):
            self.plan = [
                each.get("content") or each["step"] for each in items if each["status"] != "completed"
            ]


class Run:
    def __init__(self, path: Path) -> None:
        log = read(path)
        self.log: list[Message] = log if log[0]["role"] == "system" else [SYSTEM, *log]
        self.replies = [Reply() for _ in self.log]
        for message, reply in zip(self.log, self.replies, strict=True):
            for call in message.get("tool_calls") or ():
                reply.note(json.loads(call["function"]["arguments"]))

    def requests(self, budget: int) -> list[int]:
        """The lengths at which the model was called with more than the budget holds."""
        totals = [0, *accumulate(size([message]) for message in self.log)]
        replies = [message["role"] == "assistant" for message in self.log]
        return [at for at in range(1, len(replies)) if totals[at] > budget and replies[at] > replies[at - 1]]


def telling(text: str) -> frozenset[str]:
    return frozenset(line for line in map(squash, text.split("\n")) if len(line) >= TELLING)


def recorded(folder: Path) -> Iterator[Run]:
    return map(Run, sorted(folder.glob("*.json")))


def edits(data: Path) -> Iterator[Case]:
    """Needed: the lines that the agent next edited, if the history shows them."""
    for run in recorded(data / "agents"):
        texts = [squash(text_of(message)) for message in run.log]
        whole, starts = "".join(texts), [0, *accumulate(map(len, texts))]
        # A line that turns up again was not replaced: the edit failed, or the line stands elsewhere too.
        replaced = [
            (at, frozenset(line for line in old - new if whole.find(line, starts[at + 1]) < 0), new - old)
            for at, reply in enumerate(run.replies)
            for old, new in reply.changes
        ]
        for at in run.requests(LARGE):
            edited = {line for change in run.replies[at].changes for line in change.old}
            needed = sorted(line for line in edited if whole.find(line, 0, starts[at]) >= 0)
            yield Case(
                run.log[:at], needed, replaced=[(o, n) for when, o, n in replaced if when < at and o and n]
            )


def standing(data: Path) -> Iterator[Case]:
    """Every fifth request. Needed: the user's short messages, the changed files' names and the open plan."""
    for run in recorded(data / "agents"):
        for at in run.requests(LARGE)[::5]:
            said = (text_of(message) for message in run.log[:at] if message["role"] == "user")
            typed = [text for text in said if TELLING <= len(text) <= 600 and not text.startswith(("<", "["))]
            names = {PurePosixPath(path).name for reply in run.replies[:at] for path in reply.files}
            plan = next((reply.plan for reply in reversed(run.replies[:at]) if reply.plan is not None), [])
            yield Case(run.log[:at], [*typed, *sorted(names), *plan])


def observed(data: Path) -> Iterator[Case]:
    """Every third request of an agent that sends output as user messages. Needed: its task, line by line."""
    for run in recorded(data / "observed"):
        task = sorted(telling(text_of(run.log[1])))
        yield from (Case(run.log[:at], task) for at in run.requests(SMALL)[::3])


AGENT_SUITES = {
    "edits": Suite(edits, LARGE, ("agents",), billed=True),
    "standing": Suite(standing, LARGE, ("agents",)),
    "observed": Suite(observed, SMALL, ("observed",)),
}
