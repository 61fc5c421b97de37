"""How a budget is divided among a mode's sections."""

from collections.abc import Mapping

from contextmode.compose.modes import Mode
from contextmode.policy import Policy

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
