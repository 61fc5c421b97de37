"""The messages that a turn's block leaves alone beside an agent's work."""

from contextmode.compose.blocks import Block
from contextmode.compose.plan import Limits
from contextmode.compose.replaced_code import is_outdated
from contextmode.workspace.steps import kept_steps

_WORTH_A_MISS = 0.4
"""How well a long message must match, where its passages would cost a tool run a cache miss."""


def not_recalled(limits: Limits, front: Block, at: int) -> set[int]:
    """Those that the front block has in full, that the policy does not keep, or that would mislead."""
    fold, request = limits.fold, limits.request
    found = set(range(fold.first_kept))
    if not fold.calls_before(at):
        return found
    found.update(line.position for line in front.lines if line.whole and line.position is not None)
    steps = fold.workspace(at).steps
    kept = {id(step) for step in kept_steps(steps, limits.policy)} if limits.policy.keep_results else None
    found.update(
        step.position
        for step in steps
        if step.kind in ("edit", "plan") or not (kept is None or id(step) in kept)
    )
    best: dict[int, float] = {}
    for passage in request.passages:
        position = request.documents.get(passage.source)
        if position is not None and position != limits.opener:
            best[position] = max(best.get(position, 0), passage.score)
            found.update([position] * is_outdated(passage.text, position, fold, at))
    if fold.is_tool_run(at) and not limits.small:
        found.update(position for position, score in best.items() if score < _WORTH_A_MISS)
    return found
