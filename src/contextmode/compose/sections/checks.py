"""The latest results of the tests and the build, and whether files have changed since."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.replaced_code import with_new_code
from contextmode.compose.stubs import call_of, verdict_of
from contextmode.text.shorten.lines import without_escapes
from contextmode.workspace.results import reports_tests
from contextmode.workspace.steps import Step

_MOST_CHECKS = 3
_PASSED, _FAILED = 120, 600
"""The tokens of the latest one's output."""


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    latest = _latest(front)
    for step in (step for step in latest if front.gone(step.position)):
        position = step.position
        changed = any((file.changed or 0) > position for file in front.workspace.files.values())
        verdict = verdict_of(step) or ("ran" if step.output.strip() else "ran, and printed nothing")
        words = f"{call_of(step)} → {verdict}{' (files have changed since)' * changed}"
        line = Line("checks", front.fold.label(position), front.masked(words, position), position, position)
        if step is latest[0] or not verdict_of(step):
            most = min(tokens // 2, _FAILED if step.outcome.failed else _PASSED)
            output = front.shortened(without_escapes(step.output).strip("\n"), position, most)
            yield (shown := with_new_code(line._replace(code=output), front.fold, front.cut.at))
            if shown in front.block.lines:
                front.covered.add(position)
                continue
        yield line
        front.covered.add(position)


def _latest(front: FrontBlock) -> list[Step]:
    """The last run of each of the latest commands, the newest first, and the last run of tests that ended."""
    checks = [step for step in reversed(front.steps) if step.kind == "check"]
    found: dict[str, Step] = {}
    for step in checks:
        found.setdefault(step.key, step)
    steps = [*found.values()][:_MOST_CHECKS]
    ended = (step for step in checks if not step.process)
    tests = next((step for step in ended if "test" in step.key or reports_tests(step.output)), None)
    return steps if tests is None or any(step is tests for step in steps) else [*steps, tests]
