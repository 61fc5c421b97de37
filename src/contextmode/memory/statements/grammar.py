"""The cue tables of this package, compiled.

A table's `[parts]` are named pieces of pattern, written `{name}` in other patterns. Patterns are matched
against `lowered` text, which is faster than ignoring case and keeps every offset.
"""

import re
from functools import cache, lru_cache

from contextmode.text import cues
from contextmode.text.languages import languages as _languages

languages = lru_cache(maxsize=8)(_languages)  # One message is put to many cues.

_PART = re.compile(r"\{([a-z_]+)\}")
# Full-width punctuation that ends a clause stays, so that "5000，300" is never read as one number.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) not in "，！？；："}
_NARROW |= {ord("’"): ord("'"), ord("İ"): ord("i"), 0x3000: 0x20, 0xA0: 0x20}
_UNUSUAL = re.compile(f"[{''.join(map(chr, _NARROW))}]").search


def lowered(text: str) -> str:
    """The text in lower case, half width and simplified characters, character for character."""
    if text.isascii():
        return text.lower()
    return cues.simplified(text.translate(_NARROW) if _UNUSUAL(text) else text).lower()


def expanded(language: str, pattern: str) -> str:
    def part(match: re.Match[str]) -> str:
        found = cues.table(language, "slots")["parts"][match[1]]
        return f"(?:{expanded(language, found if isinstance(found, str) else '|'.join(found))})"

    return _PART.sub(part, pattern)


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
