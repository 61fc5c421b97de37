"""The tokens that a provider reports for a call."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_SMALLEST_CACHED = 1024


class Tokens(NamedTuple):
    input: int
    """All of the input, the cached and written parts included."""
    output: int
    cached: int = 0
    written: int = 0

    @classmethod
    def warm(cls, input: int, output: int, shared: int) -> "Tokens":
        """A call whose first `shared` tokens opened an earlier one too, with a cache that never expires."""
        cached = min(input, shared) if shared >= _SMALLEST_CACHED else 0
        return cls(input, output, cached, input - cached if input >= _SMALLEST_CACHED else 0)


def reported(usage: Any) -> Tokens | None:
    """A provider's usage object, as JSON, in any of the three formats. None if it says nothing."""
    if not isinstance(usage, Mapping):
        return None
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    # Anthropic's input leaves out what its cache read and wrote. The others' includes it.
    read, created = count_in(usage, "cache_read_input_tokens"), count_in(usage, "cache_creation_input_tokens")
    tokens = Tokens(
        input=count_in(usage, "prompt_tokens") or count_in(usage, "input_tokens") + read + created,
        output=count_in(usage, "completion_tokens") or count_in(usage, "output_tokens"),
        cached=read or count_in(details, "cached_tokens") or count_in(usage, "prompt_cache_hit_tokens"),
        written=created or count_in(details, "cache_write_tokens"),
    )
    return tokens if tokens.input or tokens.output else None


def count_in(holder: Any, name: str) -> int:
    """A count from a provider's reply, which may hold anything. What is no count is 0."""
    value = holder.get(name) if isinstance(holder, Mapping) else None
    return value if type(value) is int and 0 < value < 10**12 else 0
