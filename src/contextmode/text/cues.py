"""Reads the languages' cue tables. A language that lacks a table or a list has no such cues."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from contextmode.text.languages import LANGUAGES, languages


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
    path = files("contextmode.text.languages") / language / f"{job}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}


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
    listed = table(language, job).get(key, [])
    return re.compile("|".join(f"(?:{entry})" for entry in listed) or "(?!)", re.ASCII)
