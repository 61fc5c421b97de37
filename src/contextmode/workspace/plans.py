"""The agent's plan: a list that calls replace, merge into or build item by item, or else a text."""

import re
from typing import Any, NamedTuple

from contextmode.text.shorten.ids import loaded
from contextmode.workspace.calls import Exchange, vocabulary, words

_PLAN = vocabulary("plan todo todos task tasks checklist steps progress")
_STATUS = vocabulary("status state done completed checked")
_TITLE = ("content", "step", "title", "subject", "text", "task", "description", "name", "item")
_DONE = vocabulary("completed complete done finished cancelled canceled skipped true x")
_OPEN = vocabulary("pending todo progress started open doing active blocked false")
_CHECKBOX = re.compile(r"^[ \t]*+(?:[-*]|\d+\.)? ?\[([\w -]{1,12})\] +(.+)", re.MULTILINE)
_MARKS = {" ": "pending", "x": "done", "-": "in progress"}
_ID = re.compile(r"""(?:#|\bid["']?[:= ]+["']?|task )([\w-]*\d[\w-]*)""", re.IGNORECASE)


class Item(NamedTuple):
    id: str
    text: str
    status: str

    @property
    def is_done(self) -> bool:
        return bool(words(self.status) & _DONE) and "not" not in words(self.status)


class Plan(NamedTuple):
    items: tuple[Item, ...] = ()
    position: int = 0
    text: str = ""
    text_position: int = 0


def planned(plan: Plan, exchange: Exchange) -> Plan | None:
    """The plan after a call, or None if the call is not about it."""
    arguments, position = exchange.arguments, exchange.position
    by_name = bool(words(exchange.call.name) & _PLAN)
    for key, value in arguments.items():
        is_named = bool(words(key) & _PLAN)
        items = _items(value, is_named=is_named or by_name)
        has_states = items and all(words(item.status) & (_DONE | _OPEN) for item in items)
        if (items or (value == [] and is_named and by_name)) and (
            by_name or (is_named and has_states) or _is_started(items)
        ):
            merges = arguments.get("merge") is True or not all(item.text for item in items)
            return plan._replace(items=_merged(plan.items, items) if merges else items, position=position)
        if type(value) is str and "plan" in words(key) and "\n" in value:
            return plan._replace(text=value, text_position=position)
    if not by_name or any("prompt" in words(key) for key in arguments):
        return None
    item, known = _item(arguments), {each.id for each in plan.items}
    if item.id in known and item.id:
        return plan._replace(items=_merged(plan.items, (item,)), position=position)
    if item.text and words(exchange.call.name) & {"create", "add", "new"}:
        given = _ID.search(exchange.result[:200])
        item = item._replace(id=item.id or (given[1] if given else str(len(plan.items) + 1)))
        # A list that is all done is over, and a new item starts the next.
        kept = () if all(each.is_done for each in plan.items) else plan.items
        return plan._replace(
            items=_merged(kept, (item._replace(status=item.status or "pending"),)), position=position
        )
    return None


def planned_beside(plan: Plan, exchange: Exchange) -> Plan:
    """Some agents send their checklist along with a call that does something else."""
    lists = (_items(value, is_named=True) for key, value in exchange.arguments.items() if words(key) <= _PLAN)
    items = next(filter(None, lists), ())
    return plan._replace(items=items, position=exchange.position) if items else plan


def _is_started(items: tuple[Item, ...]) -> bool:
    """Whatever the list is called, only work is in progress."""
    return any("progress" in words(item.status) for item in items) and all(item.text for item in items)


def _items(value: Any, *, is_named: bool) -> tuple[Item, ...]:
    if type(value) is str and is_named:
        boxes = (Item("", text, _MARKS.get(box.lower(), box)) for box, text in _CHECKBOX.findall(value))
        listed = loaded(value)
        is_list = len(_CHECKBOX.findall(value)) * 2 > value.strip().count("\n")
        return _items(listed, is_named=True) if listed else tuple(boxes) * is_list
    if not isinstance(value, list):
        return ()
    items = tuple(_item(each) for each in value if isinstance(each, dict))
    return items if all(item.status and (item.text or item.id) for item in items) else ()


def _item(fields: dict[str, Any]) -> Item:
    named = [(words(key), value) for key, value in fields.items() if isinstance(value, str | bool)]
    titles = (
        str(value) for title in _TITLE for key, value in named if title in key and not key & {"id", "status"}
    )
    status = next((value for key, value in named if key & _STATUS), "")
    status = ("done" if status else "pending") if isinstance(status, bool) else status
    return Item(next((str(value) for key, value in named if "id" in key), ""), next(titles, ""), status)


def _merged(old: tuple[Item, ...], new: tuple[Item, ...]) -> tuple[Item, ...]:
    merged = {item.id or item.text: item for item in old}
    for item in new:
        known = merged.get(item.id or item.text, item)
        merged[item.id or item.text] = Item(item.id, item.text or known.text, item.status or known.status)
    return tuple(item for item in merged.values() if item.text and item.status not in ("deleted", "removed"))
