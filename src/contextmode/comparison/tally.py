"""What one mode took and held over some calls."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

from contextmode.formats.usage import Tokens
from contextmode.models.catalogue import Prices

MEASURES = ("reused", "stated", "questions")
"""The kinds of text that a prompt is searched for."""


@dataclass
class Tally:
    """The floats weigh a sampled call by how many it stands for. The other fields count it once."""

    calls: float = 0
    tokens: float = 0
    cost_warm: float = 0
    cost_cold: float = 0
    over_budget: float = 0
    held: dict[str, int] = field(default_factory=lambda: dict.fromkeys(MEASURES, 0))
    needed: dict[str, int] = field(default_factory=lambda: dict.fromkeys(MEASURES, 0))
    edited: int = 0
    """The calls before which an edit had replaced some code."""
    stale: int = 0
    """Those of them whose prompt shows such code without what replaced it."""
    seconds: list[float] = field(default_factory=list)

    def bill(self, tokens: int, shared: int, price: Prices, weight: float) -> None:
        """Add a call whose first `shared` tokens opened the call before it too."""
        self.calls += weight
        self.tokens += weight * tokens
        self.cost_warm += weight * price.cost(Tokens.warm(tokens, 0, shared))
        self.cost_cold += weight * price.cost(Tokens(tokens, 0))

    def count(self, measure: str, held: int, needed: int) -> None:
        self.held[measure] += held
        self.needed[measure] += needed

    def share(self, measure: str) -> float | None:
        return self.held[measure] / self.needed[measure] if self.needed[measure] else None

    def add(self, other: "Tally") -> None:
        for name in ("calls", "tokens", "cost_warm", "cost_cold", "over_budget", "edited", "stale"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for measure in MEASURES:
            self.count(measure, other.held[measure], other.needed[measure])
        self.seconds += other.seconds

    def data(self) -> dict[str, Any]:
        return {
            "tokens": round(self.tokens),
            "tokens_per_call": round(self.tokens / self.calls),
            "cost_warm": round(self.cost_warm, 6),
            "cost_cold": round(self.cost_cold, 6),
            "milliseconds": round(1000 * median(self.seconds or [0]), 2),
            "over_budget": round(self.over_budget),
            **{measure: {"held": self.held[measure], "of": self.needed[measure]} for measure in MEASURES},
            "stale": {"calls": self.stale, "of": self.edited},
        }
