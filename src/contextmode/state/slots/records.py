"""Fact records: what the application or a model sets, forgets and finishes."""

from dataclasses import replace

from contextmode.records import Record
from contextmode.state.slots import forgetting
from contextmode.state.slots.items import GOAL, UNKEYED, Item, SlotName
from contextmode.state.slots.ledger import Entry, Moment
from contextmode.state.slots.memory import Memory
from contextmode.text.statements import name_of


def apply(memory: Memory, record: Record, at: int, source: int | None) -> Entry | None:
    """Carry out a record. The entry that it made, if any, is returned."""
    fields = record.metadata
    moment = memory.talk.moment(at, record.id)
    moment = moment._replace(time=record.created_at or moment.time)
    key, operation = str(fields.get("key") or ""), fields.get("op", "set")
    if operation == "forget":
        forgetting.forget_key(memory, key, moment, map(str, fields.get("values") or ()))
    elif operation == "finish" and key:
        for entry in memory.ledger.current(name_of(key)):
            if entry.task is not None:
                memory.ledger.note(entry, "finished", moment)
    elif operation == "finish":
        memory.finish(None, moment)
    elif operation == "set":
        return _set(memory, memory.entry(_item(memory, record, moment, source)), moment)
    return None


def _item(memory: Memory, record: Record, moment: Moment, source: int | None) -> Item:
    fields = record.metadata
    slot: SlotName = "task" if fields.get("slot") == "task" else "facts"
    key, value, by = str(fields["key"]), str(fields["value"]), fields.get("by", "application")
    if source is None:
        item = Item(
            slot=slot,
            key=key,
            value=value,
            source=record.id,
            position=max(moment.at - 1, 0),
            priority="high" if slot == "task" else "normal",
            created_at=moment.time,
        )
    else:
        item = memory.item(slot, key, value, source)
    return replace(item, by=by, priority=record.priority or item.priority, expires_at=record.expires_at)


def _set(memory: Memory, entry: Entry, moment: Moment) -> Entry | None:
    item = entry.item
    rivals = [other for other in memory.rivals(entry) if item.by == "model" or other.item.slot == item.slot]
    if entry.name in UNKEYED and entry.name != GOAL and item.by == "model":
        rivals = []
    elif entry.name in UNKEYED:
        rivals = [
            other
            for other in rivals
            if other.item.by != "rules" or (other.task == entry.task and entry.name == GOAL)
        ]
    if item.by == "model" and _is_overtaken(memory, entry, rivals):
        return None
    if item.by == "application":  # What it set itself is never shelved, though the user said it first.
        rivals = rivals
    memory.put(entry, moment, rivals)
    return entry if entry.events else None


def _is_overtaken(memory: Memory, entry: Entry, rivals: list[Entry]) -> bool:
    """A model answers late: by then the value may be corrected, forgotten or of a finished task."""
    item = entry.item
    ended = entry.task is not None and any(at > item.position + 1 for at, _ in memory.talk.ends[-1:])
    return (
        ended
        or any(other.item.position > item.position for other in rivals)
        or memory.masks.masked(item.value, item.position) != item.value
    )
