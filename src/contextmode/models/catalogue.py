"""A model's limits and prices, from `genai-prices` (offline) and the policy's overrides."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from contextmode.errors import ContextModeError
from contextmode.formats.usage import Tokens
from contextmode.policy import PRICES, Policy
from contextmode.text.model_names import bare_name, is_local

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice


class Limits(NamedTuple):
    window: int
    """The most tokens of a prompt and its reply together."""
    input: int


_UNLISTED = {
    r"qwen-(?:max|turbo|plus|flash)-latest": Limits(131_072, 129_024),
    r"qwen-max(?:-[\d-]+)?": Limits(32_768, 30_720),
    r"qwen-(?:turbo|plus)(?:-[\d-]+)?": Limits(131_072, 129_024),
    r"qwen-(?:flash|long)(?:-[\d-]+)?": Limits(1_000_000, 997_952),
    r"deepseek-v3(?:-\d+)?": Limits(65_536, 65_536),
    r"glm-4(?:\.5)?(?:-flashx?)?(?:-\d+)?": Limits(128_000, 128_000),
    r"glm-4\.6": Limits(200_000, 200_000),
}
"""Hosted models that the library gives no window. Where regions or hosts differ, this is the smaller."""
_GPT_REPLY = 128_000
"""From GPT-5 on, this much of the window is set aside for the reply, whatever the request asks for."""
_LARGE_GPT = re.compile(r"gpt-(?!35)(?:[5-9]|\d\d)")
_GENERAL_PRICES = (*(f"{name}_mtok" for name in PRICES), "web_searches_kcount")
_PEAK_HOUR = 9
"""In UTC. A call with no time of its own is priced at this hour, which is in no off-peak period."""


def limits(policy: Policy) -> Limits | None:
    if policy.context_window is not None:
        return Limits(policy.context_window, policy.context_window)
    return _limits_of(policy.model) if policy.model else None


def context_window(policy: Policy) -> int:
    if known := limits(policy):
        return known.window
    if not policy.model:
        raise ContextModeError("Give a budget, a model or a context_window, so that there is a size to fit.")
    reason = ": it is a local model, whose server sets it" if is_local(policy.model) else ""
    raise ContextModeError(
        f"The window of model {policy.model!r} is not known{reason}. "
        "Give a budget, or the policy's context_window."
    )


@dataclass(frozen=True, slots=True)
class Prices:
    """US dollars for a million tokens, over the listed ones. An unpriced cache costs what input does."""

    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    listing: "ModelInfo | None" = None

    def cost(self, tokens: Tokens, at: datetime | None = None) -> float:
        """US dollars for a call at a time. The library knows the tiers, the hours and the kinds of token."""
        from genai_prices import Usage

        # It refuses parts that exceed their whole, which gateways do report.
        cached = min(tokens.cached, tokens.input)
        written = min(tokens.written, tokens.input - cached)
        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            cache_write_1h_tokens=min(tokens.written_hour, written),
            input_audio_tokens=min(tokens.audio_input, tokens.input - cached - written),
            cache_audio_read_tokens=0,
            cache_audio_write_tokens=0,
            output_audio_tokens=min(tokens.audio_output, tokens.output),
            web_searches=tokens.searches,
        )
        rates = self._rates(at or datetime.now(UTC).replace(hour=_PEAK_HOUR))
        return float(rates.calc_price(usage)["total_price"])

    def _rates(self, at: datetime) -> "ModelPrice":
        from genai_prices.types import ModelPrice

        listed = vars(self.listing.get_prices(at.astimezone(UTC))) if self.listing else {}
        own = {name: price for name in PRICES if (price := getattr(self, name)) is not None}
        if own:  # The library refuses an audio or a one-hour price that the policy's leave without a match.
            hour = () if "cache_write" in own else ("cache_write_1h_mtok",)
            listed = {key: listed[key] for key in (*_GENERAL_PRICES, *hour) if key in listed}
        return ModelPrice(**listed | {f"{name}_mtok": Decimal(str(price)) for name, price in own.items()})


def prices(policy: Policy) -> Prices | None:
    """None if neither the policy nor the list has a price for input."""
    listing = next(iter(_listings(policy.model)), None) if policy.model else None
    if "input" in policy.prices or (listing and listing.get_prices(datetime.now(UTC)).input_mtok is not None):
        return Prices(**policy.prices, listing=listing)
    return None


@lru_cache(maxsize=256)
def _limits_of(model: str) -> Limits | None:
    if is_local(model):
        return None
    name = bare_name(model)
    if window := next((info.context_window for info in _listings(model) if info.context_window), None):
        reserved = _GPT_REPLY if _LARGE_GPT.match(name) and window > 2 * _GPT_REPLY else 0
        return Limits(window, window - reserved)
    return next((known for pattern, known in _UNLISTED.items() if re.fullmatch(pattern, name)), None)


@lru_cache(maxsize=256)
def _listings(model: str) -> "tuple[ModelInfo, ...]":
    """The maker's listing first, then OpenRouter's, which has the windows that some makers' lack."""
    if is_local(model):
        return ()
    from genai_prices.data_snapshot import get_snapshot

    snapshot, name = get_snapshot(), bare_name(model)
    router = snapshot.find_provider(None, "openrouter", None)
    resold = [info for info in router.models if info.id.rpartition("/")[2] == name]
    try:
        return (snapshot.find_provider_model(name, None, None, None)[1], *resold)
    except LookupError:
        return tuple(resold)
