"""The cue tables of this package, compiled.

A table's `[parts]` are named pieces of pattern, written `{name}` in other patterns. Patterns are matched
against `lowered` text, which is faster than ignoring case and keeps every offset.
"""

import re
from functools import cache, lru_cache

from contextmode.text.languages import cue_table
from contextmode.text.languages import languages as _languages

languages = lru_cache(maxsize=8)(_languages)  # One message is put to many cues.

_PART = re.compile(r"\{([a-z_]+)\}")
_WIDE_MARKS = str.maketrans({"！": "!", "？": r"\?", "；": ";", "：": ":"})


def expanded(language: str, pattern: str) -> str:
    def part(match: re.Match[str]) -> str:
        found = cue_table(language, "slots")["parts"][match[1]]
        return f"(?:{expanded(language, found if isinstance(found, str) else '|'.join(found))})"

    return _PART.sub(part, pattern.translate(_WIDE_MARKS))


@cache
def cue(language: str, name: str) -> re.Pattern[str]:
    """One part as a pattern. It is ASCII-only, so `\\b` also falls beside a Chinese character."""
    return re.compile(expanded(language, f"{{{name}}}"), re.ASCII)


def has(name: str, low: str) -> bool:
    if low.isascii():
        return cue("en", name).search(low) is not None
    main, *other = languages(low)
    return bool(cue(main, name).search(low) or (other and cue(other[0], name).search(low)))


def is_all(name: str, low: str) -> bool:
    return any(cue(language, name).fullmatch(low) for language in languages(low))


def without(name: str, low: str) -> str:
    for language in languages(low):
        low = cue(language, name).sub(" ", low)
    return low


def split(name: str, low: str) -> list[str]:
    return cue(languages(low)[0], name).split(low)
