"""Which earlier tasks stay on show. Few are ever declared finished, and a model may act on what it sees."""

from collections.abc import Iterator

from contextmode.state.slots.items import CONSTRAINT, GOAL, PROGRESS
from contextmode.state.slots.ledger import Entry
from contextmode.state.slots.memory import Memory
from contextmode.text.statements import has, lowered

LATEST_GOALS = 2

_LONGEST_LOOK = 50


def left_behind(memory: Memory) -> Iterator[Entry]:
    """The items of tasks before the latest, unless a constraint holds them.

    A direction for one step ("make sure it compiles") holds its task only until tools have been run on
    it, or two later tasks have constraints.
    """
    tasks: dict[int, list[Entry]] = {}
    for entry in memory.ledger.open():
        if entry.task is not None:
            tasks.setdefault(entry.task, []).append(entry)
    constrained = 0
    for age, task in enumerate(sorted(tasks, reverse=True)):
        held = [entry for entry in tasks[task] if entry.name != GOAL or entry.item.by != "rules"]
        overtaken = constrained >= LATEST_GOALS
        if age >= LATEST_GOALS and all(_is_step(e) and (overtaken or _was_run(memory, e)) for e in held):
            yield from tasks[task]
        constrained += bool(held)


def _is_step(entry: Entry) -> bool:
    directs = entry.name == CONSTRAINT and has("passing", lowered(entry.item.value))
    return entry.item.by == "rules" and (directs or entry.name == PROGRESS)


def _was_run(memory: Memory, entry: Entry) -> bool:
    start = entry.item.position
    after = memory.talk.said[start : start + _LONGEST_LOOK]
    return any(said.view.calls for said in after if said.turn == after[0].turn)
