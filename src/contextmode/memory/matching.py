"""Which earlier values a new one replaces. When that is not sure the answer is none, and both are kept."""

from difflib import SequenceMatcher

from contextmode.memory.items import GOAL, UNKEYED
from contextmode.memory.ledger import Version
from contextmode.memory.notebook import Notebook, topic
from contextmode.memory.statements import Value, has, is_all, sole_value
from contextmode.text.normalise import lowered, squashed

RECENT_TURNS = 3
_NUMERIC = ("amount", "number", "count")


def by_key(notebook: Notebook, version: Version, sentence: str, *, changes: bool) -> list[Version]:
    """For a statement that names its attribute. `changes` means that it says so: "change X to Y"."""
    low = lowered(sentence)
    corrects = changes or has("correcting", low) or has("updating", low)
    rivals = [other for other in notebook.rivals(version) if _alike(version, other, corrects)]
    if corrects and not rivals and version.task is not None:
        return _qualified(notebook, version)
    if not rivals or (has("adding_key", low) and not changes):
        return []
    if has("many", lowered(version.item.key)):
        if changes and len(rivals) == 1:
            return rivals
        return rivals[-1:] if has("mistaken", low) and _is_recent(notebook, rivals[-1]) else []
    if version.task is None:  # Of two ports, "use port 3000 instead" does not say which.
        return rivals if len(rivals) == 1 or is_all("known_key", lowered(version.item.key)) else []
    if corrects:
        task = task_named(notebook, sentence, {other.task for other in rivals})
        task = rivals[-1].task if task is None else task
        return [other for other in rivals if other.task in (task, None)]
    return [other for other in rivals if other.task in (version.task, None)]


def by_value(notebook: Notebook, old: str) -> Version | None:
    """For "not A, B": the latest item that holds A."""
    typed, letters = sole_value(old), squashed(old)
    for version in reversed(notebook.ledger.open()):
        if version.name not in UNKEYED and letters:
            held = squashed(version.item.value)
            if held == letters or (typed and version.typed and typed.same == version.typed.same):
                return version
    return None


def by_role(notebook: Notebook, value: Value, speaker: str | None, *, explicit: bool) -> list[Version]:
    """For a value with no attribute: the one item that holds the same kind of value in the same role."""
    at = len(notebook.talk.said)
    earlier = [
        version
        for version in notebook.ledger.open()
        if version.typed and version.item.speaker in (speaker, None) and version.item.position < at - 1
    ]
    own = [version for version in earlier if version.task == notebook.talk.task]
    pools = [own]
    if explicit:  # "Sorry, make that 139…" may correct a fact, and "make it Friday" an earlier task.
        facts = [
            version
            for version in earlier
            if version.task is None and (_is_recent(notebook, version) or version.name == value.kind)
            # Any capitalised word looks like a name, so only another spelling corrects one.
            if version.name != "name" or SequenceMatcher(None, version.same, value.same).ratio() > 0.5
        ]
        pools = [sorted(own + facts, key=lambda version: version.serial)]
        pools += [] if own else [[version for version in earlier if version.task is not None]]
    for pool in pools:
        if found := [version for version in pool if version.typed and fits(value, version.typed)]:
            return _only(found, value)
    return []


def task_named(notebook: Notebook, words: str, among: set[int | None] | None = None) -> int | None:
    """The live task whose goal shares most with the words, or the latest of those."""
    wanted = topic(words)
    shared = [
        (len(wanted & topic(goal.item.value)), goal.task)
        for goal in notebook.ledger.current(GOAL)
        if goal.task is not None and (among is None or goal.task in among)
    ]
    most, task = max(shared, default=(0, None))
    return task if most else None


def _qualified(notebook: Notebook, version: Version) -> list[Version]:
    """ "The laptop budget" is the budget of the task about a laptop, and "the budget" is the only one."""
    qualifier, _, head = version.name.rpartition(" ")
    found = [each for each in notebook.ledger.open() if each.task is not None and each.name.endswith(head)]
    if qualifier:
        task = task_named(notebook, qualifier)
        found = [each for each in found if each.name == head and each.task == task]
    return found if len(found) == 1 else []


def _only(found: list[Version], value: Value) -> list[Version]:
    if value.role in ("from", "to"):
        same_role = [version for version in found if version.typed and version.typed.role == value.role]
        plain = [version for version in found if version.typed and version.typed.role not in ("from", "to")]
        found = same_role or (plain if value.kind != "date" or value.role == "from" else [])
    if any(version.typed and version.typed.same == value.same for version in found):
        return [version for version in found if version.typed and version.typed.same == value.same]
    if value.kind == "number":  # "Make it 8000" is about the budget, not the two nights.
        found = [
            version
            for version in found
            if version.typed and abs(len(version.typed.same) - len(value.same)) < 2
        ]
    return found if len(found) == 1 else []


def fits(new: Value, old: Value) -> bool:
    if new.kind == old.kind:
        # "At Cafe Jolie" is a venue, and "in Leeds" a town.
        apart = new.kind == "place" and new.role and (new.role == "at") != (old.role == "at")
        return new.unit == old.unit and not apart
    kinds = {new.kind, old.kind}
    return "number" in kinds and (new.kind == "number" or "amount" in kinds) and kinds <= {*_NUMERIC}


def _alike(version: Version, other: Version, corrects: bool) -> bool:
    """Whether two values under one key answer the same question: "my sister is Anna", "… is 30" do not."""
    kinds = [each.typed.kind if each.typed else "" for each in (version, other)]
    numeric = [any(map(str.isdigit, each.item.value)) for each in (version, other)]
    keys = [lowered(each.item.key) for each in (version, other)]
    if any(has("home", key) for key in keys) and any(has("shipping", key) for key in keys):
        return False
    if "phone" in kinds:
        return all(each.same.isdigit() for each in (version, other))
    if corrects or other.item.by == "application":
        return True
    if version.name.endswith("address"):  # A city does not replace a street in it.
        return numeric[0] == numeric[1]
    return is_all("known_key", lowered(version.item.key)) or kinds[0] == kinds[1] != ""


def _is_recent(notebook: Notebook, version: Version) -> bool:
    return len(notebook.talk.utterances) - version.events[0].moment.turn <= RECENT_TURNS
