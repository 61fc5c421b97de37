"""The verbs of erasing or not keeping that a text puts to its reader as a request."""

import re
from functools import cache, lru_cache

from contextmode.text.languages import cue_table, languages
from contextmode.text.normalise import lowered

_PART = re.compile(r"\{([a-z_]+)\}")


def erasing_verbs(low: str) -> list[tuple[int, int]]:
    """Their spans. "Please delete it" has one, and "I deleted it" has none."""
    worth_trying = (
        pattern
        for language in languages(low)
        for gate, patterns in _patterns(language)
        if gate.search(low)
        for pattern in patterns
    )
    return sorted({match.span("verb") for pattern in worth_trying for match in pattern.finditer(low)})


@lru_cache(maxsize=16)  # A session asks when a message is added, and its fold asks again.
def asks_to_erase(text: str) -> bool:
    return bool(erasing_verbs(lowered(text)))


@cache
def _patterns(language: str) -> list[tuple[re.Pattern[str], list[re.Pattern[str]]]]:
    """In groups, each with a quick pattern that a text must match first."""
    table = cue_table(language, "forgetting")

    def expanded(pattern: str) -> str:
        return _PART.sub(lambda name: f"(?:{expanded(table['parts'][name[1]])})", pattern)

    def compiled(pattern: str) -> re.Pattern[str]:
        return re.compile(expanded(pattern), re.ASCII)

    groups = table.get("requests", ())
    return [(compiled(each.get("needs", "")), [*map(compiled, each["patterns"])]) for each in groups]
