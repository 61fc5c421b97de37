"""What a model's name tells of its family."""

import re
from functools import lru_cache

_PREFIX = re.compile(r"^(?:ft:|(?:[a-z-]{1,20}[.:]){0,2}(?=claude|gpt-|gemini|o\d))")
_BINDING = re.compile(r"claude-(?:[a-z]+-(?:5[-.][5-9]|[6-9])|(?:fable|mythos)-5[-.][1-9])(?!\d)")


@lru_cache(maxsize=256)
def bare_name(model: str | None) -> str:
    """A model's name without a gateway's prefix, as in `openai/gpt-4o` or `us.anthropic.claude-…`."""
    return _PREFIX.sub("", (model or "").strip().lower().rpartition("/")[2])


def binds_thinking(model: str | None) -> bool:
    """Whether a model refuses thinking blocks once anything in front of them has changed."""
    return _BINDING.match(bare_name(model)) is not None
