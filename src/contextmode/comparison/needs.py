"""The texts that a prompt should hold: what the reply went on to use, and what the user had stated."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from contextmode.compose.prompt import Prompt
from contextmode.entries import text_of
from contextmode.formats.format import Format
from contextmode.formats.view import View
from contextmode.memory.items import GOAL
from contextmode.state.fold import Fold
from contextmode.text.entities import entities
from contextmode.text.normalise import folded
from contextmode.text.shorten.ids import loaded
from contextmode.text.terms import terms
from contextmode.text.times import has_relative_date

_SPACING = re.compile(r"\\++[nt]?|\s+")
_KINDS = ("id", "address", "phone", "email", "amount", "url")
_LONGEST_READ, _SHORTEST_ARGUMENT = 4000, 4
_MOST_VALUES, _MOST_CHECKED = 50, 30


def squashed(text: str) -> str:
    """The text without spacing, width, case and escapes, so that none of them decides a match."""
    return _SPACING.sub("", folded(text).replace("&lt;", "<"))


def prompt_text(prompt: Prompt, format: Format, squash: Callable[[str], str] = squashed) -> str:
    return "\0".join(squash(text_of(format.view(message))) for message in prompt.messages)


def reused(fold: Fold, reply: Sequence[View]) -> set[str]:
    """The entities, facts and tool arguments in a reply that came from before the current message."""
    said = squashed("\0".join(text_of(view) for view in reply))
    values = [*islice(_values(reply), _MOST_VALUES), *(v for v in _facts(fold) if squashed(v) in said)]
    return _beyond_current(fold, (value for value in dict.fromkeys(values) if _was_said(fold, value)))


def stated(fold: Fold) -> set[str]:
    """The entities and facts that the user has given, and has neither replaced nor asked to forget."""
    at, slots = len(fold.entries), fold.memory
    mentions = (mention for kind in _KINDS for mention in fold.mentions.before(at, "user", kind))
    standing = (e.value for p, e in mentions if slots.marked(slots.masked(e.phrase, p), p, at) == e.phrase)
    return _beyond_current(fold, [*standing, *_facts(fold)])


def _facts(fold: Fold) -> list[str]:
    items = fold.memory.items(len(fold.entries))
    return [item.value for item in items if item.key != GOAL and len(item.value) > 1][-_MOST_VALUES:]


def _values(reply: Sequence[View]) -> Iterator[str]:
    for view in reply:
        found = entities(view.text[:_LONGEST_READ])
        yield from (entity.value for entity in found if not has_relative_date(entity.value))
        for call in view.calls:
            yield from (text for text in _strings(loaded(call.arguments)) if len(text) >= _SHORTEST_ARGUMENT)


def _strings(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value


def _was_said(fold: Fold, value: str) -> bool:
    """Reads only messages that hold the value's rarest term, so the cost does not grow with the history."""
    at, index, wanted = len(fold.entries), fold.history.index, squashed(value)
    known = [(count, term) for term in terms(value[:_LONGEST_READ]) if (count := index.frequency(term, at))]
    holders = sorted(index.matches(min(known)[1], at))[-_MOST_CHECKED:] if known else []
    return any(wanted in squashed(fold.memory.masked(fold.entries[p].text, p)) for p in reversed(holders))


def _beyond_current(fold: Fold, values: Iterable[str]) -> set[str]:
    """Every mode sends the current message, so what it holds tells them nothing apart."""
    opener = fold.opener(len(fold.entries))
    current = "" if opener is None else squashed(fold.entries[opener].text)
    return {value for value in map(squashed, values) if value not in current}
