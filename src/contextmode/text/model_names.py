"""What a model's name tells of its family."""

import re
from functools import lru_cache

_PREFIX = re.compile(r"^(?:ft:|(?:[a-z-]{1,20}[.:]){0,2}(?=claude|gpt-|gemini|o\d|qwen|glm-|deepseek-))")
_LOCAL = re.compile(
    r"^(?:ollama(?:_chat)?|lm[_-]?studio|llama[_.-]?cpp|hosted_vllm|vllm)[/:]"  # A framework's prefix.
    r"|:(?:latest|e?\d[\d.x]*[bm]\b|i?q\d|b?fp?16)"  # Ollama's tags: a size or a quantisation.
    r"|[.-]gguf\b"
)
OLDER_CLAUDE = re.compile(r"claude-(?:[23]|[a-z]+-4(?![-.][7-9](?!\d)))")
"""Before 4.7, which brought a new vocabulary and larger images."""
_BINDING = re.compile(r"claude-(?:[a-z]+-(?:5[-.][5-9]|[6-9])|(?:fable|mythos)-5[-.][1-9])(?!\d)")


@lru_cache(maxsize=256)
def bare_name(model: str | None) -> str:
    """A model's name without a gateway's prefix, as in `openai/gpt-4o` or `us.anthropic.claude-…`."""
    return _PREFIX.sub("", (model or "").strip().lower().rpartition("/")[2])


def is_local(model: str) -> bool:
    """Whether the name is that of a model on the user's own server, where no listing holds."""
    return _LOCAL.search(model.strip().lower()) is not None


def binds_thinking(model: str | None) -> bool:
    """Whether a model refuses thinking blocks once anything in front of them has changed."""
    return _BINDING.match(bare_name(model)) is not None
