"""Which earlier tasks stay on show. Few are ever declared finished, and a model may act on what it sees."""

from collections.abc import Iterator

from contextmode.memory.items import CONSTRAINT, GOAL, PROGRESS
from contextmode.memory.ledger import Version
from contextmode.memory.notebook import Notebook
from contextmode.memory.statements import has
from contextmode.text.normalise import lowered

LATEST_GOALS = 2

_LONGEST_LOOK = 50


def left_behind(notebook: Notebook) -> Iterator[Version]:
    """The items of tasks before the latest, unless a constraint holds them.

    A direction for one step ("make sure it compiles") holds its task only until tools have been run on
    it, or two later tasks have constraints.
    """
    tasks: dict[int, list[Version]] = {}
    for version in notebook.ledger.open():
        if version.task is not None:
            tasks.setdefault(version.task, []).append(version)
    constrained = 0
    for age, task in enumerate(sorted(tasks, reverse=True)):
        held = [version for version in tasks[task] if version.name != GOAL or version.item.by != "rules"]
        overtaken = constrained >= LATEST_GOALS
        if age >= LATEST_GOALS and all(
            _is_step(each) and (overtaken or _was_run(notebook, each)) for each in held
        ):
            yield from tasks[task]
        constrained += bool(held)


def _is_step(version: Version) -> bool:
    directs = version.name == CONSTRAINT and has("passing", lowered(version.item.value))
    return version.item.by == "rules" and (directs or version.name == PROGRESS)


def _was_run(notebook: Notebook, version: Version) -> bool:
    start = version.item.position
    after = notebook.talk.said[start : start + _LONGEST_LOOK]
    return any(said.view.calls for said in after if said.turn == after[0].turn)
