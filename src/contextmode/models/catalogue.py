"""A model's window and prices, from `genai-prices` (offline) and the policy's overrides."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from contextmode.errors import ContextModeError
from contextmode.policy import Policy
from contextmode.text.model_names import bare_name

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_PRICE_FIELDS = {name: f"{name}_mtok" for name in ("input", "output", "cache_read", "cache_write")}


@dataclass(frozen=True, slots=True)
class Prices:
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


def context_window(policy: Policy) -> int:
    if policy.context_window is not None:
        return policy.context_window
    if not policy.model:
        raise ContextModeError("Give a budget, a model or a context_window, so that there is a size to fit.")
    for info in _listings(policy.model):
        if info.context_window:
            return info.context_window
    raise ContextModeError(
        f"The window of model {policy.model!r} is not known. Give a budget, or the policy's context_window."
    )


def prices(policy: Policy) -> Prices | None:
    """The policy's prices over the model's. Without a price of its own, the cache costs what input does."""
    listings = _listings(policy.model) if policy.model else ()
    known = (_listed_prices(listings[0]) if listings else {}) | dict(policy.prices)
    if "input" not in known:
        return None
    return Prices(**{"output": 0.0, "cache_read": known["input"], "cache_write": known["input"]} | known)


@lru_cache(maxsize=256)
def _listings(model: str) -> "tuple[ModelInfo, ...]":
    """The maker's listing first, then OpenRouter's, which has the windows that some makers' lack."""
    from genai_prices.data_snapshot import get_snapshot

    snapshot, name = get_snapshot(), bare_name(model)
    router = snapshot.find_provider(None, "openrouter", None)
    resold = [info for info in router.models if info.id.rpartition("/")[2] == name]
    try:
        return (snapshot.find_provider_model(name, None, None, None)[1], *resold)
    except LookupError:
        return tuple(resold)


def _listed_prices(info: "ModelInfo") -> dict[str, float]:
    """The latest list prices, at the lowest tier and without off-peak rates, so that no clock is read."""
    price: Any = info.prices
    if isinstance(price, list):
        price = [p.prices for p in price if p.constraint is None or hasattr(p.constraint, "start_date")][-1]
    listed = {name: getattr(price, field, None) for name, field in _PRICE_FIELDS.items()}
    return {name: float(getattr(value, "base", value)) for name, value in listed.items() if value is not None}
