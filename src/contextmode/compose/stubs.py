"""What a tool call leaves when it goes: the tool, its arguments, the result's key values and a handle."""

from collections.abc import Collection, Iterator

from contextmode.compose.blocks import Line, Quoter
from contextmode.state.entry import handle
from contextmode.text.shorten import key_values, shorten, shorten_arguments

_MOST_CALLS = 60


def stubs(quoter: Quoter, start: int, kept: Collection[int], tokens: int) -> Iterator[Line]:
    fold = quoter.fold
    end = fold.calls_before(start)
    for position in reversed(fold.calls[max(0, end - _MOST_CALLS) : end]):
        if position in kept:
            continue
        results = {r.call_id: (p, r.text) for p in fold.unit(position) for r in fold.entries[p].view.results}
        for call in fold.entries[position].view.calls:
            where, text = results.get(call.id, (position, ""))
            values = ", ".join(f"{k}={v}" for k, v in key_values(text)) or shorten(text, 20, fold.counter)
            words = f"{call.name}({shorten_arguments(call.arguments, 40, fold.counter)}) → {values}"
            yield Line("tools", handle(where), quoter.safe(words, position), where, where)
