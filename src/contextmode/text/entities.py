"""Addresses, phones, ids, amounts, dates, emails and URLs, as verbatim spans with words that place them.

The patterns are in the `entities` cue tables, and dates come from `times`. Where spans overlap the longer
wins, and between equals the kind that comes first in `_KINDS`. A rule of the kind "not" claims words that
only look like an entity, and a "time" is given as a date.
"""

import re
from dataclasses import dataclass

from contextmode.text import cues
from contextmode.text.scanning import Scanned, longest, scanner
from contextmode.text.sentences import CLAUSE_END
from contextmode.text.terms import HAN
from contextmode.text.times import mentions

_KINDS = ("url", "email", "address", "amount", "date", "time", "phone", "not", "id")

Span = tuple[int, int, str]
_Ranked = tuple[int, int, int, str]

_REACH = 120
_WORDS_BEFORE, _WORDS_AFTER, _ENOUGH_WORDS = 9, 6, 2
# Two Chinese characters count as a word.
_WORD = re.compile(rf"[{HAN}]{{1,2}}|[^\W{HAN}][^\s{HAN}]*")
_EDGE = " \t\r\n,，、;；:：?？-–—"


@dataclass(frozen=True, slots=True)
class Entity:
    kind: str
    value: str
    start: int
    end: int
    phrase: str
    """The value with enough of the words around it to say whose or what it is."""


def entities(text: str) -> list[Entity]:
    """The text's entities in order. No two overlap."""
    scanned = Scanned(text)
    spans = _spans(scanned, _by_rules(scanned))
    found = []
    floor = 0
    for index, (start, end, kind) in enumerate(spans):
        ceiling = spans[index + 1][0] if index + 1 < len(spans) else len(text)
        first, floor = _phrase(text, spans[index], floor, ceiling)
        found.append(Entity(kind, text[start:end], start, end, text[first:floor]))
    return found


def _by_rules(text: Scanned) -> list[_Ranked]:
    ranked = []
    for rule, match in scanner("entities").matches(text):
        # A label ("order number", "电话") says more about a value than its shape does.
        labelled = "value" in match.re.groupindex
        start, end = match.span("value" if labelled else 0)
        ranked.append((-1 if labelled else _KINDS.index(rule.kind), start, end, rule.kind))
    return ranked


def _spans(scanned: Scanned, ranked: list[_Ranked]) -> list[Span]:
    ranked = ranked + [(_KINDS.index("date"), each.start, each.end, "date") for each in mentions(scanned)]
    if not ranked:
        return []
    spans: list[Span] = []
    for start, end, kind in longest(span[1:] for span in sorted(ranked)):
        if spans and _joins(scanned.cased, spans[-1], (start, end, kind)):
            before = spans.pop()
            spans.append((before[0], end, before[2] if kind == "time" else kind))
        elif kind != "not":
            spans.append((start, end, kind))
    return [(start, end, "date" if kind == "time" else kind) for start, end, kind in spans]


def _joins(text: str, before: Span, after: Span) -> bool:
    """Whether a day and a time of day belong together, as in "tomorrow at 3pm"."""
    if {before[2], after[2]} not in ({"date", "time"}, {"time"}) or after[0] - before[0] > _REACH:
        return False
    return cues.pattern("entities", "joint").fullmatch(text, before[1], after[0]) is not None


def _phrase(text: str, span: Span, floor: int, ceiling: int) -> tuple[int, int]:
    """The bounds of the entity's clause, cut short at its neighbours, and widened if it says too little."""
    start, end, kind = span
    first, before = _lead(text, max(floor, start - _REACH), start)
    last, after = end, 0
    # What an amount or a date is for tends to follow it.
    if before < _ENOUGH_WORDS or kind in ("amount", "date"):
        last, after = _tail(text, end, ceiling)
    if before + after < _ENOUGH_WORDS:  # As in "Send it to my office, 12 Main Street".
        reach = max(floor, first - _REACH)
        earlier, words = _lead(text, reach, reach + len(text[reach:first].rstrip(_EDGE)))
        first = earlier if words else first
    return first, last


def _lead(text: str, floor: int, start: int) -> tuple[int, int]:
    """Where the words that lead up to `start` begin, and how many they are."""
    for boundary in CLAUSE_END.finditer(text, floor, start):
        floor = boundary.end()
    if opening := cues.pattern("entities", "opening").match(text, floor, start):
        floor = opening.end()
    words = [word.start() for word in _WORD.finditer(text, floor, start)][-_WORDS_BEFORE:]
    return (words[0] if words else start), len(words)


def _tail(text: str, end: int, ceiling: int) -> tuple[int, int]:
    """Where the words that follow `end` stop, and how many they are."""
    limit = min(ceiling, end + _REACH)
    for boundary in (CLAUSE_END, cues.pattern("entities", "closing")):
        if found := boundary.search(text, end, limit):
            limit = found.start()
    if limit == ceiling < len(text):  # These words lead up to the next entity.
        return end, 0
    words = [word.end() for word in _WORD.finditer(text, end, limit)][:_WORDS_AFTER]
    return (words[-1] if words else end), len(words)
