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
    low = text.lower()
    return any(each.search(low) for each in patterns(job, key, low))


@cache
def _in_language(language: str, job: str, key: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{entry})" for entry in table(language, job)[key]), re.ASCII)
