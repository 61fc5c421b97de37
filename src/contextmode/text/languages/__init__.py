"""The table of languages. Each may have a folder here, with one TOML table of cues for each job."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class Language:
    script: re.Pattern[str]
    """A text in lower case that holds this may be in the language."""
    stemmer: str | None = None
    """PyStemmer's name for it, if its words are inflected."""


LANGUAGES = {
    "en": Language(re.compile("[a-z][a-z]"), "english"),
    "zh": Language(re.compile("[\u4e00-\u9fff]")),
}
DEFAULT = "en"


def languages(low: str) -> tuple[str, ...]:
    """Those that a text in lower case may be in. Latin letters turn up in any script, so they come last."""
    found = tuple(code for code in reversed(LANGUAGES) if LANGUAGES[code].script.search(low))
    return found or (DEFAULT,)


@cache
def cue_table(language: str, job: str) -> dict[str, Any]:
    path = files(__name__) / language / f"{job}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
