"""What the application gives as `context`, and since when each item has been as it is.

An item is shown where it was first given, so one that changes in a tool loop changes only the prompt's end.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from contextmode.errors import ContextModeError
from contextmode.formats.fields import described

Context = str | Sequence[Any] | Mapping[str, Any] | None

PRIORITIES = ("high", "normal", "low")
FRONT, TURN = 0, 1
"""Values of `since` for an item that opens the prompt, and for one that opens whichever turn is current."""

_FIELDS = ("name", "text", "priority")
_MOST_ITEMS, _MOST_CHARACTERS, _LONGEST_NAME = 1000, 10_000_000, 500
_MOST_REPLACED = 32


class ContextItem(NamedTuple):
    name: str
    """Empty for a plain string, which is never cut."""
    text: str
    priority: str = "normal"
    since: int | None = None
    """The conversation's length when it was first given. None until that is looked up."""
    until: int | None = None
    """The length at which another text took its name."""

    @property
    def content(self) -> tuple[str, str, str]:
        return self.name, self.text, self.priority


def context_items(context: Any) -> list[ContextItem]:
    """From a string, a list of items, or a dict of texts by name. Of two with one name, the later counts."""
    if context is None or isinstance(context, str):
        return [ContextItem("", context)] if context and context.strip() else []
    if isinstance(context, Mapping):
        context = [
            {**value, "name": name} if isinstance(value, Mapping) else {"name": name, "text": value}
            for name, value in context.items()
        ]
    if not isinstance(context, list | tuple):
        raise ContextModeError(
            f"context must be text, a list of items or a dict of texts by name, not {described(context)}."
        )
    if len(context) > _MOST_ITEMS:
        raise ContextModeError(f"context has {len(context):,} items, and the limit is {_MOST_ITEMS:,}.")
    if all(isinstance(each, ContextItem) for each in context):  # They have been checked.
        return [*context]
    items = {item.name: item for item in map(_item, context)}.values()
    if (size := sum(len(item.text) for item in items)) > _MOST_CHARACTERS:
        raise ContextModeError(f"context has {size:,} characters, and the limit is {_MOST_CHARACTERS:,}.")
    return [item for item in items if item.text.strip()]


def continued(before: Sequence[ContextItem], items: Sequence[ContextItem], at: int) -> list[ContextItem]:
    """The items at length `at`, given those of the turn's previous prompt. Replaced ones stay, marked."""
    since = {item.content: item.since for item in before if item.until is None}
    current = [
        item._replace(since=since.get(item.content, at)) if item.since is None else item for item in items
    ]
    changed = {item.name for item in current if item.since == at}
    names = {item.name for item in current}
    replaced = [
        item._replace(until=item.until or at)
        for item in before
        if item.name in names and item.since != at and (item.until or item.name in changed)
    ]
    return [*current, *replaced] if len(replaced) <= _MOST_REPLACED else current


def _item(given: Any) -> ContextItem:
    if not (isinstance(given, Mapping) and set(given) <= set(_FIELDS)):
        raise ContextModeError(
            f"An item of context is a dict with name, text and, if wanted, priority, not {described(given)}."
        )
    name, text, priority = map(given.get, _FIELDS)
    if not (isinstance(name, str) and name.strip() and len(name) <= _LONGEST_NAME):
        raise ContextModeError(
            f"An item of context needs a name of up to {_LONGEST_NAME} characters, not {described(name)}."
        )
    if not isinstance(text, str):
        raise ContextModeError(f"The item {described(name)} of context must be text, not {described(text)}.")
    if priority not in (None, *PRIORITIES):
        raise ContextModeError(
            f"The priority of {described(name)} must be high, normal or low, not {described(priority)}."
        )
    return ContextItem(name, text, priority or "normal")
