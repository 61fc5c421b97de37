"""What a tool call leaves when it goes: a handle, the tool, its arguments and the result's key values."""

import json
from collections.abc import Collection, Iterator
from itertools import groupby

from contextmode.compose.blocks import Line, Quoter
from contextmode.state.calls import Exchange
from contextmode.state.entry import handle
from contextmode.text.shorten import key_values

_MOST_CALLS = 60
_ARGUMENT, _ARGUMENTS, _OUTCOME = 70, 110, 80  # Characters.
_TOKENS_PER_VALUE = 6


def stubs(quoter: Quoter, start: int, kept: Collection[int], shown: str, tokens: int) -> Iterator[Line]:
    """Those that add a value to the text already `shown` come first, and then the rest: the work done."""
    fold, end = quoter.fold, quoter.fold.calls_before(start)
    seen: set[str] = set()
    most, rest = max(8, min(30, tokens // 2 // _TOKENS_PER_VALUE)), []
    for position in reversed(fold.calls[max(0, end - _MOST_CALLS) : end]):
        if position in kept or not quoter.shows(position):
            continue
        for exchange in reversed(fold.exchanges(position)):
            call = f"{exchange.call.name}({_arguments(exchange)})"
            result = exchange.result if quoter.shows(exchange.position) else ""
            found = key_values(quoter.safe(result, exchange.position))
            own = [value for _, value in key_values(call) if value not in seen and value not in shown]
            values = [(k, v) for k, v in found if v not in seen and v not in call and v not in shown][:most]
            outcome = _listed(values) or _outcome(quoter.safe(result[: 50 * _OUTCOME], exchange.position))
            words = f"{quoter.safe(call, position)} → {outcome}"
            line = Line("tools", handle(exchange.position), words, exchange.position, exchange.position)
            if values or own:
                seen.update(own, (value for _, value in values))
                yield line
            else:
                rest.append(line)
    yield from rest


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
    text = " ".join(text.split())
    if len(text) <= _OUTCOME:
        return text or "done"
    return "…" if text[0] in "{[" else f"{text[:_OUTCOME].rpartition(' ')[0]} …"
