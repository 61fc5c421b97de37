"""What the upstream teaches about budgets: by an overflow error, and by the usage that it reports."""

from collections.abc import Hashable
from math import ceil, log

from contextmode.calibration import STEP, reduced, steps_down
from contextmode.compose.prompt import Prompt
from contextmode.models.budget import usable
from contextmode.policy import Policy
from contextmode.server.asking import Ask
from contextmode.server.overflows import overflow_in
from contextmode.server.recent import Recent
from contextmode.server.tables import Tables

_BLIND = 0.6
"""What is kept of a prompt when the error does not say by how much it was over."""


def budget_after(error: bytes, prompt: Prompt, reply_tokens: int, status: int = 400) -> int | None:
    """A budget that should fit, some steps of 10% down. None if the error is no overflow."""
    overflow = overflow_in(error, status, prompt.tokens, reply_tokens)
    if overflow is None:
        return None
    share = _BLIND
    if overflow.limit:
        asked = overflow.counts_reply or reply_tokens != Policy.reply_tokens
        room = usable(overflow.limit, reply_tokens, asked=asked)
        unknown = min(_BLIND, min(room, _BLIND * overflow.limit) / prompt.tokens)
        share = room / overflow.input if overflow.input else unknown
    wanted = max(1, prompt.tokens * min(share, STEP))
    return max(1, int(prompt.budget * STEP ** ceil(log(wanted / prompt.budget, STEP))))


class Budgets:
    """Kept for each tenant, so that no caller can shrink another's prompts."""

    def __init__(self, tables: Tables) -> None:
        self._ceilings: Recent[int] = tables.named("ceilings", Recent)
        self._steps: Recent[int] = tables.named("steps", Recent)

    def policy_for(self, ask: Ask) -> Policy:
        if ceiling := self._ceilings.get(_kind(ask)):
            return ask.policy.replace(budget=ceiling)
        # A session has its calibration in its log, where every worker finds it.
        return reduced(ask.policy, self._steps.get(_kind(ask)) or 0) if ask.session is None else ask.policy

    def fitted(self, ask: Ask, budget: int) -> None:
        """This budget was accepted after a larger one overflowed."""
        self._ceilings.set(_kind(ask), budget)

    def reported(self, ask: Ask, prompt: Prompt, input_tokens: int) -> None:
        """`input_tokens` is the provider's count of the prompt alone, without its own tool loop."""
        steps = steps_down(prompt.tokens, input_tokens, prompt.budget) if prompt.estimated else 0
        if steps and steps >= (self._steps.get(_kind(ask)) or 0):
            self._steps.set(_kind(ask), steps)


def _kind(ask: Ask) -> Hashable:
    return ask.tenant, ask.model, ask.policy.budget, ask.policy.reply_tokens
