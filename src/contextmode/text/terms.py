"""Search terms: English stems, Chinese characters and their pairs, and ids whole."""

import re
import threading
from functools import cache, lru_cache
from itertools import chain, filterfalse
from operator import add
from string import ascii_letters, digits
from unicodedata import normalize

import Stemmer

from contextmode.text import cues
from contextmode.text.languages import DEFAULT, LANGUAGES
from contextmode.text.normalise import folded

HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
"""Scripts that are searched by character: Chinese, and with it kana and hangul."""

_LONGEST_WORD, _MOST_PIECES = 64, 50_000
_WORD = rf"[^\W_{HAN}]++"
_TOKEN = re.compile(rf"([{HAN}]++)|({_WORD}(?:[-_./@]{_WORD})*+)")
_JOINERS = b"-_./@"
_IN_TOKENS = f"{ascii_letters}{digits}".encode() + _JOINERS
_SEPARATORS = bytes(code if code in _IN_TOKENS or code > 127 else ord(" ") for code in range(256))
_HUMP = re.compile(r"[A-Z](?<=[a-z][a-z].)(?=[a-z])")  # Where "parseTotal" parts as "parse_total" does.
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_PART = re.compile(r"[^\W\d_]+|\d+")
_HAN = re.compile(f"[{HAN}]")
_stemmer = Stemmer.Stemmer(LANGUAGES[DEFAULT].stemmer, 0)
_stemmer_lock = threading.Lock()  # A PyStemmer object may not be shared between threads.


def terms(text: str, *, characters: bool = True) -> list[str]:
    """The text's terms in order, with repeats and no stop words. `characters` are single Chinese ones."""
    if not text.isascii():
        text = folded(_parted(text))
        if _HAN.search(text):
            return _terms(text, characters)
    # A byte table splits several times faster than a pattern, and most pieces have been seen before.
    pieces = text.encode(errors="replace").translate(_SEPARATORS).split()
    return [*chain.from_iterable(map(_pieces.__getitem__, pieces))]


def is_character(term: str) -> bool:
    """A single Chinese character says less than a pair or a word, so rankers weigh it less."""
    return len(term) == 1 and is_han(term)


def is_han(text: str, index: int = 0) -> bool:
    return _HAN.match(text, index) is not None


def _parted(text: str) -> str:
    return _HUMP.sub(lambda hump: f"_{hump[0]}", text)


def _terms(low: str, characters: bool = False) -> list[str]:
    is_stop = cues.words("terms", "stop").__contains__
    found: list[str] = []
    for run, word in _TOKEN.findall(low):
        if word:
            found += _word(word[:_LONGEST_WORD])
            continue
        singles = [*run]
        if characters:
            found += filterfalse(is_stop, singles)
        found += filterfalse(is_stop, map(add, singles, singles[1:]))
    return found


class _Pieces(dict[bytes, tuple[str, ...]]):
    """The terms of pieces of text without Chinese. Unlike `lru_cache`, it can decline to keep a long one."""

    def __missing__(self, piece: bytes) -> tuple[str, ...]:
        word = piece.strip(_JOINERS)
        is_plain = word.isalpha() and (word.islower() or word.istitle())
        text = word.decode()
        found = _word(text[:_LONGEST_WORD].lower()) if is_plain else tuple(_terms(_parted(text).lower()))
        if len(piece) <= _LONGEST_WORD:
            if len(self) >= _MOST_PIECES:
                self.clear()
            self[piece] = found
        return found


_pieces = _Pieces()


@lru_cache(maxsize=10_000)
def _word(token: str) -> tuple[str, ...]:
    if not token.isascii():
        token = normalize("NFD", token).translate(_ACCENTS)
    parts, stop, base_forms = _PART.findall(token), cues.words("terms", "stop"), _base_forms()
    kept = [base_forms.get(part, part) for part in parts if part not in stop]
    whole = ["".join(parts)] * (len(parts) > 1)  # "A-1009" is found as "a1009" too, and by its parts.
    with _stemmer_lock:
        if not any(map(str.isdigit, parts)):
            return tuple(_stemmer.stemWords(whole + kept))
        return (*whole, *_stemmer.stemWords(kept))


@cache
def _base_forms() -> dict[str, str]:
    rows = map(str.split, cues.entries("terms", "irregular"))
    return {form: base for base, *forms in rows for form in forms}
