"""Search terms: stems, Chinese characters and their pairs, and ids whole."""

import re
import threading
from functools import cache, lru_cache
from itertools import chain, filterfalse
from operator import add
from string import ascii_letters, digits
from unicodedata import normalize

import Stemmer

from contextmode.text import cues
from contextmode.text.languages import DEFAULT, LANGUAGES, STEMS_ONLY, Language
from contextmode.text.normalise import folded

HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
"""Scripts that are searched by character: Chinese, and with it kana and hangul."""

_LONGEST_WORD, _MOST_PIECES = 64, 50_000
_VOWEL_SIGNS = (
    "\u064b-\u0652\u0900-\u0963\u0b82-\u0bcd"  # Arabic, Devanagari and Tamil: `\w` leaves them out.
)
_WORD = rf"(?:[^\W_{HAN}]++|[{_VOWEL_SIGNS}])++"
_TOKEN = re.compile(rf"([{HAN}]++)|({_WORD}(?:[-_./@]{_WORD})*+)")
_JOINERS = b"-_./@"
_IN_TOKENS = f"{ascii_letters}{digits}".encode() + _JOINERS
_SEPARATORS = bytes(code if code in _IN_TOKENS or code > 127 else ord(" ") for code in range(256))
_HUMP = re.compile(r"[A-Z](?<=[a-z][a-z].)(?=[a-z])")  # Where "parseTotal" parts as "parse_total" does.
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_LETTERS = re.compile(rf"(?:[^\W\d_]++|[{_VOWEL_SIGNS}])++")
_PART = re.compile(rf"{_LETTERS.pattern}|\d+")
_HAN = re.compile(f"[{HAN}]")
_BY_SCRIPT = [language for language in STEMS_ONLY.values() if not language.common]
_BY_WORDS = {
    language: frozenset(form.encode() for word in language.common.split() for form in (word, word.title()))
    for language in STEMS_ONLY.values()
    if language.common
}
_COMMON = frozenset().union(*_BY_WORDS.values())
_stemmer_lock = threading.Lock()  # A PyStemmer object may not be shared between threads.


def terms(text: str, *, characters: bool = True) -> list[str]:
    """The text's terms in order, with repeats and no stop words. `characters` are single Chinese ones."""
    if not text.isascii():
        text = folded(_parted(text))
        if _HAN.search(text):
            return _terms(text, characters)
    # A byte table splits several times faster than a pattern, and most pieces have been seen before.
    pieces = text.encode(errors="replace").translate(_SEPARATORS).split()
    found = [*chain.from_iterable(map(_pieces.__getitem__, pieces))]
    return found if _COMMON.isdisjoint(pieces) else found + _other_stems(pieces)


def is_character(term: str) -> bool:
    """A single Chinese character says less than a pair or a word, so rankers weigh it less."""
    return len(term) == 1 and is_han(term)


def is_han(text: str, index: int = 0) -> bool:
    return _HAN.match(text, index) is not None


def _other_stems(pieces: list[bytes]) -> list[str]:
    """The stems in the language whose common words a text has most of, unless it has more of English.

    They come on top of the usual terms, so a wrong guess, or none for a short question, loses no match.
    """
    words = set(pieces)
    language = max(_BY_WORDS, key=lambda each: len(_BY_WORDS[each] & words))
    if len(_BY_WORDS[language] & words) < len(words & _english_words()):
        return []
    own = (word[:_LONGEST_WORD] for word in _LETTERS.findall(b" ".join(pieces).decode().lower()))
    stems = ((word, _stem(word, language)) for word in own if language.script.match(word))
    return [stem for word, stem in stems if stem and stem not in _word(word)]


@cache
def _english_words() -> frozenset[bytes]:
    return frozenset(word.encode() for word in cues.words("terms", "stop") if len(word) > 2)


@lru_cache(maxsize=10_000)
def _stem(word: str, language: Language) -> str:
    with _stemmer_lock:
        return _unaccented(_stemmer(language).stemWord(word))


@cache
def _stemmer(language: Language) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language.stemmer, 0)


def _unaccented(word: str) -> str:
    return normalize("NFD", word).translate(_ACCENTS)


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
        language = next((each for each in _BY_SCRIPT if each.script.match(token)), None)
        if language:
            return tuple(_stem(part, language) or part for part in _PART.findall(token))
        token = _unaccented(token)
    parts, stop, base_forms = _PART.findall(token), cues.words("terms", "stop"), _base_forms()
    kept = [base_forms.get(part, part) for part in parts if part not in stop]
    whole = ["".join(parts)] * (len(parts) > 1)  # "A-1009" is found as "a1009" too, and by its parts.
    with _stemmer_lock:
        stemmer = _stemmer(LANGUAGES[DEFAULT])
        if not any(map(str.isdigit, parts)):
            return tuple(stemmer.stemWords(whole + kept))
        return (*whole, *stemmer.stemWords(kept))


@cache
def _base_forms() -> dict[str, str]:
    rows = map(str.split, cues.entries("terms", "irregular"))
    return {form: base for base, *forms in rows for form in forms}
