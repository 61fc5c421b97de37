"""Where the window starts.

Compactions depend only on the messages' counts and the high mark, so every call finds the same ones,
and between two of them the window only grows at its end.
"""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from contextmode.compose.cache import BuildCache
from contextmode.state.fold import Fold

_MOST_CACHED = 10_000
_MARK_BESIDE_WORK, _KEPT_BESIDE_WORK = 0.8, 0.1
"""In a tool run, as parts of the usual mark: how far the window grows, and what a compaction leaves."""
LATEST = 3
"""How many of the latest messages always stay."""


class Compaction(NamedTuple):
    start: int = 0
    at: int = 0
    """The conversation's length when the window came to start here."""
    high: int = 0
    """The mark that the window must pass for the next compaction."""


def latest_start(fold: Fold, at: int) -> int:
    """Where the unit starts that holds the first of the latest messages."""
    return fold.unit(max(0, at - LATEST)).start


def opener_before(fold: Fold, compaction: Compaction) -> int | None:
    """The user message that stays although the cut has passed it, because its turn was still running."""
    opener = fold.opener(compaction.at)
    return opener if opener is not None and opener < compaction.start else None


def load(fold: Fold, compaction: Compaction, at: int) -> int:
    """The window's tokens at a length."""
    opener = opener_before(fold, compaction)
    return fold.totals[at] - fold.totals[compaction.start] + (0 if opener is None else fold.tokens(opener))


def last_compaction(
    fold: Fold, cache: BuildCache, high: int, highest: int, at: int, *, yields: bool
) -> Compaction:
    """The latest compaction. At each, the older half of the window leaves.

    Where the latest messages alone are more than half, the mark rises towards `highest`, or else
    every further message would be a compaction. A window that `yields` leaves more to a tool run's
    block, since a file as it is now takes far less room than the reads and edits that made it.
    """
    kind = "compactions", high, highest, yields
    compaction: Compaction = next(cache.latest(kind, fold, at), Compaction(high=high))
    while True:
        passed = bisect_right(
            fold.totals, fold.totals[compaction.at] + compaction.high - load(fold, compaction, compaction.at)
        )
        length = max(passed, compaction.at + 1)
        if length > at:
            return compaction
        opener = fold.opener(length)
        reserved = 0 if opener is None else fold.tokens(opener)
        mark, kept = high, (min(high, compaction.high) + reserved) // 2
        if yields and fold.is_tool_run(length):
            mark = int(_MARK_BESIDE_WORK * high)
            kept = int(_KEPT_BESIDE_WORK * high) + reserved
        compaction = Compaction(max(compaction.start, _start_within(fold, kept, length)), length)
        doubled = 2 * load(fold, compaction, length) - reserved
        taken = min(_outlasting(fold, compaction.start), 3 * mark // 4)
        compaction = compaction._replace(high=max(mark - taken, min(highest - taken, doubled)))
        cache.put(kind, fold, length, compaction, most=_MOST_CACHED)


def sliding_compaction(fold: Fold, tokens: int, at: int) -> Compaction:
    """The latest whole turns that fit."""
    start = _start_within(fold, tokens, at)
    return Compaction(start, at) if start else Compaction()


def within_turns(fold: Fold, compaction: Compaction, turns: int | None, at: int) -> Compaction:
    """The compaction, moved on if it leaves more than so many turns before the current one."""
    turn = fold.entries[at - 1].turn
    if turns is None or turn <= turns + 1 or fold.turns[turn - turns - 1] <= compaction.start:
        return compaction
    start = min(fold.turns[turn - turns - 1], latest_start(fold, at))
    return Compaction(start, max(compaction.at, fold.turns[turn - 1] + 1), compaction.high)


def _outlasting(fold: Fold, start: int) -> int:
    """About how many tokens stay in front of a cut, and are lost to the window."""
    behind = (fold.entries[position] for position in fold.lasting[: bisect_left(fold.lasting, start)])
    return sum({entry.view.lasts: entry.tokens for entry in behind}.values())


def _start_within(fold: Fold, tokens: int, at: int) -> int:
    """The earliest cut that leaves at most so many tokens, or else the latest messages."""
    latest = latest_start(fold, at)
    earliest = bisect_left(fold.totals, fold.totals[at] - tokens)
    if not earliest:
        return 0
    opener = fold.opener(at)
    if opener is not None and opener < earliest:
        earliest = bisect_left(fold.totals, fold.totals[at] - tokens + fold.tokens(opener))
    elif (turn := bisect_left(fold.turns, earliest)) < len(fold.turns) and fold.turns[turn] <= latest:
        # A whole turn reads best, unless it would cost most of the window, as after a long tool run.
        left = fold.totals[at] - fold.totals[fold.turns[turn]]
        if 2 * left >= tokens or not fold.calls_before(at):
            return fold.turns[turn]
    return latest if earliest >= latest else fold.unit(earliest - 1).stop
