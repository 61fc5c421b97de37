"""Addresses, phones, ids, amounts, dates, emails and URLs, as verbatim spans with words that place them.

The patterns are in the `entities` cue tables, and dates come from `times`. Where spans overlap the longer
wins, and between equals the kind that comes first in `KINDS`. A rule of the kind "not" claims words that
only look like an entity.
"""

import re
from dataclasses import dataclass

from contextmode.text import cues
from contextmode.text.scanning import longest, scanner
from contextmode.text.terms import HAN
from contextmode.text.times import mentions

KINDS = ("url", "email", "address", "amount", "date", "phone", "not", "id")

Span = tuple[int, int, str]

_REACH = 120
_WORDS_BEFORE, _WORDS_AFTER, _ENOUGH_WORDS = 9, 6, 2
# Two Chinese characters count as a word.
_WORD = re.compile(rf"[{HAN}]{{1,2}}|[^\W{HAN}][^\s{HAN}]*")
_CLAUSE_END = re.compile(
    r"[，。！？；\n]|[,;!?](?!\d)|\.(?<!\b(?:No|no|Mr|Ms|Dr)\.)(?<!Mrs\.)(?=\s|$)| [-–—] "
)
_EDGE = " \t\r\n,，、;；:：()（）-–—"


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
    spans = _spans(text)
    found = []
    for index, (start, end, kind) in enumerate(spans):
        floor = spans[index - 1][1] if index else 0
        ceiling = spans[index + 1][0] if index + 1 < len(spans) else len(text)
        found.append(Entity(kind, text[start:end], start, end, _phrase(text, spans[index], floor, ceiling)))
    return found


def _spans(text: str) -> list[Span]:
    ranked = [(KINDS.index("date"), mention.start, mention.end, "date") for mention in mentions(text)]
    for rule, match in scanner("entities").matches(text):
        # A label ("order number", "电话") says more about a value than its shape does.
        labelled = "value" in match.re.groupindex
        start, end = match.span("value" if labelled else 0)
        ranked.append((-1 if labelled else KINDS.index(rule.kind), start, end, rule.kind))
    spans: list[Span] = []
    for start, end, kind in longest(span[1:] for span in sorted(ranked)):
        if spans and kind == spans[-1][2] == "date" and _joins(text, spans[-1], start):
            spans[-1] = (spans[-1][0], end, kind)
        elif kind != "not":
            spans.append((start, end, kind))
    return spans


def _joins(text: str, before: Span, start: int) -> bool:
    """Whether a day and a time of day belong together, as in "tomorrow at 3pm"."""
    joint = cues.pattern("entities", "joint").fullmatch(text, before[1], start)
    return joint is not None and start - before[0] < _REACH


def _phrase(text: str, span: Span, floor: int, ceiling: int) -> str:
    """The entity's clause, cut short at its neighbours, and widened if it says too little."""
    start, end, kind = span
    first, before = _lead(text, max(floor, start - _REACH), start)
    last, after = end, 0
    # What an amount or a date is for tends to follow it.
    if before < _ENOUGH_WORDS or kind in ("amount", "date"):
        last, after = _tail(text, end, ceiling)
    if before + after < _ENOUGH_WORDS:
        reach = max(floor, first - _REACH)
        first = min(first, _lead(text, reach, reach + len(text[reach:first].rstrip(_EDGE + ".。?？!！")))[0])
    return text[first:start].lstrip(_EDGE) + text[start:last]


def _lead(text: str, floor: int, start: int) -> tuple[int, int]:
    """Where the words that lead up to `start` begin, and how many they are."""
    for boundary in _CLAUSE_END.finditer(text, floor, start):
        floor = boundary.end()
    if opening := cues.pattern("entities", "opening").match(text, floor, start):
        floor = opening.end()
    words = [word.start() for word in _WORD.finditer(text, floor, start)][-_WORDS_BEFORE:]
    return (words[0] if words else start), len(words)


def _tail(text: str, end: int, ceiling: int) -> tuple[int, int]:
    """Where the words that follow `end` stop, and how many they are."""
    limit = min(ceiling, end + _REACH)
    for boundary in (_CLAUSE_END, cues.pattern("entities", "closing")):
        if found := boundary.search(text, end, limit):
            limit = found.start()
    if limit == ceiling < len(text):  # These words lead up to the next entity.
        return end, 0
    words = [word.end() for word in _WORD.finditer(text, end, limit)][:_WORDS_AFTER]
    return (words[-1] if words else end), len(words)
