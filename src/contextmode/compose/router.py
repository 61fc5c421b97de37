"""Chooses the mode for a turn of `auto`: rules name an intent, a table its mode, and another when to switch.

It is pure and keeps no state. The mode that was serving is worked out again from the last few turns.
"""

from bisect import bisect_left
from dataclasses import dataclass

from contextmode.policy import ROUTES, Policy
from contextmode.search.references import Reference
from contextmode.state.fold import Fold
from contextmode.text.intents import is_pleasantry, stated_intent
from contextmode.text.things import pointers

_FIRST_ROUTED_TURN = 3
_SHORT = 20
_GOOD_MATCH = 0.5
_LOOK_BACK = 3
_DEFAULT = "hybrid"

# What a switch from one mode (or any) to another waits for. Until then the old mode serves.
# Any other switch happens at once, because the turn needs what the new mode brings.
_TRANSITIONS = {
    ("any", "summary"): "a summary",
    ("any", "window"): "the talk to settle",
    ("retrieval", "window"): "a second such turn",
    ("summary", "window"): "a second such turn",
    ("full", "window"): "a second such turn",
}


@dataclass(frozen=True)
class Signals:
    match: float = 0.0
    """How well the history matches the message, from 0 to 1."""
    intent: str | None = None
    """A classifier's answer."""
    summary_ready: bool = True


@dataclass(frozen=True)
class Route:
    mode: str
    intent: str
    reason: str
    reference: Reference | None = None


def route(fold: Fold, policy: Policy, signals: Signals, at: int | None = None) -> Route:
    """The route of the turn that is current at a length, by default the latest."""
    turns = len(fold.turns) if at is None else bisect_left(fold.turns, at)
    reference = _reference(fold, turns)
    if turns < _FIRST_ROUTED_TURN:
        return Route(_DEFAULT, "other", "the conversation has only begun", reference)
    intent, reason = _by_rules(_text(fold, turns), reference is not None) or _by_signals(signals)
    modes = ROUTES | dict(policy.routes)
    mode = modes[intent]
    if ("any", mode) in _TRANSITIONS:
        earlier = [modes[_earlier_intent(fold, turn)] for turn in range(turns - _LOOK_BACK, turns)]
        serving = next((old for old in reversed(earlier) if old != mode), _DEFAULT)
        if awaited := _awaited(earlier, mode, signals):
            mode, reason = serving, f"{reason}, but {mode} waits for {awaited}"
    if mode == "full":  # A history that fits is returned before any routing.
        mode, reason = _DEFAULT, f"{reason}, and the whole history does not fit"
    elif mode == "summary" and not signals.summary_ready:
        mode = _DEFAULT
    return Route(mode, intent, reason, reference)


def undecided(fold: Fold) -> bool:
    """Whether the rules leave the latest turn to a classifier."""
    turns = len(fold.turns)
    return turns >= _FIRST_ROUTED_TURN and not _by_rules(
        _text(fold, turns), _reference(fold, turns) is not None
    )


def _by_rules(text: str, refers: bool) -> tuple[str, str] | None:
    stated = stated_intent(text)
    if stated == "recap":
        return stated, "the message asks for a recap"
    if stated == "writing":
        return stated, "the message asks for writing"
    if refers or stated:
        return "followup", "the message refers to something earlier"
    if len(text.strip()) < _SHORT:
        return "chat", "the message is short and refers to nothing"
    return ("chat", "the message is a pleasantry") if is_pleasantry(text) else None


def _by_signals(signals: Signals) -> tuple[str, str]:
    if signals.intent in ROUTES:
        return signals.intent, f"the classifier answered {signals.intent}"
    if signals.match >= _GOOD_MATCH:
        return "followup", "the history matches the message well"
    return "other", "no rule applies"


def _awaited(earlier: list[str], target: str, signals: Signals) -> str | None:
    """What the switch to `target` still waits for, given the modes that the last turns called for."""
    condition = _TRANSITIONS.get((earlier[-1], target)) or _TRANSITIONS["any", target]
    met = {
        "a summary": signals.summary_ready,
        "a second such turn": earlier[-1] == target,
        # Going back to a mode that was only just left is how flapping starts.
        "the talk to settle": earlier[-1] == target or target not in earlier,
    }
    return None if met[condition] else condition


def _earlier_intent(fold: Fold, turn: int) -> str:
    """By its wording alone, since an earlier turn's signals are gone."""
    if turn < _FIRST_ROUTED_TURN:
        return "other"
    text = _text(fold, turn)
    ruled = _by_rules(text, bool(pointers(text)))
    return ruled[0] if ruled else "other"


def _reference(fold: Fold, turn: int) -> Reference | None:
    return fold.history.references.resolve(_text(fold, turn), fold.turns[turn - 1]) if turn else None


def _text(fold: Fold, turn: int) -> str:
    return fold.entries[fold.turns[turn - 1]].view.text
