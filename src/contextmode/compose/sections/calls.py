"""What a tool call leaves when it goes: a handle, the tool, its arguments and the result's key values."""

import json
import re
from collections import Counter as Tally
from collections.abc import Collection, Iterator
from itertools import groupby

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.quoter import Quoter
from contextmode.entries import handle
from contextmode.text.shorten import key_values
from contextmode.text.shorten.lines import without_escapes
from contextmode.workspace.calls import Exchange

_MOST_CALLS = 60
_ARGUMENT, _ARGUMENTS, _OUTCOME = 70, 110, 80  # Characters.
_FEW_VALUES, _MANY_VALUES, _MOST_SHARING = 14, 30, 8
_TOKENS_PER_VALUE, _TIGHT = 6, 700
_MOST_READ = 100_000
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:(?!00)")
"""A time to the second records when something happened. It is long, and no later call copies it."""


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    """Stubs that add a value to what is in view come first, then the other work done."""
    quoter, block = front.quoter, front.block
    shown = " ".join([front.cut.shown, *(line.words for line in block.lines)])
    seen: set[str] = set()
    exchanges, rest = _by_worth(quoter, front.cut.start, front.cut.kept), []
    sharing = max(2, min(len(exchanges), _MOST_SHARING))
    most = max(_FEW_VALUES, min(_MANY_VALUES, tokens // sharing // _TOKENS_PER_VALUE))
    for exchange in exchanges:
        call = quoter.safe(f"{exchange.call.name}({_arguments(exchange)})", exchange.position)
        result = quoter.safe(exchange.result[:_MOST_READ], exchange.position)
        own = [value for _, value in key_values(call) if value not in seen and value not in shown]
        found = [
            (key, value) for key, value in key_values(result) if not (value in call or _MOMENT.match(value))
        ]
        values = [(key, value) for key, value in found if value not in seen and value not in shown][:most]
        # Only a tight prompt leaves out what stands elsewhere, and it says so: a list may look complete.
        listed = values if values and tokens < _TIGHT else found[:most]
        words = f"{call} → {_listed(listed) or _outcome(result)}{' …' * (len(listed) < len(found))}"
        line = Line("calls", handle(exchange.position), words, exchange.position, exchange.position)
        if not (values or own):
            rest.append(line)
            continue
        yield line
        if line in block.lines:
            seen.update(own, (value for _, value in values))
    yield from sorted(rest, key=lambda line: -line.order)


def _by_worth(quoter: Quoter, start: int, kept: Collection[int]) -> list[Exchange]:
    """Each tool's latest call, then each one's call before that: one busy tool cannot crowd out the rest."""
    fold, end = quoter.fold, quoter.fold.calls_before(start)
    calls: Tally[str] = Tally()
    ranked = []
    for position in reversed(fold.calls[max(0, end - _MOST_CALLS) : end]):
        for exchange in reversed(fold.exchanges(position) if position not in kept else []):
            if quoter.shows(position) and quoter.shows(exchange.position):
                ranked.append((calls[exchange.call.name], exchange))
                calls[exchange.call.name] += 1
    return [exchange for _, exchange in sorted(ranked, key=lambda pair: pair[0])][:_MOST_CALLS]


def _arguments(exchange: Exchange) -> str:
    """The short arguments by name. A long one is left to the handle, unless it is all that there is."""
    parts, left = [], _ARGUMENTS
    for key, value in exchange.arguments.items():
        text = " ".join((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())
        if len(text) <= min(left, _ARGUMENT) or text == exchange.subject:
            parts.append(f"{key}={text}")
            left -= len(parts[-1])
        elif not parts:
            parts.append(f"{key}={_outcome(text)}")
    return ", ".join(parts + ["…"] * (len(parts) < len(exchange.arguments)))


def _listed(values: list[tuple[str, str]]) -> str:
    order = list(dict.fromkeys(key for key, _ in values))
    groups = groupby(sorted(values, key=lambda pair: order.index(pair[0])), lambda pair: pair[0])
    return "; ".join(f"{key}: " * bool(key) + " ".join(value for _, value in group) for key, group in groups)


def _outcome(text: str) -> str:
    """The start of a text, cut between words so that no value is shown in part."""
    text = " ".join(without_escapes(text[: 10 * _OUTCOME]).split())
    if len(text) <= _OUTCOME:
        return text or "done"
    return "…" if text[0] in "{[" else f"{text[:_OUTCOME].rpartition(' ')[0]} …"
