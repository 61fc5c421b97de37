"""Language cues as data: a folder for each language, with one TOML table for each job."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "zh")

_HAN = re.compile("[\u4e00-\u9fff]").search
_LATIN = re.compile("[a-z][a-z]").search


def languages(low: str) -> tuple[str, ...]:
    """Those whose cues a text in lower case may hold, the main one first."""
    if low.isascii() or not _HAN(low):
        return ("en",)
    return ("zh", "en") if _LATIN(low) else ("zh",)


def simplified(text: str) -> str:
    """The text with its traditional characters as the cues spell them, character for character."""
    if text.isascii():
        return text
    any_of_them, forms = _traditional()
    return text.translate(forms) if any_of_them.search(text) else text


@cache
def _traditional() -> tuple[re.Pattern[str], dict[int, str]]:
    forms = {pair[0]: pair[1] for row in table("zh", "characters")["forms"] for pair in row.split()}
    return re.compile(f"[{''.join(forms)}]"), str.maketrans(forms)


@cache
def table(language: str, job: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / language / f"{job}.toml").read_text(encoding="utf-8"))


def entries(job: str, key: str) -> list[Any]:
    """One list's entries in every language."""
    return [entry for language in LANGUAGES for entry in table(language, job).get(key, [])]


@cache
def words(job: str, key: str) -> frozenset[str]:
    """Every word of a list whose entries are words separated by spaces."""
    return frozenset(word for entry in entries(job, key) for word in entry.split())


@cache
def pattern(job: str, key: str) -> re.Pattern[str]:
    """A pattern that matches any entry of a list of patterns, in any case.

    It is ASCII-only so that `\\b` also falls between a Latin word and a Chinese character.
    """
    return re.compile("|".join(f"(?:{entry})" for entry in entries(job, key)), re.IGNORECASE | re.ASCII)


def patterns(job: str, key: str, low: str) -> list[re.Pattern[str]]:
    """The same for one text in lower case, in its own languages alone. They are three times as fast."""
    return [_in_language(language, job, key) for language in languages(low)]


def found(job: str, key: str, text: str) -> bool:
    """Whether the text holds a cue of a list of patterns."""
    low = simplified(text).lower()
    return any(each.search(low) for each in patterns(job, key, low))


@cache
def _in_language(language: str, job: str, key: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{entry})" for entry in table(language, job)[key]), re.ASCII)
