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


def latest_start(fold: Fold, at: int) -> int:
    """Where the unit starts that holds the first of the latest messages."""
    return fold.unit(max(0, at - LATEST)).start


def opener_before(fold: Fold, step: Step) -> int | None:
    """The user message that stays although the cut has passed it, because its turn was still running."""
    opener = fold.opener(step.at)
    return opener if opener is not None and opener < step.start else None


def last_step(fold: Fold, high: int, at: int) -> Step:
    """The latest compaction. At each, the older half of the window leaves."""
    known = fold.memo(("steps", high))
    step = next((Step(known[made], made) for made in reversed(known) if made <= at), Step())
    while True:
        passed = bisect_right(fold.totals, fold.totals[step.start] + high - _opener_tokens(fold, step))
        length = max(passed, step.at + 1)
        if length > at:
            return step
        opener = fold.opener(length)
        reserved = 0 if opener is None else fold.entries[opener].tokens
        step = Step(max(step.start, _start_within(fold, (high + reserved) // 2, length)), length)
        known[length] = step.start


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
    return Step(start, max(step.at, fold.turns[turn - 1] + 1))


def _opener_tokens(fold: Fold, step: Step) -> int:
    opener = opener_before(fold, step)
    return 0 if opener is None else fold.entries[opener].tokens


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
