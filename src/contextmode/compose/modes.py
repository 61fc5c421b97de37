"""The modes, as rows over one builder, and how a budget is divided among their sections."""

from collections.abc import Mapping
from dataclasses import dataclass

from contextmode.policy import Policy


@dataclass(frozen=True)
class Mode:
    shares: Mapping[str, float]
    turns: int | None = None
    """The most turns in the window, beside the current one."""
    slides: bool = False
    """The window takes all that fits, and so moves on every turn."""
    in_front: bool = False
    """All quoted text opens the prompt."""


_HYBRID = {"task": 0.1, "facts": 0.06, "pinned": 0.04, "entities": 0.07, "calls": 0.1, "summary": 0.08}
MODES = {
    "window": Mode({"window": 1}, slides=True),
    "summary": Mode({"pinned": 0.05, "entities": 0.13, "calls": 0.07, "summary": 0.25, "window": 0.5}),
    "retrieval": Mode({"pinned": 0.05, "recall": 0.6, "window": 0.35}, turns=2, slides=True),
    "structured": Mode(
        {"task": 0.18, "facts": 0.15, "pinned": 0.04, "recall": 0.28, "window": 0.35},
        slides=True,
        in_front=True,
    ),
    "hybrid": Mode({**_HYBRID, "recall": 0.1, "window": 0.45}),
    "layered": Mode({**_HYBRID, "memory": 0.1, "recall": 0.1, "window": 0.45}),
}

_ENOUGH, _MOST_WINDOW = 1100, 0.85
"""Once the other sections have so many tokens, the window's share grows: cached text is the cheapest."""
_SLOTS = {"task": 500, "facts": 400, "recall": 800, "window": 1000}
_STRICT_HIGH = ("task", "facts", "pinned", "entities")


def allotted(mode: Mode, policy: Policy, budget: int, room: int) -> dict[str, int]:
    """The tokens for each of a mode's sections, out of the room that the fixed parts leave."""
    if policy.allocation == "slots":
        scale = min(1, room / sum(_SLOTS.values()))
        return {name: int(_SLOTS[name] * scale) for name in mode.shares if name in _SLOTS}
    if policy.allocation == "strict":
        high = {name: share for name, share in mode.shares.items() if name in _STRICT_HIGH}
        lower = {name: share for name, share in mode.shares.items() if name not in high}
        tokens = _scaled(high, 0.7 * budget / 2) | _scaled(lower, 0.3 * budget / 2)
        return {name: int(count) for name, count in tokens.items()}
    given = {name: share for name, share in policy.shares.items() if name in mode.shares}
    ample = min(_MOST_WINDOW, 1 - _ENOUGH / max(1, room))
    if not mode.slides and ample > mode.shares["window"]:
        given.setdefault("window", ample * (1 - sum(given.values())))
    rest = {name: share for name, share in mode.shares.items() if name not in given}
    shares = given | _scaled(rest, 1 - sum(given.values()))
    return {name: int(share * room) for name, share in shares.items()}


def _scaled(shares: Mapping[str, float], total: float) -> dict[str, float]:
    return {name: total * share / sum(shares.values()) for name, share in shares.items()}
