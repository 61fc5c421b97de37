"""A step in a few words: its call, and how it ended."""

import json

from contextmode.text.shorten.lines import without_escapes
from contextmode.workspace.steps import Step

_ARGUMENT, _ARGUMENTS, _COMMAND, _OUTCOME, _REASON = 70, 110, 140, 80, 200  # Characters.


def call_of(step: Step) -> str:
    """The short arguments by name. A long one is left to the handle, unless it is all that there is."""
    exchange = step.exchange
    if step.command:
        return f"{exchange.call.name}({clipped(step.command, _COMMAND)})"
    parts: list[str] = []
    left = _ARGUMENTS
    # Of an edit, only the file: its old text is no longer true, or its new text never was.
    for key, value in exchange.arguments.items():
        text = " ".join((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())
        if text == exchange.subject or (len(text) <= min(left, _ARGUMENT) and not step.edits):
            parts.append(f"{key}={text}")
            left -= len(parts[-1])
        elif not (parts or step.edits):
            parts.append(f"{key}={opening_of(text)}")
    return f"{exchange.call.name}({', '.join(parts + ['…'] * (len(parts) < len(exchange.arguments)))})"


def verdict_of(step: Step) -> str:
    """Nothing, unless the result itself says how it went."""
    summary = clipped(step.outcome.summary, _REASON)
    if step.outcome.failed:
        return f"FAILED: {summary}" if summary else "FAILED"
    return summary or "exit code 0" * (step.exit_code == 0 and step.kind == "check")


def opening_of(text: str, length: int = _OUTCOME) -> str:
    opening = clipped(text, length)
    return "…" if opening.endswith("…") and opening.startswith(("{", '["', "[{")) else opening or "done"


def clipped(text: str, length: int) -> str:
    """The start of a text on one line, cut between words so that no value is shown in part."""
    line = " ".join(without_escapes(text[: 10 * length]).split())
    if len(line) <= length and len(text) <= 10 * length:
        return line
    return f"{line[:length].rpartition(' ')[0] or line[:length] * (not line.isascii())} …".lstrip()
