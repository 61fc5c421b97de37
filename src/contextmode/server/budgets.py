"""What the upstream teaches about budgets: by an overflow error, and by the usage that it reports."""

import re
from collections.abc import Hashable
from math import ceil, log

from contextmode.calibration import STEP, reduced, steps_down
from contextmode.compose.prompt import Prompt
from contextmode.policy import Policy
from contextmode.server.asking import Ask
from contextmode.server.recent import Recent

_OVERFLOW = re.compile(
    "context_length_exceeded|maximum context length is|exceeds the context window"  # OpenAI, vLLM, DeepSeek
    "|prompt is too long|exceed context limit"  # Anthropic
    "|exceeds the maximum number of tokens allowed"  # Gemini
    "|range of input length should be"  # DashScope
    "|exceed_context_size_error"  # llama.cpp
)
_LIMIT = re.compile(
    r'(?:context length is |tokens > |tokens allowed \(|should be \[1, ?|"n_ctx": ?|\d > )(\d{1,9})'
)
_ACTUAL = re.compile(
    r'(?:resulted in |too long: |token count \(|"n_prompt_tokens": ?|tokens \(|request has |limit: )(\d{1,9})'
)
_USABLE = 0.85
_BLIND = 0.6
"""What is kept of a prompt when the error does not say by how much it was over."""
_READ = 4000


def budget_after(error: bytes, prompt: Prompt, reply_tokens: int) -> int | None:
    """A budget that should fit, some steps of 10% down. None if the error is no overflow."""
    text = error[:_READ].decode(errors="replace").lower().replace("\\u003e", ">")
    if not _OVERFLOW.search(text):
        return None
    limit, actual = (int(found[1]) if (found := each.search(text)) else 0 for each in (_LIMIT, _ACTUAL))
    if limit and actual:
        share = (_USABLE * limit - min(reply_tokens, limit // 4)) / actual
    else:
        share = min(_BLIND, _BLIND * limit / prompt.tokens) if limit else _BLIND
    wanted = max(1, prompt.tokens * min(share, STEP))
    return max(1, int(prompt.budget * STEP ** ceil(log(wanted / prompt.budget, STEP))))


class Budgets:
    """Kept for each tenant, so that no caller can shrink another's prompts."""

    def __init__(self) -> None:
        self._ceilings: Recent[int] = Recent()
        self._steps: Recent[int] = Recent()

    def policy_for(self, ask: Ask) -> Policy:
        if ceiling := self._ceilings.get(_kind(ask)):
            return ask.policy.replace(budget=ceiling)
        # A session has its calibration in its log, where every worker finds it.
        return reduced(ask.policy, self._steps.get(_kind(ask)) or 0) if ask.session is None else ask.policy

    def fitted(self, ask: Ask, budget: int) -> None:
        """This budget was accepted after a larger one overflowed."""
        self._ceilings.set(_kind(ask), budget)

    def reported(self, ask: Ask, prompt: Prompt, input_tokens: int) -> None:
        steps = steps_down(prompt.tokens, input_tokens, prompt.budget) if prompt.estimated else 0
        if steps and steps >= (self._steps.get(_kind(ask)) or 0):
            self._steps.set(_kind(ask), steps)


def _kind(ask: Ask) -> Hashable:
    return ask.tenant, ask.body.get("model"), ask.policy.budget, ask.policy.reply_tokens
