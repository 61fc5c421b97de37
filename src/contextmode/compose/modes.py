"""The table of modes: the sections that each uses, and their shares. Plain data that imports nothing."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    shares: Mapping[str, float]
    turns: int | None = None
    """The most turns in the window, beside the current one."""
    slides: bool = False
    """The window takes all that fits, and so moves on every turn."""
    in_front: bool = False
    """All quoted text opens the prompt."""


_HYBRID = {"task": 0.1, "facts": 0.14, "pinned": 0.04, "entities": 0.03, "calls": 0.1, "summary": 0.04}
STANDING = ("task", "facts", "memory", "pinned", "calls")
"""The sections that ride along on every route of `auto`."""
MODES = {
    "window": Mode({"window": 1}, slides=True),
    "summary": Mode({"pinned": 0.05, "entities": 0.13, "calls": 0.07, "summary": 0.25, "window": 0.5}),
    "retrieval": Mode({"pinned": 0.05, "recall": 0.6, "window": 0.35}, turns=2, slides=True),
    "structured": Mode(
        {"task": 0.18, "facts": 0.15, "pinned": 0.04, "recall": 0.28, "window": 0.35},
        slides=True,
        in_front=True,
    ),
    "hybrid": Mode({**_HYBRID, "recall": 0.1, "window": 0.45}),
    "layered": Mode({**_HYBRID, "memory": 0.1, "recall": 0.1, "window": 0.45}),
}
