"""Marking replaced values in quoted text, and leaving other uses of the same number or word alone."""

from bisect import bisect_right

from contextmode.memory.ledger import Event, Ledger, by_at
from contextmode.memory.talk import Talk
from contextmode.memory.value_variants import Variant, rewritten
from contextmode.text import cues
from contextmode.text.normalise import lowered, squashed

MARK = " [replaced]"
_LATEST = 100
"""This many of the latest replaced values are marked. An older one still brings its correction along."""


def marked(text: str, position: int, at: int, ledger: Ledger, talk: Talk) -> str:
    known, letters = bisect_right(ledger.replacements, at, key=by_at), squashed(text)
    ends: list[int] = []
    spans = (
        span
        for event in ledger.replacements[max(known - _LATEST, 0) : known]
        for variant in event.version.variants
        if variant.letters in letters and _means_it(variant, event, talk.turns(position + 1), talk)
        if not _stands(variant, ledger, at)
        for span in variant.spans(text)
    )
    for start, end in sorted(spans):  # One mark at the end of each run of overlapping spans.
        if trailing := cues.pattern("values", "trailing").match(lowered(text[end : end + 12])):
            end += trailing.end()
        if ends and start < ends[-1]:
            end = max(end, ends.pop())
        ends.append(end)
    return rewritten(text, [(end, end, MARK) for end in ends if not text.startswith(MARK, end)])


def _means_it(variant: Variant, replacement: Event, turn: int, talk: Talk) -> bool:
    """A plain number or word means the old value only in the turns that gave it and corrected it."""
    return variant.unique or turn in (
        talk.turns(replacement.version.item.position + 1),
        replacement.moment.turn,
    )


def _stands(variant: Variant, ledger: Ledger, at: int) -> bool:
    """Whether an active item accounts for the words: the value is back, or part of the new one."""
    values = (event.version.item.value for event in ledger.open_at(at))
    return any(variant.letters in squashed(value) and variant.spans(value) for value in values)
