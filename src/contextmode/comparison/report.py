"""Replays every conversation and gathers the results as one JSON value."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from typing import Any

from contextmode.comparison.advice import advised
from contextmode.comparison.questions import Question, asked_of, check_names
from contextmode.comparison.replay import BUILT, Replay
from contextmode.comparison.tally import Tally
from contextmode.comparison.transcripts import Transcript, calls_in
from contextmode.errors import ContextModeError
from contextmode.models.catalogue import Prices, prices
from contextmode.policy import HELPERS, Policy

_IN_TOKENS = Prices(input=1e6, output=0, cache_read=0.1e6, cache_write=1.25e6)
"""Where no price is known: one for each token, and the cache at the usual multiples of that."""
_NO_HELPERS: dict[str, Any] = dict.fromkeys(HELPERS)
_MEDIUM = 4
_MOST_CHARTS = 20


def compared(
    transcripts: Sequence[Transcript],
    policy: Policy,
    questions: Sequence[Question],
    *,
    sample: int,
    progress: Callable[[int, int], None],
) -> dict[str, Any]:
    """Replays up to `sample` calls of each. `progress` gets the steps just done, and all steps."""
    if not policy.model and len(models := {each.model for each in transcripts}) == 1:
        policy = policy.replace(model=models.pop())
    price, unaided = prices(policy), replace(policy, **_NO_HELPERS)
    playable = (each for each in transcripts if calls_in(each.records))
    replays = [Replay(each, unaided, price or _IN_TOKENS, sample) for each in playable]
    if not replays:
        raise ContextModeError("There is nothing to replay: no conversation has a message from the user.")
    check_names(questions, [each.name for each in transcripts])
    asked = [asked_of(replay.transcript, questions) for replay in replays]
    steps = len(BUILT) * (sum(replay.replayed for replay in replays) + sum(map(len, asked)))
    for replay, own in zip(replays, asked, strict=True):
        replay.run(own, lambda done: progress(done, steps))
    budget = max(replay.budget for replay in replays)
    if not budget and replays[0].refusal:
        raise replays[0].refusal

    longest = sorted(replays, key=lambda replay: -replay.longest)
    unasked = [number for number, q in enumerate(questions, 1) if not any(q in own for own in asked)]
    return {
        "budget": budget,
        "model": policy.model,
        "unit": "USD" if price else "tokens",
        **_group(replays),
        "lengths": _by_length(replays, budget),
        "routes": _routes(replays),
        "charts": [{"name": r.transcript.name, "points": r.points} for r in longest[:_MOST_CHARTS]],
        "notes": _notes(replays, unasked, priced=bool(price), helped=policy != unaided),
        "recommendation": advised(_summed(replays), policy, budget, longest[0].longest)._asdict(),
    }


def _summed(replays: Sequence[Replay]) -> dict[str, Tally]:
    sums = {mode: Tally() for mode in ("full", *BUILT)}
    for replay in replays:
        for mode, tally in replay.tallies.items():
            sums[mode].add(tally)
    return sums


def _group(replays: Sequence[Replay]) -> dict[str, Any]:
    return {
        "conversations": len(replays),
        "calls": sum(len(replay.calls) for replay in replays),
        "replayed": sum(replay.replayed for replay in replays),
        "modes": {mode: tally.data() for mode, tally in _summed(replays).items()},
    }


def _by_length(replays: Sequence[Replay], budget: int) -> dict[str, Any]:
    lengths = [
        ("short", "within the budget", 0, budget),
        ("medium", f"up to {_MEDIUM} times the budget", budget, _MEDIUM * budget),
        ("long", f"over {_MEDIUM} times the budget", _MEDIUM * budget, inf),
    ]
    return {
        name: {"span": span, **_group(group)}
        for name, span, above, most in lengths
        if (group := [replay for replay in replays if above < replay.longest <= most])
    }


def _routes(replays: Sequence[Replay]) -> dict[str, Any]:
    """For each mode that `auto` chose: its calls, and their tokens beside those of `hybrid` for the same."""
    routes: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for replay in replays:
        for point in replay.points:
            sums = routes[point["route"]]
            sums["calls"] += replay.weight
            for mode in ("auto", "hybrid"):
                sums[mode] += replay.weight * point["tokens"][mode]
    return {route: {name: round(each) for name, each in routes[route].items()} for route in sorted(routes)}


def _notes(replays: Sequence[Replay], unasked: list[int], *, priced: bool, helped: bool) -> list[str]:
    notes = [
        "Costs are for input, in US dollars at list prices or the policy's."
        if priced
        else "Costs are for input, in full-price tokens, with cache reads at 0.1 and writes at 1.25. "
        "Give --model for dollars.",
        "Warm: a prompt cache that never expires, for prefixes of 1,024 tokens or more. Cold: no cache.",
        "Reused: of the earlier entities, facts and tool arguments that each reply used, the share in its "
        "prompt. Stated: the same for all that the user had stated. Neither judges a model's answers.",
        "Files name no user, so layered has no long-term memory here.",
    ]
    if any(replay.tallies["full"].edited for replay in replays):
        notes.append(
            "Stale: of the calls that followed an edit, the share whose prompt shows a line that was "
            "replaced, and nothing of what replaced it. Lower is better."
        )
    if any(replay.replayed < len(replay.calls) for replay in replays):
        notes.append(
            "Long conversations are sampled, and their totals are estimates. --sample sets how much."
        )
    if refusal := next((replay.refusal for replay in replays if replay.refusal), None):
        notes.append(f"Some calls fit no prompt; they hold nothing and are billed whole. For one: {refusal}")
    if helped:
        notes.append("The policy's helper models were not called, so neither their gain nor cost is shown.")
    if unasked:
        numbers = ", ".join(map(str, unasked))
        notes.append(f"Questions left out, as no conversation holds their expected texts: {numbers}.")
    return notes
