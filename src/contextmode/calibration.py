"""Lowering a budget in steps, where a provider counts more tokens than we estimated."""

from math import ceil, log

from contextmode.models.budget import budget_for
from contextmode.policy import Policy

STEP = 0.9
"""What is left of a budget after one step of calibration."""
_MOST_STEPS = 7
_MOST_ERROR = 3
"""No tokenizer counts this many times our estimate. The provider added something, such as search results."""


def steps_down(counted: int, actual: int, budget: int) -> int:
    """How many steps of 10% make up for an estimate that turned out low.

    A small prompt shows nothing, since a provider's fixed overhead outweighs its text.
    """
    if not counted < actual <= _MOST_ERROR * counted or 2 * counted < budget:
        return 0
    return min(_MOST_STEPS, ceil(log(counted / actual, STEP)))


def reduced(policy: Policy, steps: int) -> Policy:
    """The policy with whichever setting gives its budget lowered by so many steps."""
    if not steps:
        return policy
    name = "history_budget" if policy.history_budget else "budget"
    return policy.replace(**{name: ceil(budget_for(policy, 0) * STEP**steps)})
