"""The verbs of erasing or not keeping that a text puts to its reader as a request."""

import re
from functools import cache

from contextmode.text.languages import cue_table, languages
from contextmode.text.normalise import lowered

_PART = re.compile(r"\{([a-z_]+)\}")


def erasing_verbs(low: str) -> list[tuple[int, int]]:
    """Their spans. "Please delete it" has one, and "I deleted it" has none."""
    found = (
        match for language in languages(low) for each in _patterns(language) for match in each.finditer(low)
    )
    return sorted({match.span("verb") for match in found})


def asks_to_erase(text: str) -> bool:
    return bool(erasing_verbs(lowered(text)))


@cache
def _patterns(language: str) -> list[re.Pattern[str]]:
    table = cue_table(language, "forgetting")

    def expanded(pattern: str) -> str:
        return _PART.sub(lambda name: f"(?:{expanded(table['parts'][name[1]])})", pattern)

    return [re.compile(expanded(each), re.ASCII) for each in table.get("requests", ())]
