"""Where the window starts: compaction in steps.

The steps depend only on the messages' counts and the high mark, so every call finds the same ones,
and between two steps the window only grows at its end.
"""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from contextmode.state.fold import Fold

LATEST = 3
"""How many of the latest messages always stay."""


class Step(NamedTuple):
    start: int = 0
    at: int = 0
    """The conversation's length when the window came to start here."""
    high: int = 0
    """The mark that the window must pass for the next compaction."""


def latest_start(fold: Fold, at: int) -> int:
    """Where the unit starts that holds the first of the latest messages."""
    return fold.unit(max(0, at - LATEST)).start


def opener_before(fold: Fold, step: Step) -> int | None:
    """The user message that stays although the cut has passed it, because its turn was still running."""
    opener = fold.opener(step.at)
    return opener if opener is not None and opener < step.start else None


def load(fold: Fold, step: Step, at: int) -> int:
    """The window's tokens at a length."""
    opener = opener_before(fold, step)
    return fold.totals[at] - fold.totals[step.start] + (0 if opener is None else fold.entries[opener].tokens)


def last_step(fold: Fold, high: int, highest: int, at: int) -> Step:
    """The latest compaction. At each, the older half of the window leaves.

    Where the latest messages alone are more than half, the mark rises towards `highest`, or else
    every further message would be a compaction.
    """
    known = fold.memo(("steps", high, highest))
    step: Step = next((known[made] for made in reversed(known) if made <= at), Step(high=high))
    while True:
        passed = bisect_right(fold.totals, fold.totals[step.at] + step.high - load(fold, step, step.at))
        length = max(passed, step.at + 1)
        if length > at:
            return step
        opener = fold.opener(length)
        reserved = 0 if opener is None else fold.entries[opener].tokens
        step = Step(max(step.start, _start_within(fold, (high + reserved) // 2, length)), length)
        doubled = 2 * load(fold, step, length) - reserved
        step = known[length] = step._replace(high=max(high, min(highest, doubled)))


def sliding_step(fold: Fold, tokens: int, at: int) -> Step:
    """The latest whole turns that fit."""
    start = _start_within(fold, tokens, at)
    return Step(start, at) if start else Step()


def within_turns(fold: Fold, step: Step, turns: int | None, at: int) -> Step:
    """The step, moved on if it leaves more than so many turns before the current one."""
    turn = fold.entries[at - 1].turn
    if turns is None or turn <= turns + 1 or fold.turns[turn - turns - 1] <= step.start:
        return step
    start = min(fold.turns[turn - turns - 1], latest_start(fold, at))
    return Step(start, max(step.at, fold.turns[turn - 1] + 1), step.high)


def _start_within(fold: Fold, tokens: int, at: int) -> int:
    """The earliest cut that leaves at most so many tokens, or else the latest messages."""
    latest = latest_start(fold, at)
    earliest = bisect_left(fold.totals, fold.totals[at] - tokens)
    if not earliest:
        return 0
    opener = fold.opener(at)
    if opener is not None and opener < earliest:
        earliest = bisect_left(fold.totals, fold.totals[at] - tokens + fold.entries[opener].tokens)
    elif (turn := bisect_left(fold.turns, earliest)) < len(fold.turns) and fold.turns[turn] <= latest:
        # A whole turn reads best, unless it would cost most of the window, as after a long tool run.
        left = fold.totals[at] - fold.totals[fold.turns[turn]]
        if 2 * left >= tokens or not fold.calls_before(at):
            return fold.turns[turn]
    return latest if earliest >= latest else fold.unit(earliest - 1).stop
