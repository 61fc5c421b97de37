"""What the index knows of a passage: its terms, the names that it stands under, and its keys.

A *name* is a folder, a file name, a heading, a label that opens the text ("Returns: ..."), or else the
subject of a short text's first sentence.

A *key* is what the full-text index holds: a term, and the term again with a mark where it stands out. The
marked keys have short lists, so the best passages for a common term are found without reading all that
have it.
"""

import json
import re
from collections import Counter
from functools import cache, lru_cache
from typing import NamedTuple, Self

from contextmode.knowledge.blocks import LONGEST_HEADING
from contextmode.passages import Passage
from contextmode.stores.codec import digest, to_bytes
from contextmode.text import cues
from contextmode.text.languages import LANGUAGES, cue_table
from contextmode.text.terms import HAN, is_character, terms

REPEATED, NAMED, WHOLE = "+", "^", "="
"""Marks for a term that the text repeats, a term of a name, and a whole name."""

_FORMAT = "2"
"""Raise it when this module indexes differently."""
_SAMPLE = (
    "The children's A-1009 wasn't running at 10:30; Café ＡＢ１２ e.g. a_b getId x@y.z "
    "请问退货的地址在哪里？日本語"
)
"""Its terms change with the way that terms are made."""
_MOST_NAMES = 12
_SHORT = 300
"""In bytes. A longer text goes on to other things than its opening subject."""
_SUFFIX = re.compile(r"\.[A-Za-z]{2,8}$")
_LABEL = re.compile(r"[^\n:：.,!?。，！？|]{1,40}(?=：|: )")
_BETWEEN_LABELS = re.compile(f"(?<=[{HAN}]) ")


Name = tuple[str, ...]


class Entry(NamedTuple):
    passage: Passage
    counts: Counter[str]
    names: tuple[Name, ...]
    named: frozenset[str]
    """The terms of all its names."""
    length: int

    @classmethod
    def of(cls, passage: Passage, indexed: str) -> Self:
        body, *lines = indexed.split("\n")
        words = body.split()
        named = frozenset(" ".join(lines).split())
        return cls(passage, Counter(words), tuple(map(_name, lines)), named, len(words))


def indexed_form(passage: Passage) -> str:
    """The terms as they are stored: a line for the text, then one for each name."""
    names = [*re.split(r"[/\\]", _SUFFIX.sub("", passage.source[-LONGEST_HEADING:])), *passage.headings]
    if label := _LABEL.match(passage.text):
        names += _BETWEEN_LABELS.split(label[0])
    elif not passage.headings and len(to_bytes(passage.text)) <= _SHORT:
        subject = cues.pattern("openings", "subject").match(passage.text)
        names += [subject[0]] if subject else []
    lines = (" ".join(dict.fromkeys(terms(name[:LONGEST_HEADING]))) for name in names[-_MOST_NAMES:])
    return "\n".join([" ".join(terms(passage.text)), *dict.fromkeys(filter(None, lines))])


def keys_of(indexed: str) -> tuple[list[str], int]:
    """A passage's keys, each once, and its length in terms."""
    body, _, names = indexed.partition("\n")
    words = body.split()
    counts = Counter(words)
    named = dict.fromkeys(names.split())
    repeated = [term + REPEATED for term, count in counts.items() if count > 1]
    wholes = dict.fromkeys(name_key(_name(line)) for line in names.splitlines())
    return [*{**counts, **named}, *repeated, *(term + NAMED for term in named), *wholes], len(words)


def name_key(name: Name) -> str:
    return "".join(name)[:LONGEST_HEADING] + WHOLE


@lru_cache(maxsize=10_000)
def _name(line: str) -> Name:
    """Single characters are left out where pairs spell the name."""
    return tuple(term for term in line.split() if not is_character(term)) or tuple(line.split())


@cache
def index_version() -> str:
    """Differs whenever stored terms would: with this format, the word lists, or the stemmer's results."""
    lists = json.dumps([cue_table(language, job) for language in LANGUAGES for job in ("terms", "openings")])
    return digest(_FORMAT, lists, *terms(_SAMPLE))
