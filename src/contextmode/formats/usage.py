"""The tokens that a provider reports for a call."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_SMALLEST_CACHED = 1024


class Tokens(NamedTuple):
    input: int
    """All of the input, the cached and written parts included."""
    output: int
    """Reasoning included."""
    cached: int = 0
    written: int = 0
    written_hour: int = 0
    """The part of `written` that is cached for an hour, at a higher price."""
    looped: int = 0
    """The part of `input` that the provider's own tool loop added. All of it, if it does not say how much."""
    audio_input: int = 0
    audio_output: int = 0
    searches: int = 0

    @property
    def prompt(self) -> int:
        """What the provider counted for the prompt that we sent. 0 if that is not known."""
        return self.input - self.looped

    @classmethod
    def warm(cls, input: int, output: int, shared: int) -> "Tokens":
        """A call whose first `shared` tokens opened an earlier one too, with a cache that never expires."""
        cached = min(input, shared) if shared >= _SMALLEST_CACHED else 0
        return cls(input, output, cached, input - cached if input >= _SMALLEST_CACHED else 0)


def reported(usage: Any) -> Tokens | None:
    """A usage object in OpenAI's or Anthropic's shape, as JSON. None if it says nothing."""
    if not isinstance(usage, Mapping):
        return None
    tokens, steps = _one_call(usage), usage.get("iterations")
    steps = [step for step in steps if isinstance(step, Mapping)] if isinstance(steps, list) else []
    # Anthropic bills a compaction, but leaves it out of the totals.
    compactions = [_one_call(step) for step in steps if step.get("type") == "compaction"]
    tokens = Tokens(*map(sum, zip(tokens, *compactions, strict=True)))
    if first := next((step for step in steps if step.get("type") == "message"), None):
        tokens = tokens._replace(looped=max(0, tokens.input - _one_call(first).input))
    elif _ran_tools(usage):
        tokens = tokens._replace(looped=tokens.input)
    return tokens if tokens.input or tokens.output else None


def count_in(holder: Any, name: str) -> int:
    """A count from a provider's reply, which may hold anything. What is no count is 0."""
    value = holder.get(name) if isinstance(holder, Mapping) else None
    return value if type(value) is int and 0 < value < 10**12 else 0


def _one_call(usage: Mapping[str, Any]) -> Tokens:
    given = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    made = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    # Anthropic's input leaves out what its cache read and wrote. The others' includes it.
    read, created = count_in(usage, "cache_read_input_tokens"), count_in(usage, "cache_creation_input_tokens")
    input = count_in(usage, "prompt_tokens") or count_in(usage, "input_tokens") + read + created
    output = count_in(usage, "completion_tokens") or count_in(usage, "output_tokens")
    reasoning = count_in(made, "reasoning_tokens")
    # xAI, and Gemini in this shape, leave reasoning out of the output. The total shows it.
    hidden = count_in(usage, "total_tokens") - input - output if input else 0
    return Tokens(
        input=input,
        output=output + max(hidden, reasoning if reasoning > output else 0),
        cached=read or count_in(given, "cached_tokens") or count_in(usage, "prompt_cache_hit_tokens"),
        written=created or count_in(given, "cache_write_tokens"),
        written_hour=count_in(usage.get("cache_creation"), "ephemeral_1h_input_tokens"),
        audio_input=count_in(given, "audio_tokens"),
        audio_output=count_in(made, "audio_tokens"),
        searches=count_in(usage.get("server_tool_use"), "web_search_requests"),
    )


def _ran_tools(usage: Mapping[str, Any]) -> bool:
    """Whether the input holds what the provider's own tools found, by Anthropic's and xAI's counters."""
    requests = usage.get("server_tool_use")
    if isinstance(requests, Mapping) and any(count_in(requests, name) for name in requests):
        return True
    return any(count_in(usage, name) for name in ("num_sources_used", "num_server_side_tools_used"))
