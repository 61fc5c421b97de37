"""Reads the languages' cue tables. A language that lacks a table or a list has no such cues."""

import re
from functools import cache
from typing import Any

from contextmode.text.languages import LANGUAGES, cue_table, languages
from contextmode.text.normalise import lowered


def entries(job: str, key: str) -> list[Any]:
    """One list's entries in every language."""
    return [entry for language in LANGUAGES for entry in cue_table(language, job).get(key, [])]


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
    low = lowered(text)
    for language in languages(low):  # noqa: SIM110  # A generator would take longer than the search.
        if _in_language(language, job, key).search(low):
            return True
    return False


@cache
def _in_language(language: str, job: str, key: str) -> re.Pattern[str]:
    listed = cue_table(language, job).get(key, [])
    return re.compile("|".join(f"(?:{entry})" for entry in listed) or "(?!)", re.ASCII)
