"""Whether a text has the words that a viewer typed. Case, width, spacing and escapes do not count."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from contextmode.text.normalise import folded

_LONGEST_QUERY, _MOST_WORDS = 300, 12
_BEFORE, _AFTER, _WORD = 40, 120, 15
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[nrt"\\]')
_LETTER = r"[^\W\d_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
"""Of the scripts in which a word has a space on each side."""
_TOKEN = re.compile(rf"\d{{1,3}}(?:[, ]\d{{3}})+(?!\d)|\d+|{_LETTER}+|\S")
# A number neither starts nor ends inside another, even at a separator of thousands.
_NUMBER_START = r"(?<!\d)(?<!\d\.)(?!(?<=\d[, ])(?<!\d{4}[, ])\d{3}(?!\d))"
_NUMBER_END = r"(?!\d)(?:(?<=\d{4})|(?![, ]\d{3}(?!\d)))"


class Query(NamedTuple):
    kind: Literal["phrase", "words", "parts"]
    """The words in a row, each somewhere, or each perhaps inside a longer one."""
    patterns: Sequence[re.Pattern[str]]

    def is_in(self, text: str) -> bool:
        return self._is_in(_plain(text))

    def excerpt(self, text: str) -> str:
        text = _unescaped(text)
        found = self.patterns[0].search(folded(text)) if self.patterns else None
        start = max(0, min(found.start() if found else 0, len(text)) - _BEFORE)
        stop = start + _BEFORE + _AFTER
        start += text[start : start + _WORD].find(" ") + 1 if start else 0
        return "…" * (start > 0) + " ".join(text[start:stop].split()) + "…" * (stop < len(text))

    def _is_in(self, plain: str) -> bool:
        return bool(self.patterns) and all(pattern.search(plain) for pattern in self.patterns)


def loosest(typed: str) -> Query:
    return Query("parts", [re.compile(re.escape(word)) for word in _words(typed)[:_MOST_WORDS]])


def strictest(typed: str, texts: Iterable[str]) -> Query:
    """The strictest reading of the words that one of the texts has."""
    words, plain = _words(typed), [*map(_plain, texts)]
    phrase = Query("phrase", [_whole(" ".join(words))] if words else [])
    readings = phrase, Query("words", [*map(_whole, words[:_MOST_WORDS])]), loosest(typed)
    return next((query for query in readings if any(map(query._is_in, plain))), phrase)


def _words(typed: str) -> list[str]:
    return _plain(typed[:_LONGEST_QUERY]).split()


def _plain(text: str) -> str:
    return folded(_unescaped(text))


def _unescaped(text: str) -> str:
    """A call's arguments are JSON, and a block escapes its own tags."""
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text).replace("&lt;", "<")


def _whole(phrase: str) -> re.Pattern[str]:
    tokens = _TOKEN.findall(phrase)
    pattern = r"\s*+".join(_number(each) if each[0].isdecimal() else re.escape(each) for each in tokens)
    start = _edge(phrase[0], _NUMBER_START, f"(?<!{_LETTER})")
    return re.compile(start + pattern + _edge(phrase[-1], _NUMBER_END, f"(?!{_LETTER})"))


def _edge(character: str, of_number: str, of_word: str) -> str:
    return of_number if character.isdecimal() else of_word if re.match(_LETTER, character) else ""


def _number(token: str) -> str:
    """With or without separators of thousands."""
    digits = re.sub("[, ]", "", token)
    return re.sub(r"(?<=\d)(?=(?:\d{3})+$)", "[, ]?", digits)
