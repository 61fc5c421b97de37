"""Which earlier values a new one replaces. When that is not sure the answer is none, and both are kept."""

from difflib import SequenceMatcher

from contextmode.state.slots.items import GOAL, UNKEYED
from contextmode.state.slots.ledger import Entry
from contextmode.state.slots.memory import Memory, topic
from contextmode.text.statements import Value, has, is_all, lowered, sole_value, squashed

RECENT_TURNS = 3
_NUMERIC = ("amount", "number", "count")


def by_key(memory: Memory, entry: Entry, sentence: str, *, changes: bool) -> list[Entry]:
    """For a statement that names its attribute. `changes` means that it says so: "change X to Y"."""
    low = lowered(sentence)
    corrects = changes or has("correcting", low) or has("updating", low)
    rivals = [other for other in memory.rivals(entry) if _alike(entry, other, corrects)]
    if corrects and not rivals and entry.task is not None:
        return _qualified(memory, entry)
    if not rivals or (has("adding_key", low) and not changes):
        return []
    if has("many", lowered(entry.item.key)):
        if changes and len(rivals) == 1:
            return rivals
        return rivals[-1:] if has("mistaken", low) and _is_recent(memory, rivals[-1]) else []
    if entry.task is None:  # Of two ports, "use port 3000 instead" does not say which.
        return rivals if len(rivals) == 1 or is_all("known_key", lowered(entry.item.key)) else []
    if corrects:
        task = task_named(memory, sentence, {other.task for other in rivals})
        task = rivals[-1].task if task is None else task
        return [other for other in rivals if other.task in (task, None)]
    return [other for other in rivals if other.task in (entry.task, None)]


def by_value(memory: Memory, old: str) -> Entry | None:
    """For "not A, B": the latest item that holds A."""
    typed, letters = sole_value(old), squashed(old)
    for entry in reversed(memory.ledger.open()):
        if entry.name not in UNKEYED and letters:
            held = squashed(entry.item.value)
            if held == letters or (typed and entry.typed and typed.same == entry.typed.same):
                return entry
    return None


def by_role(memory: Memory, value: Value, speaker: str | None, *, explicit: bool) -> list[Entry]:
    """For a value with no attribute: the one item that holds the same kind of value in the same role."""
    at = len(memory.talk.said)
    earlier = [
        entry
        for entry in memory.ledger.open()
        if entry.typed and entry.item.speaker in (speaker, None) and entry.item.position < at - 1
    ]
    own = [entry for entry in earlier if entry.task == memory.talk.task]
    pools = [own]
    if explicit:  # "Sorry, make that 139…" may correct a fact, and "make it Friday" an earlier task.
        facts = [
            entry
            for entry in earlier
            if entry.task is None and (_is_recent(memory, entry) or entry.name == value.kind)
            # Any capitalised word looks like a name, so only another spelling corrects one.
            if entry.name != "name" or SequenceMatcher(None, entry.same, value.same).ratio() > 0.5
        ]
        pools = [sorted(own + facts, key=lambda entry: entry.serial)]
        pools += [] if own else [[entry for entry in earlier if entry.task is not None]]
    for pool in pools:
        if found := [entry for entry in pool if entry.typed and fits(value, entry.typed)]:
            return _only(found, value)
    return []


def task_named(memory: Memory, words: str, among: set[int | None] | None = None) -> int | None:
    """The live task whose goal shares most with the words, or the latest of those."""
    wanted = topic(words)
    shared = [
        (len(wanted & topic(goal.item.value)), goal.task)
        for goal in memory.ledger.current(GOAL)
        if goal.task is not None and (among is None or goal.task in among)
    ]
    most, task = max(shared, default=(0, None))
    return task if most else None


def _qualified(memory: Memory, entry: Entry) -> list[Entry]:
    """ "The laptop budget" is the budget of the task about a laptop, and "the budget" is the only one."""
    qualifier, _, head = entry.name.rpartition(" ")
    found = [each for each in memory.ledger.open() if each.task is not None and each.name.endswith(head)]
    if qualifier:
        task = task_named(memory, qualifier)
        found = [each for each in found if each.name == head and each.task == task]
    return found if len(found) == 1 else []


def _only(found: list[Entry], value: Value) -> list[Entry]:
    if value.role in ("from", "to"):
        same_role = [entry for entry in found if entry.typed and entry.typed.role == value.role]
        plain = [entry for entry in found if entry.typed and entry.typed.role not in ("from", "to")]
        found = same_role or (plain if value.kind != "date" or value.role == "from" else [])
    if any(entry.typed and entry.typed.same == value.same for entry in found):
        return [entry for entry in found if entry.typed and entry.typed.same == value.same]
    if value.kind == "number":  # "Make it 8000" is about the budget, not the two nights.
        found = [entry for entry in found if entry.typed and abs(len(entry.typed.same) - len(value.same)) < 2]
    return found if len(found) == 1 else []


def fits(new: Value, old: Value) -> bool:
    if new.kind == old.kind:
        # "At Cafe Jolie" is a venue, and "in Leeds" a town.
        apart = new.kind == "place" and new.role and (new.role == "at") != (old.role == "at")
        return new.unit == old.unit and not apart
    kinds = {new.kind, old.kind}
    return "number" in kinds and (new.kind == "number" or "amount" in kinds) and kinds <= {*_NUMERIC}


def _alike(entry: Entry, other: Entry, corrects: bool) -> bool:
    """Whether two values under one key answer the same question: "my sister is Anna", "… is 30" do not."""
    kinds = [each.typed.kind if each.typed else "" for each in (entry, other)]
    numeric = [any(map(str.isdigit, each.item.value)) for each in (entry, other)]
    keys = [lowered(each.item.key) for each in (entry, other)]
    if any(has("home", key) for key in keys) and any(has("shipping", key) for key in keys):
        return False
    if "phone" in kinds:
        return all(each.same.isdigit() for each in (entry, other))
    if corrects or other.item.by == "application":
        return True
    if entry.name.endswith("address"):  # A city does not replace a street in it.
        return numeric[0] == numeric[1]
    return is_all("known_key", lowered(entry.item.key)) or kinds[0] == kinds[1] != ""


def _is_recent(memory: Memory, entry: Entry) -> bool:
    return len(memory.talk.turns) - entry.events[0].moment.turn <= RECENT_TURNS
