"""What a compaction does with tool results: it keeps those still in use, and only a file's latest copy."""

from collections.abc import Iterator

from contextmode.compose.compaction import Compaction, latest_start
from contextmode.state.fold import Fold
from contextmode.workspace.calls import Exchange

_MOST_CALLS = 500
_WORTH_KEEPING = 150
"""A stub says nearly all that a shorter unit does."""
_HALF_LIFE = 20
"""In idle periods: how long it takes until a visit to a file counts half."""
_BULK = 0.3
"""A longer unit holds more of its file, and costs more to fetch again."""


def kept_results(fold: Fold, compaction: Compaction, tokens: int, idle: int) -> list[range]:
    """The units before the cut that stay whole, in order.

    A result goes idle after `idle` records, unless it is about a file or record that calls keep naming.
    """
    visits: dict[str, dict[int, float]] = {}
    offers: dict[range, str] = {}
    for exchange, copy in _latest_first(fold, compaction.at, 0):
        age = (compaction.at - exchange.position) / idle
        visit = fold.entries[exchange.position].turn + exchange.position // (5 * idle)
        visits.setdefault(exchange.subject, {}).setdefault(visit, 0.5 ** (age / _HALF_LIFE))
        if copy is None and exchange.position < compaction.start and (exchange.subject or age < 1):
            offers.setdefault(fold.unit(exchange.position), exchange.subject)
    heat = {subject: sum(times.values()) if subject else 1 for subject, times in visits.items()}
    sizes = {unit: fold.totals[unit.stop] - fold.totals[unit.start] for unit in offers}
    kept = []
    for unit in sorted(offers, key=lambda unit: -heat[offers[unit]] * sizes[unit] ** _BULK):
        if _WORTH_KEEPING <= sizes[unit] <= tokens:
            tokens -= sizes[unit]
            kept.append(unit)
    return sorted(kept, key=lambda unit: unit.start)


def older_copies(fold: Fold, compaction: Compaction) -> dict[tuple[int, str], int]:
    """The window's long results, by position and call, that were fetched again: each with the later one."""
    return {
        (exchange.position, exchange.call.id): copy
        for exchange, copy in _latest_first(fold, compaction.at, compaction.start)
        if copy is not None and exchange.subject and len(exchange.result) > 4 * _WORTH_KEEPING
        if exchange.position < latest_start(fold, compaction.at) and _is_repeated(fold, exchange, copy)
    }


def _is_repeated(fold: Fold, exchange: Exchange, copy: int) -> bool:
    """Whether the later result is the same tool's, and no mere error or notice."""
    later = (e for p in fold.unit(copy) for e in fold.exchanges(p) if e.position == copy)
    return any(e.call.name == exchange.call.name and 2 * len(e.result) > len(exchange.result) for e in later)


def _latest_first(fold: Fold, at: int, start: int) -> Iterator[tuple[Exchange, int | None]]:
    """Each exchange, with the position of a later result that makes it needless."""
    same: dict[tuple[str, str], int] = {}
    whole: dict[str, Exchange] = {}
    end = fold.calls_before(fold.unit(at - 1).start)  # The newest unit may still be waiting for results.
    for position in reversed(fold.calls[max(fold.calls_before(start), end - _MOST_CALLS) : end]):
        for exchange in reversed(fold.exchanges(position)):
            call, subject = exchange.call, exchange.subject
            later = whole.get(subject)
            covers = later and len(later.result) >= len(exchange.result) + len(call.arguments) // 2
            yield (
                exchange,
                same.get((call.name, call.arguments), later.position if later and covers else None),
            )
            same.setdefault((call.name, call.arguments), exchange.position)
            if subject and len(exchange.arguments) == 1:
                whole.setdefault(subject, exchange)
