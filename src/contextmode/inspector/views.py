"""What the page shows of a conversation, as JSON values."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from contextmode.comparison.transcripts import calls_in
from contextmode.compose.blocks import Line
from contextmode.compose.prompt import Prompt
from contextmode.compose.trace import Fate
from contextmode.entries import text_of
from contextmode.errors import BudgetTooSmall
from contextmode.inspector.catalogues import Inspected
from contextmode.policy import MODES
from contextmode.text.quoting import CLOSE, OPEN

Json = dict[str, Any]

_ALL_CHARTED, _SAMPLE = 600, 150
_MOST_SHOWN, _CLIP = 150, 1500
_SHORT_GAP = 2
_MARGIN = re.compile(r"(?<=\n)(?! )")
"""Where an entry of a quoted block starts: its further lines are indented."""


class Choice(NamedTuple):
    """What the viewer has chosen. None leaves a setting as it was."""

    at: int
    budget: int | None = None
    mode: str | None = None


def outline(conversation: Inspected) -> Json:
    """Each call's length and turn."""
    turns = [*accumulate(int(record.role == "user") for record in conversation.records)]
    calls = [{"at": at, "turn": turns[at - 1]} for at in _calls(conversation)]
    sizes = {"messages": len(turns), "charted": len(_charted(len(calls)))}
    return {"name": conversation.name, "calls": calls, "modes": MODES, **sizes}


def chart(
    conversation: Inspected, budget: int | None, mode: str | None, abandoned: Callable[[], bool]
) -> Json:
    """A point for each charted call that a prompt fits."""
    conversation = conversation.apart()
    calls, points = _calls(conversation), []
    for call in _charted(len(calls)):
        if abandoned():
            break
        try:
            prompt = conversation.prompt(calls[call], budget, mode)
        except BudgetTooSmall:
            continue
        sizes = {"tokens": prompt.tokens, "full": prompt.full_tokens, "budget": prompt.budget}
        points.append({"call": call, "mode": prompt.mode, "event": prompt.trace.cache_break, **sizes})
    return {"points": points}


def turn(conversation: Inspected, choice: Choice) -> Json:
    prompt, record = conversation.prompt(*choice), conversation.recorded(choice.at)
    fates = fates_of(prompt)
    positions = {fate.index: position for position, fate in enumerate(fates)}
    replies = range(choice.at, len(conversation.records))
    end = next((p for p in replies if conversation.records[p].role != "assistant"), replies.stop)
    return {
        **{name: getattr(prompt, name) for name in ("mode", "tokens", "budget", "full_tokens", "estimated")},
        "reason": prompt.trace.reason,
        "cache_break": prompt.trace.cache_break,
        "sections": prompt.trace.sections,
        "recorded": record and {name: record.metadata[name] for name in ("tokens", "mode", "agent")},
        "fates": _runs(fates),
        "messages": messages(conversation, [*_notable(prompt, fates), *range(choice.at, end)]),
        "prompt": list(_sent(conversation, prompt, positions)),
        "request": {"messages": prompt.messages} | ({"system": prompt.system} if prompt.system else {}),
        "documents": [asdict(passage) for passage in prompt.sources],
        "slots": _slots(conversation, choice.at),
    }


def messages(conversation: Inspected, positions: Iterable[int], *, whole: bool = False) -> list[Json]:
    found = []
    for position in positions:
        record = conversation.records[position]
        view, text = conversation.format.view(record.message or {}), record.content
        found.append(
            {
                "position": position,
                "role": record.role,
                "name": view.name,
                "time": record.created_at and record.created_at.isoformat(),
                "text": text if whole else text[:_CLIP],
                "clipped": not whole and len(text) > _CLIP,
                "code": bool(view.calls or view.results),
                "media": [media.kind for media in view.media],
            }
        )
    return found


def fates_of(prompt: Prompt) -> list[Fate]:
    """Indexed by position, so without the system messages."""
    return [fate for fate in prompt.trace.fates() if fate.role != "system"]


def _calls(conversation: Inspected) -> list[int]:
    return calls_in(conversation.records) or [len(conversation.records)]


def _charted(calls: int) -> Sequence[int]:
    """Every call, or for a long conversation an even sample with the first and the last."""
    if calls <= _ALL_CHARTED:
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


def _sent(conversation: Inspected, prompt: Prompt, positions: dict[int, int]) -> Iterator[Json]:
    """The prompt's messages, with each quoted entry tied to its source."""
    lines: dict[str, list[Line]] = {}
    for line in sorted(prompt.trace.lines, key=lambda line: -line.order):
        lines.setdefault(line.text, []).append(line)
    apart = conversation.format.parse({"role": "system", "content": prompt.system}) if prompt.system else []
    for message, origin in zip([*apart, *prompt.messages], [None] * len(apart) + prompt.origins, strict=True):
        view = conversation.format.view(message)
        text, blocks = text_of(view), list[list[Json]]()
        while view.role == "user" and text.startswith(f"{OPEN}\n") and len(blocks) < 2:
            block, closed, rest = text.partition(f"\n{CLOSE}")
            if not closed:
                break
            blocks.append([_entry(entry, lines, prompt) for entry in _MARGIN.split(block + closed)])
            text = rest.lstrip("\n")
        yield {
            "role": view.role,
            "name": view.name,
            "position": None if origin is None else positions.get(origin),
            "blocks": blocks,
            "text": text,
            "code": bool(view.calls or view.results),
            "media": [media.kind for media in view.media],
        }


def _entry(text: str, lines: dict[str, list[Line]], prompt: Prompt) -> Json:
    """One entry of a block, and what it links to. Its line is taken from `lines`, as texts can repeat."""
    entry: Json = {"text": text.removesuffix("\n")}
    if not lines.get(text):
        return entry
    line = lines[text].pop()
    if line.part == "knowledge":
        shown = sorted(each.order for each in prompt.trace.lines if each.part == "knowledge")
        entry["document"] = shown.index(line.order)
    elif line.part == "memory" and line.position is None:
        entry["elsewhere"] = line.words.partition(": ")[2] if not line.source else line.words
    elif line.position is not None and line.position >= 0:
        entry["source"] = [line.position, line.position]
    elif line.part == "summary":
        entry["source"] = [0, prompt.trace.summarised - 1]
    return entry | {"part": line.part}


def _slots(conversation: Inspected, at: int) -> list[Json]:
    names = ("slot", "key", "value", "status", "version", "position", "by", "speaker", "idle")
    with conversation.fold(at) as fold:
        return [{name: getattr(item, name) for name in names} for item in fold.memory.versions(at)]
