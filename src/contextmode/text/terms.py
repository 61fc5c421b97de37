"""Search terms: English stems, Chinese characters and their pairs, and ids whole."""

import re
import threading
from functools import cache, lru_cache
from operator import add
from unicodedata import normalize

import Stemmer

from contextmode.text import cues

HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
"""Scripts that are searched by character: Chinese, and with it kana and hangul."""

_LONGEST_WORD = 64
_WORD = rf"[^\W_{HAN}]++"
_TOKEN = re.compile(rf"[{HAN}]++|{_WORD}(?:[-_./@]{_WORD})*+")
_PART = re.compile(r"[^\W\d_]+|\d+")
_IS_HAN = re.compile(f"[{HAN}]").match
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()  # A PyStemmer object may not be shared between threads.


def folded(text: str) -> str:
    """The text without differences of width or case."""
    return normalize("NFKC", text).casefold()


def terms(text: str) -> list[str]:
    """The text's terms in order, with repeats and without stop words."""
    found: list[str] = []
    for token in _TOKEN.findall(folded(text)):
        found += _characters(token) if _IS_HAN(token) else _word(token[:_LONGEST_WORD])
    return found


def is_character(term: str) -> bool:
    """A single Chinese character says less than a pair or a word, so rankers weigh it less."""
    return len(term) == 1 and _IS_HAN(term) is not None


def _characters(run: str) -> list[str]:
    stop = cues.words("terms", "stop")
    return [term for term in (*run, *map(add, run, run[1:])) if term not in stop]


@lru_cache(maxsize=50_000)
def _word(token: str) -> tuple[str, ...]:
    parts = _PART.findall(token)
    kept = [_base_forms().get(part, part) for part in parts if part not in cues.words("terms", "stop")]
    with _stemmer_lock:
        stems: list[str] = _stemmer.stemWords(kept)
    # "A-1009" is found as "a1009" too, and by its parts.
    return ("".join(parts), *stems) if len(parts) > 1 else tuple(stems)


@cache
def _base_forms() -> dict[str, str]:
    rows = map(str.split, cues.entries("terms", "irregular"))
    return {form: base for base, *forms in rows for form in forms}
