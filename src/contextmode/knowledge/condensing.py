"""A section that is too long to show, as an even selection from all of its parts.

The selection is ordered so that any beginning of it is even too: one line for each of the widest
subsections, then for each of the next narrower, then for every other passage, and then second lines.
"""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from math import log, sqrt
from typing import TypeVar

from contextmode.knowledge.numbering import title_of
from contextmode.knowledge.outline import Section
from contextmode.passages import Passage
from contextmode.text.counting import Counter
from contextmode.text.sentences import spans
from contextmode.text.terms import terms

T = TypeVar("T")

_FIRST_LINES = 0.7
"""The share of the tokens in which every subsection should have had its first line."""
_LONGEST, _LABEL_TOKENS = 90, 10
_TELLING, _UNDER_A_TITLE = 40, 16
"""The tokens that a line needs to say something, and where its section's title says it."""
_LEAST_SENTENCE = 40
"""In bytes. Less is a number or a lead-in, and is joined to what follows."""
_OPENING = 2.0
"""A passage's first sentence most often states its point."""
_SAMPLE = 200


def condensed(
    sections: Sequence[Section], summaries: Mapping[str, str], tokens: int, counter: Counter
) -> Iterator[Passage]:
    """A model's summaries where there are any, and key sentences. It ends soon after the tokens are spent."""
    written, firsts = _by_depth(sections, summaries)
    longest = _line_tokens(sections, tokens)
    passages = [passage for section in sections for passage in section.passages]
    order = _evenly(passages)
    uses = Tally(term for p in order[:_SAMPLE] for term in set(terms(p.text, characters=False)))
    ranked: dict[float, Iterator[Passage]] = {}

    def next_line(passage: Passage) -> Passage | None:
        lines = ranked.setdefault(passage.place, _key_sentences(passage, uses, longest, counter))
        return next(lines, None)

    def lines() -> Iterator[Passage]:
        yield from written
        yield from filter(None, map(next_line, firsts))
        yield from filter(None, (next_line(p) for p in order if p.place not in ranked))
        while more := [*filter(None, map(next_line, order))]:
            yield from more

    for line in lines():
        yield line
        if (tokens := tokens - counter.count(line.text)) <= 0:
            return


def _line_tokens(sections: Sequence[Section], tokens: int) -> int:
    """A line's share, down to the narrowest level of subsections whose lines would still say something."""
    level, longest = [*sections], _LONGEST
    while any(section.children for section in level):
        is_widest, level = len(level) == 1, [each for s in level for each in s.children or [s]]
        share = int(_FIRST_LINES * tokens / len(level)) - _LABEL_TOKENS
        if share < _TELLING:
            are_titled = all(title_of(section.headings[-1]).strip() for section in level)
            return max(share, _UNDER_A_TITLE) if are_titled and is_widest else _TELLING
        longest = min(longest, share)
    return longest


def _by_depth(
    sections: Sequence[Section], summaries: Mapping[str, str]
) -> tuple[list[Passage], list[Passage]]:
    """The summaries, and the first passage of each section that has none, from the widest sections down."""
    written: list[Passage] = []
    firsts: dict[float, Passage] = {}
    level = [*sections]
    for depth in count(1):
        for section in _evenly(level):
            first = section.passages[0]
            if summaries and (text := summaries.get(section.digest)):
                place = first.place - 0.5 / depth
                written.append(
                    replace(first, text=f"(Summary) {text}", headings=section.headings, place=place)
                )
            else:
                firsts.setdefault(first.place, first)
        if not (level := [child for section in level for child in section.children]):
            break
    return written, [*firsts.values()]


def _evenly(items: Sequence[T]) -> list[T]:
    """The first, the middle one, those at the quarters, and so on."""
    return [items[index] for index in sorted(range(len(items)), key=lambda index: f"{index:032b}"[::-1])]


def _key_sentences(passage: Passage, uses: Tally[str], longest: int, counter: Counter) -> Iterator[Passage]:
    """A passage's sentences, those first that have most of the words that recur in the section."""
    found = [*_sentences(passage.text)]

    def worth(index: int) -> float:
        words = sorted(set(terms(found[index], characters=False)))
        return sum(log(1 + uses[word]) for word in words) / sqrt(len(words) + 4) * (1 if index else _OPENING)

    for index in sorted(range(len(found)), key=worth, reverse=True):
        text = _clipped(found[index], longest, counter)
        if index + 1 < len(found) and not text.endswith("…"):  # An exception may follow.
            text += " …"
        yield replace(passage, text=text, place=passage.place + index / 1000)


def _sentences(text: str) -> Iterator[str]:
    """A lead-in takes its list along, and a wrapped line the rest of its sentence."""
    start = 0
    for _, end in spans(text):
        sentence = text[start:end].strip()
        is_over = sentence.endswith((*".!?。！？|",)) or text.endswith("\n\n", 0, end)
        if end == len(text) or (is_over and len(sentence.encode(errors="replace")) >= _LEAST_SENTENCE):
            yield from filter(None, [" ".join(sentence.split())])
            start = end


def _clipped(sentence: str, tokens: int, counter: Counter) -> str:
    if (size := counter.count(sentence)) <= tokens:
        return sentence
    head = sentence[: len(sentence) * tokens // size]
    words = head.rpartition(" ")[0]
    return f"{words if 2 * len(words) > len(head) else head} …"
