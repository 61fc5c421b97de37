"""Language cues as data: a folder for each language, with one TOML table for each job."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "zh")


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
