"""Tool results that outlive a compaction because the agent is still working with them."""

from contextmode.compose.steps import Step
from contextmode.state.fold import Fold


def carried(fold: Fold, step: Step, tokens: int, idle: int) -> list[range]:
    return []
