"""Whole results that are still in use: the latest, and those about a record that calls keep naming."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.replaced_code import is_outdated
from contextmode.compose.stubs import call_of, verdict_of
from contextmode.workspace.steps import Step

_MOST_STEPS = 500
_WORTH_KEEPING = 200
"""A stub says nearly all that a result of fewer characters does."""
_HALF_LIFE = 20
"""In idle periods: how long it takes until a visit to a record counts half."""


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    if front.is_small:  # There, every token is needed for ids.
        return
    for step in _in_use(front):
        position = step.position
        if len(step.output) < 8 * tokens and not is_outdated(step.output, position, front.fold, front.cut.at):
            words = front.masked(f"{call_of(step)} → {verdict_of(step)}", position)
            code = front.masked(step.output.strip("\n"), position)
            yield Line("results", front.fold.label(position), words, position, position, code=code)


def _in_use(front: FrontBlock) -> list[Step]:
    """A result is idle after `idle_records`, and then comes last unless later calls name its record."""
    idle = front.request.policy.idle_records
    heat: dict[str, float] = {}
    changed: set[str] = set()
    latest: dict[str, Step] = {}
    for step in reversed(front.steps[-_MOST_STEPS:]):
        subject, age = step.exchange.subject, (front.cut.at - step.position) / idle
        if subject:
            heat[subject] = heat.get(subject, 0) + 0.5 ** (age / _HALF_LIFE)
        if subject not in changed and (subject or age < 1 or (step.kind == "effect" and not step.command)):
            latest.setdefault(step.key, step)
        if subject and step.kind in ("effect", "edit") and not step.outcome.failed:
            changed.add(subject)
    found = [
        step
        for step in latest.values()
        if step.kind in ("lookup", "effect")
        and len(step.output) >= _WORTH_KEEPING
        and front.gone(step.position)
    ]
    return sorted(found, key=lambda step: -max(1, heat.get(step.exchange.subject, 0)))
