"""The sections that a question names, by number or title, and what those cite."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import NamedTuple, Self

from contextmode.knowledge.entries import definitions, definitions_key, number_key, source_name
from contextmode.knowledge.numbering import KINDS, Number, cited, opening, title_of, without_numbers
from contextmode.knowledge.outline import Section, outline
from contextmode.knowledge.shelf import Shelf
from contextmode.knowledge.wanted import Wanted
from contextmode.passages import Passage
from contextmode.search.query import Query
from contextmode.search.topic import Topic, word_count
from contextmode.text import cues
from contextmode.text.everyday import topical_terms
from contextmode.text.normalise import folded
from contextmode.text.terms import is_character, is_han, terms

_MOST_NUMBERS, _MOST_ALIKE, _MOST_DEFINITIONS = 24, 12, 12
_MOST_READ = 3000
"""Passages read for one number. In a large base, every document has a section 1."""
_LOOKED_AT = 30
"""A title is sought among the headings of so many of the best matches."""
_LOOSELY = {
    "": KINDS,
    "chapter": ("",),
    "part": ("", "subpart"),
    "section": ("", "article", "chapter"),
    "article": ("", "section"),
}
"""People say "section" for a clause, and "chapter 4" for a heading that only says "4."."""
_BYTES_PER_TOKEN = 4
_LONGEST_TERM = 4  # Words.
_SUFFIX = re.compile(r"(?<=\w)\.[a-z]{2,8}\b")


class Request(NamedTuple):
    """What a question says about which part of the documents it wants."""

    numbers: list[Number]
    terms: frozenset[str]
    """Its terms, without those of the numbers."""
    subject: frozenset[str]
    """Those that are neither everyday words nor words for a document or a summary."""
    talk: dict[str, float]
    condenses: bool
    says_section: bool
    says_document: bool

    @classmethod
    def of(cls, topic: Topic) -> Self:
        text = _SUFFIX.sub("", folded(without_numbers(topic.query.text)))
        rest, condenses = cues.pattern("documents", "condense").subn(" ", text)
        found = frozenset(terms(text))
        for word in _unspaced_words():
            rest = rest.replace(word, " ")
        return cls(
            numbers=cited(topic.query.text)[:_MOST_NUMBERS] or _stepped(topic.query),
            terms=found,
            subject=topical_terms(rest) - _terms_of("document") - _terms_of("division") - _terms_of("manner"),
            talk=topic.talk,
            condenses=bool(condenses),
            says_section=not found.isdisjoint(_terms_of("division")),
            says_document=not found.isdisjoint(_terms_of("document")),
        )

    def goes_beyond(self, named: Sequence[Section]) -> bool:
        """Whether it asks something of its own, and not only for these sections."""
        return word_count(self.subject.difference(*map(_path_terms, named))) >= 2


def named(shelf: Shelf, request: Request, matches: Sequence[Passage], wanted: Wanted) -> list[Section]:
    found = [_likeliest(_numbered(shelf, number), request, wanted) for number in request.numbers]
    if any(found):
        return _innermost(found)
    if request.numbers and any(number.kind for number in request.numbers):
        return []
    if (request.condenses or request.says_section) and (titled := _titled(request, matches)):
        source, headings = titled
        under = [p for p in shelf.passages(source) if p.headings[: len(headings)] == headings]
        section = outline(under, headings)
        return [] if not under or request.goes_beyond([section]) else [section]
    if request.condenses and not request.subject and (request.says_document or wanted.is_fresh):
        whole = wanted.in_hand or (matches[0].source if matches and request.talk else shelf.only_source())
        return [outline(passages)] if whole and (passages := shelf.passages(whole)) else []
    return []


def cited_by(shelf: Shelf, sections: Sequence[Section], tokens: int) -> Iterator[Passage]:
    """One step out: the sections that these cite, the shortest first, and the terms that they use."""
    seen = {passage.place for section in sections for passage in section.passages}
    found: list[Section] = []
    terms_used: list[Passage] = []
    for section in sections:
        source, text = section.passages[0].source, "\n".join(p.text for p in section.passages)
        numbers = [n for n in cited(text) if not _has_number(section, n)]
        for number in numbers[:_MOST_NUMBERS]:
            if alike := _numbered(shelf, number, source):
                found.append(max(alike, key=partial(_shared_headings, section)))
        terms_used += _definitions(shelf, source, text)
    short = [each for each in sorted(found, key=_size) if _size(each) <= _BYTES_PER_TOKEN * tokens]
    for passage in (*(passage for each in short for passage in each.passages), *terms_used):
        if passage.place not in seen and int(passage.place) not in seen:
            seen.add(passage.place)
            yield passage


def defined(shelf: Shelf, request: Request, source: str) -> list[Passage]:
    """The source's definition of a term that is all that the question is about."""
    if not 0 < word_count(request.subject) <= _LONGEST_TERM:
        return []
    # A pair of Chinese characters may straddle the term's edge.
    asked = {term for term in request.subject if is_character(term) or not is_han(term)}
    found = (p for term, p in _all_definitions(shelf, source) if asked <= set(terms(term)) <= request.terms)
    return [*islice(found, _MOST_DEFINITIONS)] if asked else []


def _stepped(query: Query) -> list[Number]:
    """What "the next clause" means: a step from the number that the user last gave, for each such request."""
    steps = 0
    for text in (query.text, *(text for role, text in query.before if role == "user")):
        if steps and (numbers := cited(text)) and (last := numbers[-1].parts[-1]).isdigit():
            return [numbers[-1]._replace(parts=(*numbers[-1].parts[:-1], str(int(last) + steps)))]
        if not (step := cues.found("documents", "next", text) - cues.found("documents", "previous", text)):
            break
        steps += step
    return []


