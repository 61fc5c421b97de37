"""Fact records: what the application or a model sets, forgets and finishes."""

from dataclasses import replace

from contextmode.memory import forgetting
from contextmode.memory.items import GOAL, PROGRESS, UNKEYED, Item, SlotName
from contextmode.memory.ledger import Moment, Version
from contextmode.memory.notebook import Notebook
from contextmode.memory.statements import has, name_of
from contextmode.records import Record
from contextmode.text.normalise import lowered


def apply(notebook: Notebook, record: Record, at: int, source: int | None) -> None:
    fields = record.metadata
    moment = notebook.talk.moment(at, record.id)
    moment = moment._replace(time=record.created_at or moment.time)
    key, operation = str(fields.get("key") or ""), fields.get("op", "set")
    if operation == "forget":
        forgetting.forget_key(notebook, key, moment, map(str, fields.get("values") or ()))
    elif operation == "finish" and key:
        for version in notebook.ledger.current(name_of(key)):
            if version.task is not None:
                notebook.ledger.note(version, "finished", moment)
    elif operation == "finish":
        notebook.finish(None, moment)
    elif operation == "set":
        _set(notebook, notebook.version(_item(notebook, record, moment, source)), moment)


def _item(notebook: Notebook, record: Record, moment: Moment, source: int | None) -> Item:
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
        item = notebook.item(slot, key, value, source)
    expiry = record.expires_at or item.expires_at
    return replace(item, by=by, priority=record.priority or item.priority, expires_at=expiry)


def _set(notebook: Notebook, version: Version, moment: Moment) -> None:
    item, talk = version.item, notebook.talk
    rivals = notebook.rivals(version)
    if item.by == "application":
        rivals = [other for other in rivals if other.item.slot == item.slot and _is_overruled(other, version)]
        notebook.put(version, moment, rivals)
        return
    if version.task is not None and (turn := talk.turn_of(item.position)):
        version.task = talk.utterances[turn - 1].task
    rivals = [other for other in rivals if other.task in (None, version.task) or other.item.by != "rules"]
    if version.name in UNKEYED or has("many", lowered(item.key)):
        single = version.name in (GOAL, PROGRESS)
        rivals = [other for other in rivals if single and other.item.by == "model"]
    # A model answers late: by then the value may be corrected, forgotten or of a finished task.
    overtaken = version.task in talk.ends or any(other.item.position > item.position for other in rivals)
    read = any(other.item.position == item.position and other.item.by == "rules" for other in rivals)
    if not (overtaken or read) and notebook.masks.masked(item.value, item.position) == item.value:
        notebook.put(version, moment, rivals)


def _is_overruled(other: Version, version: Version) -> bool:
    """The application's own keys are taken as spelled, and its "progress" leaves the user's words alone."""
    if other.item.by == "application":
        return other.item.key == version.item.key
    return version.name not in UNKEYED
