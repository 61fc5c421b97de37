"""What a tool call leaves when it goes: a handle, the tool, its arguments, its outcome and its key values."""

import re
from collections import Counter as Tally
from collections.abc import Iterator
from itertools import groupby

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.replaced_code import is_outdated
from contextmode.compose.stubs import call_of, opening_of, verdict_of
from contextmode.text.shorten import key_values
from contextmode.workspace.calls import words as words_of
from contextmode.workspace.steps import Step

_MOST_CALLS, _MOST_READS, _MOST_STEPS = 60, 10, 5000
_FEW_VALUES, _MANY_VALUES, _MOST_SHARING = 14, 30, 8
_TOKENS_PER_VALUE, _TIGHT = 6, 700
_MOST_READ = 100_000
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:(?!00)")
"""A time to the second records when something happened. It is long, and no later call copies it."""
_CODE = re.compile(r"[{};(]$|^\s*(?:\S+:)?\d+[:-]", re.MULTILINE)
_PROSE, _REPORT = 1000, 240  # Characters.
_QUANTITY = re.compile(
    r"\d{1,4}-\d{1,4}|[\d./]{1,7}(?:-[A-Za-z]{3,})+|(?:[A-Za-z][a-z]{2,}-)+[\d/]{1,7}|v?\d+(?:\.\d+){2}"
)
"""In a long text, these are ranges of lines, phrases such as "2-digit", and versions."""
_LASTING = 4
"""A side effect or a failure ages this many times more slowly than a lookup."""


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    """Side effects, failures and stubs that add a value to what is in view come first, and reads last."""
    quoter, block = front.quoter, front.block
    shown = " ".join([front.cut.shown, *(line.words for line in block.lines)])
    seen: set[str] = set()
    steps = _by_worth(front)
    rest: list[tuple[bool, int, int, Line]] = []
    sharing = max(2, min(len(steps), _MOST_SHARING))
    most = max(_FEW_VALUES, min(_MANY_VALUES, tokens // sharing // _TOKENS_PER_VALUE))
    for step in steps:
        position = step.position
        call, verdict = quoter.safe(call_of(step), position), quoter.safe(verdict_of(step), position)
        result = quoter.safe(step.output[:_MOST_READ], position) if step.kind != "read" else ""
        is_data = not (step.command or step.edits or step.kind in ("read", "check") or _is_code(result))
        own = (
            [value for _, value in key_values(call) if value not in seen and value not in shown]
            if is_data
            else []
        )
        found = key_values(result) if is_data else []
        if len(result) > _PROSE and not result.lstrip().startswith(("{", "[")):
            found = [pair for pair in found if not _QUANTITY.fullmatch(pair[1])]
        if step.delegates and is_data:  # A report says more by its opening than by its numbers.
            found = [pair for pair in found if "id" in words_of(pair[0])]
            verdict = verdict or opening_of(result, _REPORT)
        found = [pair for pair in found if not (pair[1] in call + verdict or _MOMENT.match(pair[1]))]
        values = [(key, value) for key, value in found if value not in seen and value not in shown][:most]
        # Only a tight prompt leaves out what stands elsewhere, and it says so: a list may look complete.
        listed = values if values and tokens < _TIGHT else found[:most]
        outcome = "; ".join(filter(None, (verdict, _listed(listed)))) or _in_brief(step, result)
        words = f"{call} → {outcome}{' …' * (len(listed) < len(found))}"
        if is_outdated(words, position, front.fold, front.cut.at):
            continue
        line = Line("calls", front.fold.label(position), words, position, position)
        line = quoter.qualified(line) if is_data else line
        if not (values or own or _lasts(step)):
            rest.append((step.kind == "read", -position, len(rest), line))
            continue
        yield line
        if line in block.lines:
            seen.update(own, (value for _, value in values))
    yield from (line for *_, line in sorted(rest))


def _lasts(step: Step) -> bool:
    return step.kind == "effect" or (step.outcome.failed and not (step.command or step.edits))


def _by_worth(front: FrontBlock) -> list[Step]:
    """Each tool's latest call, then each one's call before that: one busy tool cannot crowd out the rest."""
    calls: Tally[str] = Tally()
    repeated: set[str] = set()
    edited: set[str] = set()
    ranked, reads = [], 0
    for step in reversed(front.steps[-_MOST_STEPS:]):
        # Plans, edits and checks have their own sections. A failed edit is news until one works.
        is_news = step.kind not in ("plan", "edit", "check") or (
            step.edits and step.outcome.failed and step.exchange.subject not in edited
        )
        is_repeated = step.key in repeated and (step.command or step.kind != "effect")
        is_news = is_news and (step.kind != "read" or reads < _MOST_READS)
        if is_news and not is_repeated and front.gone(step.position):
            reads += step.kind == "read"
            ranked.append((step.kind == "read", calls[step.verb] / (_LASTING if _lasts(step) else 1), step))
            calls[step.verb] += 1
        if not step.outcome.failed or step.command:
            repeated.add(step.key)
        if step.edits:
            edited.add(step.exchange.subject)
    return [step for *_, step in sorted(ranked, key=lambda row: row[:2])][:_MOST_CALLS]


def _is_code(text: str) -> bool:
    return not text.lstrip().startswith(("{", "[")) and len(_CODE.findall(text[:2000])) > 2


def _in_brief(step: Step, result: str) -> str:
    count = step.output.strip().count("\n") + 1
    is_listing = step.kind == "read" or (
        step.kind == "lookup" and count > 3 and (step.command or _is_code(result))
    )
    return f"{count} line{'s' * (count > 1)}" if is_listing else opening_of(result)


def _listed(values: list[tuple[str, str]]) -> str:
    order = list(dict.fromkeys(key for key, _ in values))
    groups = groupby(sorted(values, key=lambda pair: order.index(pair[0])), lambda pair: pair[0])
    return "; ".join(f"{key}: " * bool(key) + " ".join(value for _, value in group) for key, group in groups)
