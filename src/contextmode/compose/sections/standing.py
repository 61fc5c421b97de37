"""Results that stand word for word: the user's answers, project rules, skills, and what the policy keeps."""

import re
from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.replaced_code import with_new_code
from contextmode.compose.stubs import call_of
from contextmode.compose.window import BRIEF, level
from contextmode.policy import rule_for
from contextmode.workspace.steps import Step

_RULES = re.compile(
    r"(?:^|/)(?:(?:AGENTS?|CLAUDE|GEMINI|QWEN|CONVENTIONS|RULES|SKILL|copilot-instructions)(?:\.\w+)?\.md|\.\w+rules)$"
    r"|(?:^|/)\.[\w-]+/(?:rules|instructions|steering)/|(?:^|/)\.\w+rules/",
    re.IGNORECASE,
)
_MOST_STANDING = 200
_FRAMING = 40
_BESIDE_A_RESULT = "came with a result:"


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    """Where they do not all fit, the longest are cut to one length."""
    fold = front.fold
    wanted = [*_results(front), *_rules(front)][:_MOST_STANDING]
    sizes = [fold.counter.count(line.code) for line in wanted]
    most = max(BRIEF, level(sizes, tokens - _FRAMING * len(wanted)))
    for line in wanted:
        position = line.position or 0
        line = line._replace(
            words=front.masked(line.words, position), code=front.shortened(line.code, position, most)
        )
        yield (line := with_new_code(line, fold, front.cut.at))
        if line in front.block.lines and line.words != _BESIDE_A_RESULT:
            front.covered.add(position)


def holds_rules(path: str) -> bool:
    return bool(_RULES.search(path))


def _results(front: FrontBlock) -> Iterator[Line]:
    seen: set[object] = set()
    for step in reversed(front.steps):
        if step.said and front.gone(step.position):
            label = front.fold.label(step.position)
            yield Line("standing", label, _BESIDE_A_RESULT, step.position, step.position, code=step.said)
        rule = rule_for(front.request.policy, step.exchange.call.name)
        if not rule and step.kind not in ("answer", "skill"):
            continue
        key = step.key if step.kind == "skill" else (step.key, step.output)
        if key not in seen and front.gone(step.position) and step.output.strip():
            yield Line(
                "standing",
                front.fold.label(step.position),
                _title(step),
                step.position,
                step.position,
                code=step.output,
            )
        seen.add(key)


def _title(step: Step) -> str:
    """An answer means little without its question."""
    questions = step.exchange.arguments.items() if step.kind == "answer" and not step.outcome.failed else ()
    asked = [text for _, text in questions if type(text) is str and text not in step.output]
    return f"{step.exchange.call.name}({' '.join(asked)[:600]}) →" if asked else f"{call_of(step)} →"


def _rules(front: FrontBlock) -> Iterator[Line]:
    for file in reversed(front.workspace.files.values()):
        rows = [row for excerpt in file.excerpts for row in excerpt.rows]
        if not (holds_rules(file.path) and rows) or all(map(front.in_window, rows)):
            continue
        # Rules that the agent only wrote, or only searched, were never loaded.
        if file.was_read and all(map(front.quoter.shows, {row.seen for row in rows})):
            text = "\n…\n".join("\n".join(row.text for row in excerpt.rows) for excerpt in file.excerpts)
            position = max(row.seen for row in rows)
            words = f"{file.path}{'' if file.whole else ', in part'}:"
            yield Line("standing", front.fold.label(position), words, position, position, code=text)
