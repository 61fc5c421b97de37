"""Takes out of a plan the results that the policy's rules by tool do not keep."""

from dataclasses import replace

from contextmode.compose.compaction import latest_start
from contextmode.compose.plan import Limits, Plan
from contextmode.compose.window import Piece
from contextmode.workspace.steps import kept_steps


def under_tool_rules(plan: Plan, limits: Limits) -> Plan:
    """They go at a compaction, since an edit in between would void the cache. The latest messages stay."""
    fold, at = limits.fold, plan.compaction.at
    if not (limits.policy.keep_results and at):
        return plan
    steps = fold.workspace(at).steps
    kept = {id(step) for step in kept_steps(steps, limits.policy)}
    dropped: dict[int, set[str]] = {}
    for step in steps:
        if id(step) not in kept and fold.first_kept <= step.position < latest_start(fold, at):
            dropped.setdefault(step.position, set()).add(step.exchange.result)

    def emptied(piece: Piece) -> Piece:
        if piece.position is None or piece.position not in dropped:
            return piece
        pointers = dict.fromkeys(dropped[piece.position], f"[Not kept: {fold.label(piece.position)}.]")
        return limits.window.with_pointers(piece, pointers, "the policy does not keep this tool's result")

    return replace(plan, pieces=[*map(emptied, plan.pieces)])
