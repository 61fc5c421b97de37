"""Which mode to use, why, and the policy file for it."""

from collections.abc import Mapping
from dataclasses import asdict
from math import ceil
from statistics import fmean
from typing import Any, NamedTuple

import tomli_w

from contextmode.comparison.tables import percent_change, percent_held, percent_stale
from contextmode.comparison.tally import Tally
from contextmode.errors import ContextModeError
from contextmode.models.catalogue import context_window
from contextmode.policy import Policy

_CANDIDATES = ("auto", "hybrid", "summary", "structured", "retrieval", "window")
_EVIDENCE = ("reused", "questions")
"""What may choose a mode. Stated details may not: a mode can list them all and recall nothing else."""
_ENOUGH = 20
"""The fewest texts by which a measure ranks modes."""
_LEAD = 2
"""A lead of so many texts over the default mode may be chance."""
_MOST_LOST = 0.1
"""Of the stated details, the most that a mode may hold less than the default one and still be advised."""
_AS_GOOD = 0.02
"""A mode that holds so much less than the best is still taken to be as good."""
_WORTHWHILE = 0.1
"""The least saving that is worth leaving anything out for, or leaving the default mode for."""
_POOR = 0.9
"""Below this share, a larger budget is advised."""
_WHOLE = "# auto sends the full history while it fits,\n# and trims one that outgrows the budget.\n"
_TEXTS = {
    "reused": "the values that later replies used",
    "stated": "the details that the user stated",
    "questions": "the texts that your questions expect",
}


class Advice(NamedTuple):
    mode: str
    within_budget: str
    """The best mode that keeps to the budget that was given."""
    reasons: list[str]
    policy: str
    ranked: bool
    """Whether there was enough evidence to choose among the modes that keep to the budget."""


def advised(tallies: Mapping[str, Tally], policy: Policy, budget: int, longest: int) -> Advice:
    """The cheapest of the modes that hold the most, unless the full history is about as cheap."""
    full = tallies["full"]
    evidence = [measure for measure in _EVIDENCE if full.needed[measure] >= _ENOUGH]
    ranked = bool(evidence)
    if longest <= budget:
        reason = "Every conversation fits the budget, so the full history is best: it loses nothing."
        return Advice("full", "auto", [reason], _WHOLE + _toml(policy, "auto"), ranked)
    mode = _best(tallies, evidence)
    measures = [*evidence, *(["stated"] if full.needed["stated"] else [])]
    best, window = tallies[mode], _window(policy)
    costs = (
        f"Beside the full history, mode {mode} costs {_beside(best.cost_warm, full.cost_warm)} with a warm "
        f"cache, and {_beside(best.cost_cold, full.cost_cold)} with no cache."
    )
    holds = [
        f"Mode {mode} holds {percent_held(best.held[m], best.needed[m])} of {_TEXTS[m]} "
        f"({best.needed[m]:,} checked)."
        for m in measures
    ]
    if best.edited:
        stale = percent_stale(best.stale, best.edited)
        holds.append(f"It shows stale code in {stale} of the {best.edited:,} calls that followed an edit.")
    fits = window is None or longest + min(policy.reply_tokens, window // 4) <= window
    if fits and best.cost_warm > (1 - _WORTHWHILE) * full.cost_warm:
        reasons = [
            "The full history is best: with a warm cache, leaving messages out saves little or nothing.",
            costs,
            *holds,
            f"The full history takes up to {longest:,} tokens, so its policy raises the budget. "
            f"If {budget:,} is a hard limit, or your calls mostly miss the cache, use {mode}.",
        ]
        raised = policy.replace(budget=ceil(longest / 100) * 100)
        return Advice("full", mode, reasons, _WHOLE + _toml(raised, "auto"), ranked)
    reasons = [costs, *holds, *([] if ranked else [_undecided(full)])]
    if any((best.share(measure) or 0) < _POOR for measure in measures):
        reasons.append("Some of what is needed is missing from the prompts, so try a larger budget too.")
    if not fits:
        reasons.append(f"The full history, at up to {longest:,} tokens, does not fit the model's window.")
    return Advice(mode, mode, reasons, _toml(policy, mode), ranked)


def _undecided(full: Tally) -> str:
    return (
        f"Ranking the modes takes {_ENOUGH} values that replies reuse (there are {full.needed['reused']}), "
        f"or {_ENOUGH} texts that questions expect (there are {full.needed['questions']}). "
        "Add conversations or --questions."
    )


def _best(tallies: Mapping[str, Tally], measures: list[str]) -> str:
    if not measures:
        return "auto"
    auto = tallies["auto"]
    least_stated = (auto.share("stated") or 0) - _MOST_LOST
    modes = [mode for mode in _CANDIDATES if (tallies[mode].share("stated") or 0) >= least_stated]
    scores = {mode: _score(tallies[mode], measures) for mode in modes}
    chance = fmean((_LEAD + 0.5) / auto.needed[measure] for measure in measures)
    margins = dict.fromkeys(modes, _AS_GOOD) | {"auto": max(_AS_GOOD, chance)}
    good = [mode for mode in modes if scores[mode] >= max(scores.values()) - margins[mode]]
    least = min(tallies[mode].cost_warm for mode in good)
    return next(mode for mode in good if (1 - _WORTHWHILE) * tallies[mode].cost_warm <= least)


def _score(tally: Tally, measures: list[str]) -> float:
    """The share that it holds, less the share of calls in which it shows stale code."""
    return fmean(tally.share(measure) or 0 for measure in measures) - tally.stale / (tally.edited or 1)


def _beside(cost: float, full: float) -> str:
    change = percent_change(cost, full)
    return f"{abs(change)}% {'more' if change > 0 else 'less'}" if change else "the same"


def _window(policy: Policy) -> int | None:
    try:
        return context_window(policy)
    except ContextModeError:
        return None


def _toml(policy: Policy, mode: str) -> str:
    defaults = asdict(Policy())
    changed = {name: value for name, value in asdict(policy).items() if value != defaults[name]}
    return tomli_w.dumps(_without_none(changed | {"mode": mode}))


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_none(item) for name, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, tuple) else value
