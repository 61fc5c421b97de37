"""Keys and values without their differences of spelling."""

from functools import cache, lru_cache

from contextmode.memory.statements.grammar import cue, languages
from contextmode.text import cues
from contextmode.text.normalise import lowered


def bare_key(key: str) -> str:
    """A key without "my", "new" and the like."""
    low = lowered(key).replace("_", " ")
    for language in languages(low):
        low = cue(language, "key_filler").sub("", low)
    return " ".join(low.split())


@lru_cache(maxsize=4096)
def name_of(key: str) -> str:
    """One name for all ways to say a key, in either language: "my mobile number" and "电话" are "phone"."""
    low = bare_key(key).replace("'s ", " ").replace("的", "")
    if low == "number":  # Only by itself: an account number is no phone.
        return "phone"
    for spelling, name in _pairs("synonyms"):
        if low.endswith(spelling) and (low == spelling or _starts_word(low, len(low) - len(spelling))):
            return f"{low.removesuffix(spelling).strip()} {name}".strip()
    return low or key


@lru_cache(maxsize=4096)
def spellings(name: str, *, related: bool = False) -> tuple[str, ...]:
    """The words by which a text may mention a name."""
    head = name.rpartition(" ")[2]
    rows = _pairs("synonyms") + (_pairs("related") if related else [])
    short = head.removesuffix("号") if len(head) > 2 else head  # 工位号 is also spoken of as 工位.
    return tuple(spelling for spelling, known in rows if known in (name, head)) or (short,)


def _starts_word(low: str, index: int) -> bool:
    return low[index - 1] == " " or not low[index].isascii()


@cache
def _pairs(table: str) -> list[tuple[str, str]]:
    """Each spelling with its name, longest first."""
    rows = [row.split(", ") for row in cues.entries("slots", table)]
    return sorted(((word, row[0]) for row in rows for word in row), key=lambda pair: -len(pair[0]))