def _numbered(shelf: Shelf, number: Number, source: str | None = None) -> list[Section]:
    """The sections with a number, of the kind that is said or else of a kind that may be meant."""
    for kind in (number.kind, *_LOOSELY.get(number.kind, ())):
        sought = number._replace(kind=kind)
        groups: dict[tuple[str, tuple[str, ...]], list[Passage]] = {}
        for passage in shelf.passages_with(number_key(sought), _MOST_READ, source):
            groups.setdefault((passage.source, _path_to(passage, sought)), []).append(passage)
        if groups:
            return [outline(passages, headings) for (_, headings), passages in groups.items()]
    return []


def _path_to(passage: Passage, number: Number) -> tuple[str, ...]:
    """Down to the heading with the number. Clauses 7.1 and 7.2 make up a clause 7 that has no heading."""
    for depth, heading in enumerate(passage.headings):
        if (found := opening(heading)) and (found[0] == number or found[0].is_within(number)):
            return passage.headings[: depth + (found[0] == number)]
    return passage.headings


def _likeliest(alike: list[Section], request: Request, wanted: Wanted) -> list[Section]:
    """Of sections with one number, those whose source and headings the question names, or else the talk."""

    def fit(section: Section) -> tuple[int, bool, float]:
        own = _path_terms(section)
        in_hand = section.passages[0].source == wanted.in_hand
        said = sum(not is_character(term) for term in own & request.terms)
        return said, in_hand, sum(request.talk.get(term, 0) for term in sorted(own))

    fits = [*map(fit, alike)]
    top = max(fits, default=None)
    return [section for section, each in zip(alike, fits, strict=True) if each == top][:_MOST_ALIKE]


def _innermost(found: list[list[Section]]) -> list[Section]:
    """ "Section 2 of chapter 4" names one section, and not two."""

    def is_inside(inner: Section, outer: Section) -> bool:
        is_longer = len(inner.headings) > len(outer.headings)
        is_alike = inner.passages[0].source == outer.passages[0].source
        return is_longer and is_alike and inner.headings[: len(outer.headings)] == outer.headings

    every = [section for alike in found for section in alike]
    chosen: dict[tuple[float, int], Section] = {}
    for alike in found:
        if not any(is_inside(other, section) for section in alike for other in every):
            depths = [sum(is_inside(section, other) for other in every) for section in alike]
            deepest = (each for each, depth in zip(alike, depths, strict=True) if depth == max(depths))
            chosen |= {(each.passages[0].place, len(each.passages)): each for each in deepest}
    return [*chosen.values()]


def _titled(request: Request, matches: Sequence[Passage]) -> tuple[str, tuple[str, ...]] | None:
    """The source and headings of the longest title that the question spells. A file's name is one too.

    Or else the widest that holds all of its subject, as in "summarise the chapter on fees".
    """
    holding: list[tuple[str, tuple[str, ...]]] = []
    subject = {term for term in request.subject if not is_character(term)}
    sizes: dict[tuple[str, tuple[str, ...]], tuple[int, int]] = {}
    for passage in matches[:_LOOKED_AT]:
        titles = [source_name(passage.source).rpartition("/")[2], *map(title_of, passage.headings)]
        for depth, title in enumerate(titles):
            words = {term for term in terms(title) if not is_character(term)}
            is_meant = words & request.subject if depth else words and request.condenses
            if is_meant and words <= request.terms:
                path = set(terms(" ".join(titles[: depth + 1])))
                sizes[passage.source, passage.headings[:depth]] = len(path & request.subject), len(words)
            elif depth and request.condenses and request.says_section and subject and subject <= words:
                holding.append((passage.source, passage.headings[:depth]))
    widest = min(holding, key=lambda each: len(each[1]), default=None)
    return max(sizes, key=sizes.__getitem__, default=widest)


def _definitions(shelf: Shelf, source: str, text: str) -> list[Passage]:
    """The definitions of the terms that a text uses. A longer term is rarer, so it comes first."""
    found = [(term, passage) for term, passage in _all_definitions(shelf, source) if term in text]
    return [passage for _, passage in sorted(found, key=lambda pair: -len(pair[0]))[:_MOST_DEFINITIONS]]


def _all_definitions(shelf: Shelf, source: str) -> Iterator[tuple[str, Passage]]:
    for passage in shelf.passages_with(definitions_key(source), _MOST_READ):
        for order, (term, line) in enumerate(definitions(passage.text), 1):
            yield term, replace(passage, text=line, place=passage.place + order / 1000)


def _has_number(section: Section, number: Number) -> bool:
    """Whether the number is its own, or that of a section around it."""
    own = (found[0] for heading in section.headings if (found := opening(heading)))
    return any(each.parts == number.parts and each.kind in ("", number.kind) for each in own)


def _shared_headings(one: Section, other: Section) -> int:
    return len(set(one.headings).intersection(other.headings))


def _path_terms(section: Section) -> frozenset[str]:
    titles = source_name(section.passages[0].source), *map(title_of, section.headings)
    return frozenset(terms(" ".join(titles)))


def _size(section: Section) -> int:
    return sum(len(passage.text.encode(errors="replace")) for passage in section.passages)


@cache
def _terms_of(key: str) -> frozenset[str]:
    return frozenset(terms(" ".join(cues.words("documents", key)), characters=False))


@cache
def _unspaced_words() -> Iterable[str]:
    words = (word for key in ("document", "division", "manner") for word in cues.words("documents", key))
    return sorted((word for word in words if not word.isascii()), key=lambda word: (-len(word), word))
