"""What a compaction takes out of the window that it leaves: older copies, and what the policy never keeps."""

from collections.abc import Iterator

from contextmode.compose.compaction import Compaction, latest_start
from contextmode.state.fold import Fold
from contextmode.workspace.calls import Exchange

_MOST_CALLS = 500
_WORTH_KEEPING = 150
"""A pointer saves next to nothing on a result of fewer tokens."""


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
