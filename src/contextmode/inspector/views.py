"""What the page shows of a conversation, as JSON values."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import accumulate, groupby, islice
from typing import Any, NamedTuple

from contextmode.comparison.transcripts import calls_in
from contextmode.compose.prompt import Prompt
from contextmode.compose.trace import Fate, preview
from contextmode.inspector.branches import branches
from contextmode.inspector.catalogues import Inspected
from contextmode.inspector.fates import fates_of
from contextmode.inspector.sent import described, sent
from contextmode.policy import MODES
from contextmode.state.fold import Fold

Json = dict[str, Any]

MOST_REPLAYED = 1000
"""How many calls are built for a chart, or for a message's life."""
_SAMPLE = 150
_MOST_SHOWN, _CLIP = 150, 1500
_MOST_BRANCHES, _MOST_FILES = 100, 300
_SHORT_GAP = 2


class Choice(NamedTuple):
    """What the viewer has chosen. None leaves a setting as it was."""

    at: int
    budget: int | None = None
    mode: str | None = None


def outline(conversation: Inspected) -> Json:
    """Each call's length and turn, and the abandoned branches."""
    turns = [*accumulate(int(record.role == "user") for record in conversation.records)]
    calls = [{"at": at, "turn": turns[at - 1]} for at in calls_of(conversation)]
    tail, last = conversation.tail(), conversation.records[-1].id
    abandoned = (branch for branch in branches(tail) if branch.id)
    return {
        "name": conversation.name,
        "calls": calls,
        "modes": MODES,
        "messages": len(turns),
        "charted": len(charted(len(calls))),
        "branch": None if last == tail.head else last,
        "branches": [
            {"id": branch.id, "start": branch.start, "opening": preview(branch.own[0].content)}
            for branch in islice(abandoned, _MOST_BRANCHES)
        ],
    }


def turn(conversation: Inspected, choice: Choice) -> Json:
    prompt, record = conversation.prompt(*choice), conversation.recorded(choice.at)
    model, tools = conversation.settings(choice.at)
    fates = fates_of(prompt.trace)
    replies = range(choice.at, len(conversation.records))
    end = next((p for p in replies if conversation.records[p].role != "assistant"), replies.stop)
    forwarded = None if choice.budget or choice.mode else conversation.forwarded(choice.at)
    built = conversation.format.api.body_with(
        {"model": model} if model else {}, prompt.messages, prompt.system
    )
    with conversation.fold(choice.at) as fold:
        known = {"slots": _slots(fold, choice.at), "files": _files(fold, choice.at)}
    return {
        **{name: getattr(prompt, name) for name in ("mode", "tokens", "budget", "full_tokens", "estimated")},
        "reason": prompt.trace.reason,
        "cache_break": prompt.trace.cache_break,
        "sections": prompt.trace.sections,
        "recorded": record and {name: record.metadata[name] for name in ("tokens", "mode", "agent")},
        "forwarded": forwarded is not None,
        "fates": _runs(fates),
        "messages": messages(conversation, [*_notable(prompt, fates), *range(choice.at, end)]),
        "prompt": [*sent(conversation, prompt)],
        "request": (forwarded or built) | ({"tools": tools} if tools else {}),
        "documents": [asdict(passage) for passage in prompt.sources],
        **known,
    }


def messages(conversation: Inspected, positions: Iterable[int], *, whole: bool = False) -> list[Json]:
    found = []
    for position in positions:
        record = conversation.records[position]
        view, text = conversation.format.view(record.message or {}), record.content
        found.append(
            {
                **described(conversation, view, position),
                "time": record.created_at and record.created_at.isoformat(),
                "text": text if whole else text[:_CLIP],
                "clipped": not whole and len(text) > _CLIP,
            }
        )
    return found


def calls_of(conversation: Inspected) -> list[int]:
    return calls_in(conversation.records) or [len(conversation.records)]


def charted(calls: int) -> Sequence[int]:
    """Every call, or for a long conversation an even sample with the first and the last."""
    if calls <= MOST_REPLAYED:
        return range(calls)
    return [n * (calls - 1) // (_SAMPLE - 1) for n in range(_SAMPLE)]


def _runs(fates: list[Fate]) -> list[Json]:
    """Neighbours that share a fate, as one range: thousands of messages may be left out alike."""
    runs, stop = [], 0
    for (fate, reason, score), run in groupby(fates, lambda f: (f.fate, f.reason, f.score)):
        start, stop = stop, stop + sum(1 for _ in run)
        runs.append({"start": start, "stop": stop, "fate": fate, "reason": reason, "score": score})
    return runs


def _notable(prompt: Prompt, fates: list[Fate]) -> list[int]:
    """The messages that the page opens with: the latest of those in the prompt, and short gaps among them."""
    quoted = {line.position for line in prompt.trace.lines}
    found: list[int] = []
    for shown, group in groupby(range(len(fates)), lambda p: p in quoted or p in prompt.trace.shown):
        run = list(group)
        found += run if shown or len(run) <= _SHORT_GAP else []
    return found[-_MOST_SHOWN:]


def _slots(fold: Fold, at: int) -> list[Json]:
    names = ("slot", "key", "value", "status", "version", "position", "by", "speaker", "idle")
    return [{name: getattr(item, name) for name in names} for item in fold.memory.versions(at)]


def _files(fold: Fold, at: int) -> list[Json]:
    """Those that the agent has read or changed, the latest first."""
    return [
        {
            "path": file.path,
            "state": "deleted" if file.deleted else "read" if file.changed is None else "changed",
            "position": max(file.visits, default=None) if file.changed is None else file.changed,
            "lines": sum(len(excerpt.rows) for excerpt in file.excerpts),
            "whole": file.whole,
            "doubt": file.doubt and file.doubt.position,
        }
        for file in islice(reversed(fold.workspace(at).files.values()), _MOST_FILES)
    ]
