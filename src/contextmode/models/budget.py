"""The budget that a policy gives a prompt, within what its model can take."""

import logging
from functools import lru_cache

from contextmode.errors import ContextModeError
from contextmode.models.catalogue import Limits, context_window, limits
from contextmode.policy import Policy

_USABLE = 0.85
"""Of a model's window. The rest is margin for what a provider adds and we cannot count."""
_STRICT_WINDOW = 8192
_SMALLEST_WINDOW = 4096
"""Any chat model takes this much, so a smaller budget does not pay for loading the catalogue."""

_log = logging.getLogger("contextmode")


def budget_for(policy: Policy, fixed: int) -> int:
    """`fixed` is what the system prompt and the tools take."""
    if policy.budget:
        return _within_limit(policy, policy.budget, "budget")
    if policy.history_budget:
        return _within_limit(policy, fixed + policy.history_budget, "history_budget")
    if not (policy.model or policy.context_window):
        if policy.allocation == "strict":
            return _STRICT_WINDOW
        raise ContextModeError("Give a budget in tokens, or a model whose context window sets one.")
    window = context_window(policy)
    most = (limits(policy) or Limits(window, window)).input
    if policy.allocation == "strict":  # Its shares are of the whole window, and leave their own buffer.
        return most
    return min(usable(window, policy.reply_tokens, asked=_asks_for_room(policy)), int(_USABLE * most))


def usable(window: int, reply_tokens: int, *, asked: bool) -> int:
    """What a prompt may take of a window, with a margin.

    Many servers refuse a request unless the prompt and the longest reply that it `asked` for fit together.
    """
    room = int(_USABLE * window) - min(reply_tokens, window // 4)
    if asked and reply_tokens < window:
        room = min(room, int(_USABLE * (window - reply_tokens)))
    return max(1, room)


def _asks_for_room(policy: Policy) -> bool:
    """The default is only our guess, and a small window has no room for it."""
    return policy.reply_tokens != Policy.reply_tokens


def _within_limit(policy: Policy, budget: int, setting: str) -> int:
    known = limits(policy) if policy.context_window or budget > _SMALLEST_WINDOW else None
    if known is None or budget <= known.input:
        return budget
    whole = _asks_for_room(policy) and policy.reply_tokens < known.window
    reply = policy.reply_tokens if whole else min(policy.reply_tokens, known.window // 4)
    _warn_once(setting, getattr(policy, setting), policy.model or "the model", known.input)
    return min(known.input, known.window - reply)


@lru_cache(maxsize=256)
def _warn_once(setting: str, value: int, model: str, limit: int) -> None:
    _log.warning(
        f"A {setting} of {value:,} tokens goes past the input limit of {model!r}, which is {limit:,}. It is "
        "lowered to fit, with room for the reply. If the model takes more, set the policy's context_window."
    )
