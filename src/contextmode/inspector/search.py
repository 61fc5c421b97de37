"""The page's two searches: for a session, and for why some text is not in a prompt."""

from contextmode.comparison.needs import prompt_text, squashed
from contextmode.compose.trace import Fate
from contextmode.errors import BudgetTooSmall
from contextmode.inspector.catalogues import Catalogue, Inspected, Listed
from contextmode.inspector.views import Choice, Json, fates_of
from contextmode.text.normalise import folded

_MOST_LISTED, _MOST_READ, _MOST_HITS = 100, 500, 20
_LONGEST_QUERY, _BEFORE, _AFTER, _WORD = 12, 40, 120, 15
_LARGER = (2, 4, 8)


def sessions(catalogue: Catalogue, query: str) -> Json:
    """Those whose name or user holds the words, or, among the latest, one of whose messages does."""
    words, found, unread = _words(query), [], False
    for number, listed in enumerate(catalogue.listed()):
        excerpt = None
        if not _holds(f"{listed.name} {listed.details.get('user') or ''}", words):
            unread = number >= _MOST_READ
            if unread or not (excerpt := _said(listed, words)):
                continue
        found.append({"id": listed.id, "name": listed.name, "excerpt": excerpt, **listed.details})
        if len(found) > _MOST_LISTED:
            break
    more = len(found) > _MOST_LISTED
    return {"sessions": found[:_MOST_LISTED], "more": more, "read": _MOST_READ if unread else None}


def why(conversation: Inspected, choice: Choice, query: str) -> Json:
    """The messages that hold the words, each with its fate and a budget that would bring it in."""
    prompt, words = conversation.prompt(*choice), _words(query)
    holders = [p for p, record in enumerate(conversation.records) if words and _holds(record.content, words)]
    earlier = [position for position in holders if position < choice.at]
    listed = sorted([*earlier[-_MOST_HITS:], *holders[len(earlier) :]][:_MOST_HITS])
    fates = fates_of(prompt)
    missing = {p for p in listed if p < choice.at and fates[p].fate not in ("kept", "recalled")}
    budgets = _budgets(conversation, choice._replace(budget=prompt.budget), missing)
    sent = prompt_text(prompt, conversation.format) + squashed(str(prompt.system or ""))
    withheld = not all(squashed(word) in sent for word in words)
    hits = [
        {
            "position": position,
            "role": conversation.records[position].role,
            "excerpt": _excerpt(conversation.records[position].content, words),
            "budget": budgets.get(position),
            **_fate(fates, position, withheld=withheld),
        }
        for position in listed
    ]
    counts = {"count": len(holders), "earlier": len(earlier)}
    return {"in_prompt": squashed(query) in sent, "hits": hits, **counts}


def _fate(fates: list[Fate], position: int, *, withheld: bool) -> Json:
    if position >= len(fates):
        return {"fate": "later", "reason": "it had not been said yet"}
    fate, reason = fates[position].fate, fates[position].reason
    if withheld and fate != "left out":
        reason += ", but these words were cut from it, or masked as forgotten"
    return {"fate": fate, "reason": reason}


def _budgets(conversation: Inspected, choice: Choice, missing: set[int]) -> dict[int, int]:
    """For each message, the first of some larger budgets at which it is kept whole or recalled."""
    found: dict[int, int] = {}
    for budget in (factor * (choice.budget or 0) for factor in _LARGER):
        if len(found) == len(missing):
            break
        try:
            trace = conversation.prompt(choice.at, budget, choice.mode).trace
        except BudgetTooSmall:
            continue
        recalled = {line.position for line in trace.lines if line.part == "recall"}
        found = {p: budget for p in missing if p in recalled or trace.shown.get(p) is False} | found
    return found


def _words(query: str) -> list[str]:
    return folded(query).split()[:_LONGEST_QUERY]


def _holds(text: str, words: list[str]) -> bool:
    text = folded(text)
    return all(word in text for word in words)


def _said(listed: Listed, words: list[str]) -> str | None:
    texts = (record.content for record in listed.records() if record.chained)
    return next((_excerpt(text, words) for text in texts if _holds(text, words)), None)


def _excerpt(text: str, words: list[str]) -> str:
    start = max(0, min(folded(text).find(words[0]), len(text)) - _BEFORE)
    stop = start + _BEFORE + _AFTER
    start += text[start : start + _WORD].find(" ") + 1 if start else 0
    return "…" * (start > 0) + " ".join(text[start:stop].split()) + "…" * (stop < len(text))
