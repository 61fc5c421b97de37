"""A conversation's calls, built one after another for the chart and for a message's life.

That takes seconds for a long one, so results come in batches, and are kept. What is kept holds no text.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache, lru_cache
from time import monotonic
from typing import NamedTuple

from contextmode.errors import BudgetTooSmall
from contextmode.inspector.catalogues import Inspected
from contextmode.inspector.fates import Run, runs_of
from contextmode.inspector.views import MOST_REPLAYED, Json, calls_of, charted

_MOST_KEPT, _BATCH_SECONDS = 16, 0.4
_REFUSED = "no prompt fits"


class _Call(NamedTuple):
    point: Json | None
    """None if no prompt fits."""
    fates: Sequence[Run]


class Replays:
    def __init__(self) -> None:
        self._kept = lru_cache(_MOST_KEPT)(_nothing_kept)

    def chart(self, conversation: Inspected, budget: int | None, mode: str | None) -> Iterator[Json]:
        """A point for each charted call that a prompt fits."""
        calls = charted(len(calls_of(conversation)))
        for batch in self._batches(conversation, calls, budget, mode):
            yield {"points": [{"call": call, **each.point} for call, each in batch if each.point]}

    def life(
        self, conversation: Inspected, position: int, budget: int | None, mode: str | None
    ) -> Iterator[Json]:
        """Ever more of the calls after a message, as runs in which it has one fate."""
        calls = [call for call, at in enumerate(calls_of(conversation)) if at > position][:MOST_REPLAYED]
        life: list[Run] = []
        for batch in self._batches(conversation, calls, budget, mode):
            for call, each in batch:
                fate = next(run.fate for run in each.fates if run.start <= position < run.stop)
                start = life.pop().start if life and life[-1].fate == fate else call
                life.append(Run(start, call + 1, fate))
            yield {"life": [run._asdict() for run in life]}

    def _batches(
        self, conversation: Inspected, calls: Sequence[int], budget: int | None, mode: str | None
    ) -> Iterator[list[tuple[int, _Call]]]:
        kept, apart = self._kept((conversation.identity, budget, mode)), cache(conversation.apart)
        lengths, stamps = calls_of(conversation), conversation.stamps()
        batch, due = [], monotonic() + _BATCH_SECONDS
        for call in calls:
            at = lengths[call]
            if (key := (at, stamps[at - 1])) not in kept:
                kept[key] = _built(apart(), at, budget, mode)
            batch.append((call, kept[key]))
            if monotonic() > due:
                yield batch
                batch, due = [], monotonic() + _BATCH_SECONDS
        yield batch


def _nothing_kept(_: Hashable) -> dict[tuple[int, str], _Call]:
    return {}


def _built(conversation: Inspected, at: int, budget: int | None, mode: str | None) -> _Call:
    try:
        prompt = conversation.prompt(at, budget, mode)
    except BudgetTooSmall:
        return _Call(None, [Run(0, at, _REFUSED)])
    sizes = {"tokens": prompt.tokens, "full": prompt.full_tokens, "budget": prompt.budget}
    return _Call({"mode": prompt.mode, "event": prompt.trace.cache_break, **sizes}, [*runs_of(prompt.trace)])
