"""A chat log replayed in a format, one model call at a time, in front of the strict provider."""

from collections.abc import Iterator

import providers
from conversions import converted

import contextmode
from contextmode.formats import format_named
from contextmode.formats.size import REQUEST_TOKENS, message_tokens
from contextmode.text.counting import counter_for

SETUPS = {
    "chat": ("chat", None, lambda first: False),
    "anthropic": ("anthropic", "claude-sonnet-4-5", lambda first: first),
    "anthropic, bound thinking": ("anthropic", "claude-opus-5-5", lambda first: True),
    "responses": ("responses", "gpt-5.6", lambda first: True),
}
"""A format, a model, and whether a reply has reasoning, given whether it is the first of its turn."""


def replayed(setup, log, budget) -> Iterator[tuple[int, str]]:
    """For each model call, the history's length and "valid", "too small" or the provider's complaint."""
    format, model, thinks = SETUPS[setup]
    system, messages = converted(format, log, thinks=thinks)
    policy, binding = contextmode.Policy(budget=budget, model=model), providers.Binding()
    roles = [providers.role_of(message) for message in messages]
    for at in range(1, len(messages)):
        if roles[at] != "assistant" or roles[at - 1] not in ("user", "tool"):
            continue
        history = messages[:at]
        try:
            prompt = contextmode.fit(history, system=system, format=format, policy=policy)
        except contextmode.BudgetTooSmall:
            yield at, "too small"
            continue
        binding.wrote(messages[at], prompt.messages)
        try:
            providers.check(format, prompt.messages, system=prompt.system, history=history, extra=["name"])
            providers.require(prompt.system == system, "the system prompt changed")
            providers.require(size(prompt, format, policy) <= prompt.tokens <= budget, "over budget")
            providers.require(prompt.origins[-1] == at - 1, "it does not end on the newest message")
            if setup == "anthropic, bound thinking":
                binding.check(prompt.messages)
            elif format == "anthropic":
                providers.check_thinking(prompt.messages, history)
            elif format == "responses":
                providers.check_reasoning(prompt.messages, history)
        except providers.Refused as refusal:
            yield at, str(refusal)
        else:
            yield at, "valid"


def size(prompt, format, policy):
    """The prompt counted afresh, as it is sent."""
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    views = map(format_named(format).view, [*system, *prompt.messages])
    return REQUEST_TOKENS + sum(message_tokens(view, counter_for(policy), policy.model) for view in views)
