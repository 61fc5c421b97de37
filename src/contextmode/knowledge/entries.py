"""What the index knows of a passage: its terms, the names that it stands under, and its keys.

A *name* is a folder, a file name, a heading, a label that opens the text ("Returns: ..."), or else the
subject of a short text's first sentence.

Beside the keys of its terms, the index has a passage's *pointers*: the numbers of the sections that it
stands in, and a key for its source if it defines a term.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache

from contextmode.knowledge.blocks import LONGEST_HEADING
from contextmode.knowledge.numbering import Number, opening, title_of
from contextmode.passages import Passage
from contextmode.search.corpus import NAMED, REPEATED, Entry, Name, name_key
from contextmode.stores.codec import digest, to_bytes
from contextmode.text import cues
from contextmode.text.languages import LANGUAGES, STEMS_ONLY, cue_table
from contextmode.text.terms import HAN, is_character, terms

_FORMAT = "3"
"""Raise it when this module indexes differently."""
_SAMPLE = (
    "The children's A-1009 wasn't running at 10:30; Café ＡＢ１２ e.g. a_b getId x@y.z "
    "Доставки 请问退货的地址在哪里？日本語"
)
"""Its terms change with the way that terms are made."""
_TABLES = ("terms", "openings", "documents")
_BETWEEN_DEFINITIONS = re.compile(r"\n(?![(（a-z])")
_MOST_NAMES = 12
_SHORT = 300
"""In bytes. A longer text goes on to other things than its opening subject."""
_SUFFIX = re.compile(r"\.[A-Za-z]{2,8}$")
_LABEL = re.compile(r"[^\n:：.,!?。，！？|]{1,40}(?=：|: )")
_BETWEEN_LABELS = re.compile(f"(?<=[{HAN}]) ")


def entry_of(passage: Passage, indexed: str) -> Entry:
    body, *lines = indexed.partition("\t")[0].split("\n")
    words = body.split()
    named = frozenset(" ".join(lines).split())
    return Entry(passage, Counter(words), tuple(map(_name, lines)), named, len(words), f" {body} ")


def indexed_form(passage: Passage) -> str:
    """The terms as they are stored: a line for the text, one for each name, a tab, and the pointers."""
    names = [*source_name(passage.source).split("/"), *map(title_of, passage.headings)]
    if (label := _LABEL.match(passage.text)) and not opening(label[0]):
        names += _BETWEEN_LABELS.split(label[0])
    elif not passage.headings and len(to_bytes(passage.text)) <= _SHORT:
        subject = cues.pattern("openings", "subject").match(passage.text)
        names += [subject[0]] if subject else []
    lines = (" ".join(dict.fromkeys(terms(name[:LONGEST_HEADING]))) for name in names[-_MOST_NAMES:])
    indexed = "\n".join([" ".join(terms(passage.text)), *dict.fromkeys(filter(None, lines))])
    return f"{indexed}\t{' '.join(dict.fromkeys(_pointers(passage)))}"


def keys_of(indexed: str) -> tuple[list[str], int]:
    """A passage's keys, each once, and its length in terms."""
    indexed, _, pointers = indexed.partition("\t")
    body, _, names = indexed.partition("\n")
    words = body.split()
    counts = Counter(words)
    named = dict.fromkeys(names.split())
    repeated = [term + REPEATED for term, count in counts.items() if count > 1]
    wholes = dict.fromkeys(name_key(_name(line)) for line in names.splitlines())
    marked = [*repeated, *(term + NAMED for term in named), *wholes]
    return [*{**counts, **named}, *marked, *pointers.split()], len(words)


def source_name(source: str) -> str:
    return _SUFFIX.sub("", source[-LONGEST_HEADING:]).replace("\\", "/")


def number_key(number: Number) -> str:
    return f"{number.kind}§{'·'.join(number.parts)}"  # The index would split a key at a dot.


def definitions_key(source: str) -> str:
    return f"≡{digest(source)}"


def definitions(text: str) -> Iterator[tuple[str, str]]:
    """Each term that a text defines, with the lines that do so."""
    if not cues.found("documents", "may_define", text):
        return
    for paragraph in _BETWEEN_DEFINITIONS.split(text):
        for found in cues.pattern("documents", "defines").finditer(paragraph):
            yield found[found.lastindex or 0], paragraph.strip()


def _pointers(passage: Passage) -> Iterator[str]:
    for number, _ in filter(None, map(opening, passage.headings)):
        yield number_key(number)
        yield from (number_key(Number("", number.parts[:depth])) for depth in range(1, len(number.parts)))
    if any(definitions(passage.text)):
        yield definitions_key(passage.source)


@lru_cache(maxsize=10_000)
def _name(line: str) -> Name:
    """Single characters are left out where pairs spell the name."""
    return tuple(term for term in line.split() if not is_character(term)) or tuple(line.split())


@cache
def index_version() -> str:
    """Differs whenever stored terms would: with this format, the word lists, or the stemmer's results."""
    lists = json.dumps([cue_table(language, job) for language in LANGUAGES for job in _TABLES])
    return digest(_FORMAT, lists, *(each.common for each in STEMS_ONLY.values()), *terms(_SAMPLE))
