"""What has been forgotten, and masking it in any text, JSON included."""

import json
import re
from dataclasses import dataclass

from contextmode.memory.items import Forgetting
from contextmode.memory.statements import is_stated
from contextmode.memory.value_variants import Echo, mentions, rewritten, sentence_around
from contextmode.text import cues
from contextmode.text.normalise import lowered, squashed

MASK = "[forgotten]"

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])|%[24][0-9a-fA-F]")


@dataclass(slots=True)
class Mask:
    at: int
    echo: Echo
    name: str
    said: range
    """The messages in which it was given and answered, where even a small number means it."""
    until: int | None = None
    """The position at which the user gave the value again."""


class Masks:
    def __init__(self) -> None:
        self.forgettings: list[Forgetting] = []
        self.values: list[Mask] = []
        self.whole: dict[int, int] = {}
        """For each message that is masked whole, since when."""

    def truncate(self, length: int) -> None:
        while self.forgettings and self.forgettings[-1].at > length:
            self.forgettings.pop()
        while self.values and self.values[-1].at > length:
            self.values.pop()
        while self.whole and next(reversed(self.whole.values())) > length:
            self.whole.popitem()
        for mask in self.values:
            if mask.until is not None and mask.until >= length:
                mask.until = None

    def lift(self, text: str, position: int) -> None:
        """Make the forgotten values that a user's message states usable from there on."""
        letters = squashed(text)
        for mask in self.values:
            waiting = mask.until is None and mask.at <= position and mask.echo.letters in letters
            if waiting and any(is_stated(lowered(text), *span) for span in _spans(mask, text, position)):
                mask.until = position

    def masked(self, text: str, position: int) -> str:
        if position in self.whole:
            return _whole(text)
        plain = _ESCAPE.sub(_unescaped, text) if "\\" in text or "%" in text else text
        letters = squashed(text) if plain == text else f"{squashed(text)} {squashed(plain)}"
        found = [
            mask
            for mask in self.values
            if mask.echo.letters in letters and (mask.until is None or position < mask.until)
        ]
        return _masked(text, found, position) if found else text


def _masked(text: str, found: list[Mask], position: int, key: str = "") -> str:
    if not _is_json(text):
        spans = [span for mask in found for span in _spans(mask, text, position, key)]
        return rewritten(text, [(*span, MASK) for span in spans])

    def token(match: re.Match[str]) -> str:
        nonlocal key
        before = json.loads(match[0]) if match[0][0] == '"' else match[0]
        after, key = _masked(before, found, position, key), before[:40]
        if after == before:
            return match[0]
        return json.dumps(after if match[0][0] == '"' else MASK, ensure_ascii=match[0].isascii())

    return _JSON_TOKEN.sub(token, text)


def _spans(mask: Mask, text: str, position: int, key: str = "") -> list[tuple[int, int]]:
    echo = mask.echo
    spans = echo.spans(text)
    if echo.letters in cues.words("terms", "stop") and position not in mask.said:  # Will is a name.
        spans = [span for span in spans if text[span[0]].isupper()]
    if (
        echo.unique
        or echo.shape
        or len(echo.letters) > (2 if echo.letters.isascii() else 1)
        or position in mask.said
    ):
        return spans
    return [span for span in spans if mentions(f"{key.lower()} {sentence_around(text, *span)}", mask.name)]


def _whole(text: str) -> str:
    if not text.strip():
        return text
    return json.dumps({"content": MASK}) if text.lstrip()[0] == "{" and _is_json(text) else MASK


def _is_json(text: str) -> bool:
    if text.lstrip()[:1] not in ("{", "[", '"'):
        return False
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " "
