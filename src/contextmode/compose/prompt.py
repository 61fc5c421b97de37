"""The result of a build."""

from dataclasses import dataclass, field
from typing import Any, Literal, overload

from contextmode.compose.trace import Trace
from contextmode.passages import Passage
from contextmode.records import Message


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """What to send for one turn. The messages are copies, which the caller may change."""

    messages: list[Message]
    system: Any
    """The system prompt, where the format has a field for it and it is not among the messages."""
    tokens: int
    budget: int
    mode: str
    estimated: bool
    """Whether counts are a high estimate, because the model's tokenizer is not known."""
    full_tokens: int
    """What the whole history would have taken."""
    sources: list[Passage]
    origins: list[int | None]
    """For each message, its index in the history, or None if it holds only quoted text."""
    trace: Trace = field(repr=False, compare=False)

    @overload
    def explain(self, *, data: Literal[False] = False) -> str: ...
    @overload
    def explain(self, *, data: Literal[True]) -> dict[str, Any]: ...
    def explain(self, *, data: bool = False) -> str | dict[str, Any]:
        """Each message's fate and the reason for it: as text, or with `data` as a JSON value."""
        explanation = {
            "mode": self.mode,
            "reason": self.trace.reason,
            "tokens": self.tokens,
            "budget": self.budget,
            "full_tokens": self.full_tokens,
            "estimated": self.estimated,
            "sections": dict(self.trace.sections),
            "cache_break": self.trace.cache_break,
            "sources": [
                {"source": p.source, "headings": [*p.headings], "score": p.score} for p in self.sources
            ],
            "messages": [fate._asdict() for fate in self.trace.fates()],
        }
        return explanation if data else "\n".join([*headline(explanation), "", *_rows(explanation)])


def headline(explanation: dict[str, Any]) -> list[str]:
    e = explanation
    estimate = " (a high estimate)" if e["estimated"] else ""
    return [
        f"Mode {e['mode']}: {e['reason']}.",
        f"{e['tokens']:,} of {e['budget']:,} tokens{estimate}; the whole history takes {e['full_tokens']:,}.",
        "Sections: " + ", ".join(f"{name} {tokens:,}" for name, tokens in e["sections"].items()) + ".",
        *([f"The cached prefix changes at this turn: {e['cache_break']}."] if e["cache_break"] else []),
    ]


def _rows(explanation: dict[str, Any]) -> list[str]:
    row = "{index:>5}  {role:<9}  {tokens:>6}  {fate:<10}  {reason}: {preview}"
    return [row.format_map(fate).removesuffix(": ") for fate in explanation["messages"]]
