"""Why something was left out: where its words were said, and what it takes to bring them into a prompt."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from contextmode.compose.prompt import Prompt
from contextmode.compose.trace import Fate
from contextmode.errors import BudgetTooSmall
from contextmode.inspector.branches import branches
from contextmode.inspector.catalogues import Inspected
from contextmode.inspector.fates import LEFT_OUT, fates_of
from contextmode.inspector.matching import strictest
from contextmode.inspector.sent import sent
from contextmode.inspector.views import Choice, Json
from contextmode.text.normalise import narrowed

_MOST_HITS, _MOST_SCANNED = 20, 16
_HANDLE = re.compile(r"#\s*(\d{1,9})")
_ROUND = [digits * 10**power for power in range(7) for digits in range(10, 100)]
"""The budgets that are tried: those of two significant digits."""


class _Piece(NamedTuple):
    """A part of a prompt."""

    place: str
    position: int | None
    """Of the message that it is, or quotes."""
    text: str


class _Asked:
    """A question about one prompt."""

    def __init__(self, conversation: Inspected, choice: Choice, typed: str) -> None:
        self._conversation, self._tools = conversation, conversation.settings(choice.at)[1] or ()
        self.prompt = conversation.prompt(*choice)
        self.pieces = [*self._pieces(self.prompt)]
        named = _HANDLE.fullmatch(narrowed(typed).strip())
        is_handle = named and 0 < int(named[1]) <= len(conversation.records)
        self.position = int(named[1]) - 1 if named and is_handle else None
        """Of the message that it names by its handle."""
        with conversation.fold(choice.at) as fold:
            self.facts = [item for item in fold.memory.versions(choice.at) if item.by == "application"]
        self.branches = [*branches(conversation.tail())]
        said = (record.content for branch in self.branches for record in branch.own)
        texts = [*said, *(piece.text for piece in self.pieces), *(item.line for item in self.facts)]
        self.query = strictest(typed, texts)

    def is_met(self, prompt: Prompt) -> bool:
        """Whether a prompt has the words, or all of the named message."""
        if self.position is None:
            return any(self.query.is_in(piece.text) for piece in self._pieces(prompt))
        quoted = any(line.whole and line.position == self.position for line in prompt.trace.lines)
        return quoted or prompt.trace.shown.get(self.position) is False

    def _pieces(self, prompt: Prompt) -> Iterator[_Piece]:
        for tool in self._tools:
            yield _Piece("the tools", None, json.dumps(tool, ensure_ascii=False))
        for message in sent(self._conversation, prompt):
            place = "the system prompt" if message["role"] == "system" else "the messages"
            for part in message["parts"]:
                if "text" in part:
                    yield _Piece(place, message["position"], part["text"])
                for entry in part.get("entries", ()):
                    section = f"the {entry['part']} section" if "part" in entry else "a block's own lines"
                    yield _Piece(section, entry.get("source", [None])[0], entry["text"])


def answer(conversation: Inspected, choice: Choice, typed: str) -> Json:
    """Where the prompt has the words, and the messages that hold them, each with its fate."""
    asked, records = _Asked(conversation, choice, typed), conversation.records
    query, fates = asked.query, fates_of(asked.prompt.trace)
    holders = [position for position, record in enumerate(records) if query.is_in(record.content)]
    earlier = bisect_left(holders, choice.at)
    listed = holders[max(0, earlier - _MOST_HITS) :][:_MOST_HITS]
    found = [piece for piece in asked.pieces if query.is_in(piece.text)]
    showing = {piece.position for piece in found}

    def hit(position: int, *, withheld: bool) -> Json:
        said = {"position": position, "role": records[position].role}
        return said | {"excerpt": query.excerpt(records[position].content)} | _fate(fates, position, withheld)

    is_missing = earlier > 0 if asked.position is None else asked.position < choice.at
    return {
        "named": None if asked.position is None else hit(asked.position, withheld=False),
        "kind": query.kind,
        "places": [*dict.fromkeys(piece.place for piece in found)],
        "hits": [hit(position, withheld=position not in showing) for position in listed],
        "count": len(holders),
        "earlier": earlier,
        "facts": [
            {"text": item.line, "status": item.status} for item in asked.facts if query.is_in(item.line)
        ],
        "elsewhere": [*islice(_on_other_branches(asked, conversation), _MOST_HITS)],
        "missing": is_missing and not asked.is_met(asked.prompt),
    }


def remedy(conversation: Inspected, choice: Choice, typed: str) -> Json:
    """About the smallest larger budget whose prompt has the words, and whether that is the whole history."""
    asked = _Asked(conversation, choice, typed)
    # Documents and the application's context come on top of the history.
    least, most = asked.prompt.budget, asked.prompt.full_tokens + asked.prompt.tokens
    budgets = _ROUND[bisect_left(_ROUND, least + 1) : bisect_left(_ROUND, max(least + 1, most)) + 1]

    @cache
    def met(budget: int) -> Prompt | None:
        try:
            prompt = conversation.prompt(choice.at, budget, choice.mode)
        except BudgetTooSmall:
            return None
        return prompt if asked.is_met(prompt) else None

    budget = _first(budgets, met)
    if not (budget and (prompt := met(budget))):
        return {"budget": None}
    trace = prompt.trace
    return {
        "budget": prompt.budget,
        "whole": len(trace.shown) == trace.length and not any(trace.shown.values()),
    }


def _first(budgets: list[int], met: Callable[[int], object]) -> int | None:
    """A larger budget may lose what a smaller one held. So scan upwards, and bisect only the last stride."""
    stride = -(-len(budgets) // _MOST_SCANNED) or 1
    for start in range(0, len(budgets), stride):
        some = budgets[start : start + stride]
        if met(some[-1]):
            return some[bisect_left(some, True, hi=len(some) - 1, key=lambda budget: bool(met(budget)))]
    return None


def _fate(fates: list[Fate], position: int, withheld: bool) -> Json:
    if position >= len(fates):
        return {"fate": "later", "reason": "it had not been said yet"}
    fate, reason = fates[position].fate, fates[position].reason
    if withheld and fate != LEFT_OUT:
        reason += ", but these words were cut from it, or masked as forgotten"
    return {"fate": fate, "reason": reason}


def _on_other_branches(asked: _Asked, conversation: Inspected) -> Iterator[Json]:
    query, here = asked.query, {record.id for record in conversation.records}
    for branch in asked.branches:
        for position, record in enumerate(branch.own, branch.start):
            if record.id not in here and query.is_in(record.content):
                said = {"position": position, "role": record.role, "excerpt": query.excerpt(record.content)}
                yield {"branch": branch.id, **said}
