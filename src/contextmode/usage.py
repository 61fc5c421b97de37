"""What model calls took and cost, beside what sending the whole history would have.

Each call leaves one usage record in its session's log. Prices are applied when a report is made.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from contextmode.errors import ContextModeError
from contextmode.formats.usage import Tokens, count_in
from contextmode.models.catalogue import Prices, prices
from contextmode.policy import Policy
from contextmode.records import ROOT, Record
from contextmode.stores.backend import Backend, Cursor, Listing

By = Literal["turn", "session", "model"]


@dataclass(frozen=True, slots=True)
class Usage:
    """Totals over some model calls. Costs are US dollars, and leave out calls with no known price."""

    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    summaries: int = 0
    retrievals: int = 0
    """Messages recalled and passages shown."""
    helper_tokens: int = 0
    cost: float = 0.0
    """Helpers included."""
    full_tokens: int = 0
    """The input that the whole history would have been."""
    full_cost: float = 0.0
    """What the whole history would have cost, with its own cache and the same replies."""
    unreported: int = 0
    """Calls whose reply gave no usage. They are counted locally and priced as uncached."""
    unpriced: int = 0
    """Calls with no known price, a helper's included."""

    @property
    def saving(self) -> float:
        """Negative for a loss."""
        return self.full_cost - self.cost

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


class Call(NamedTuple):
    """One model call, with all that a report can group it by."""

    turn: int
    session: str
    model: str
    usage: Usage


def calls(session: str, records: Iterable[Record], policy: Policy) -> Iterator[Call]:
    """Every call in a log, those of abandoned branches too: they were paid for."""
    turns = {ROOT: 0}
    cached: dict[tuple[str, str], int] = {}  # The whole history's size at each model's and agent's last call.
    for record in records:
        if record.chained:
            turns[record.id] = turns.get(record.parent, 0) + (record.role == "user")
        elif record.kind == "summary":
            model = record.metadata.get("model") or "summariser"
            yield Call(turns.get(record.parent, 0), session, model, Usage(summaries=1))
        elif record.kind == "usage" and "input" in record.metadata:
            noted, at = record.metadata, record.created_at
            model = noted.get("model") or noted.get("helper") or policy.model or "unknown"
            if "helper" in noted:
                usage = _helper_usage(noted, at, policy)
            else:
                caller = model, noted.get("agent", "")
                price = prices(policy.replace(model=model))
                usage = _reply_usage(noted, at, price, cached.get(caller, 0))
                cached[caller] = usage.full_tokens
            yield Call(turns.get(record.parent, 0), session, model, usage)


def stored_calls(backend: Backend, listings: Iterable[Listing], policy: Policy) -> Iterator[Call]:
    for listing in listings:
        yield from calls(listing.key.session, backend.read(listing.key, Cursor()).records, policy)


def total(made: Iterable[Call]) -> Usage:
    return sum((call.usage for call in made), Usage())


def totals(made: Iterable[Call], by: str) -> dict[Any, Usage]:
    """By turn, session or model, in the order of first use."""
    if by not in get_args(By):
        raise ContextModeError(f"by must be 'turn', 'session' or 'model', not {by!r}.")
    groups: dict[Any, Usage] = {}
    for call in made:
        name = getattr(call, by)
        groups[name] = groups.get(name, Usage()) + call.usage
    return groups


def _helper_usage(noted: Mapping[str, Any], at: datetime | None, policy: Policy) -> Usage:
    """A policy's own prices are for its main model, and a function has no name to look up."""
    tokens, model = _tokens(noted), noted.get("model")
    price = prices(policy if model == policy.model else Policy(model=model)) if model else None
    dollars = price.cost(tokens, at) if price else 0.0
    return Usage(helper_tokens=tokens.input + tokens.output, cost=dollars, unpriced=int(price is None))


def _reply_usage(
    noted: Mapping[str, Any], at: datetime | None, price: Prices | None, previous_full: int
) -> Usage:
    tokens = _tokens(noted)
    full = _whole_history(tokens, noted, previous_full)
    usage = Usage(
        calls=1,
        input_tokens=tokens.input,
        cached_tokens=tokens.cached,
        output_tokens=tokens.output,
        retrievals=noted.get("retrievals", 0),
        full_tokens=full.input,
        unreported=int(noted.get("unreported", False)),
        unpriced=int(price is None),
    )
    return replace(usage, cost=price.cost(tokens, at), full_cost=price.cost(full, at)) if price else usage


def _whole_history(tokens: Tokens, noted: Mapping[str, Any], previous_full: int) -> Tokens:
    """The same call with nothing left out, given the benefit of a cache that never expires."""
    counted, full = noted.get("counted"), noted.get("full", 0)
    if not counted or counted == full:
        return tokens
    scale = tokens.prompt / counted or 1  # From our tokens to the provider's.
    warm = Tokens.warm(max(0, tokens.input + round((full - counted) * scale)), tokens.output, previous_full)
    hour = warm.written if tokens.written_hour else 0
    return tokens._replace(input=warm.input, cached=warm.cached, written=warm.written, written_hour=hour)


def _tokens(noted: Mapping[str, Any]) -> Tokens:
    return Tokens(*(count_in(noted, name) for name in Tokens._fields))
