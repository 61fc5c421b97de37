"""What a caller wants of a search of documents."""

from typing import NamedTuple

from contextmode.policy import Policy
from contextmode.search.query import Turns
from contextmode.text.intents import is_pleasantry

FEW = 8
"""The most passages from a retriever, or from `Knowledge.search`, unless the caller sets a limit."""


class Wanted(NamedTuple):
    policy: Policy
    """For its limit on passages, its tokenizer and its summariser."""
    tokens: int
    """About how much to find for a question."""
    most_tokens: int
    """The same for a section or a document that is asked for."""
    least: float = 0.12
    """Passages are kept down to this share of the best score."""
    in_hand: str | None = None
    """The source that "this document" means, if the caller knows."""
    is_fresh: bool = False
    """Whether that was given so lately that a bare "summarise" means it too."""
    fills: bool = False
    """Whether they are to fill a part of a prompt, and not to be listed."""


def needs_no_passages(turns: Turns, wanted: Wanted) -> bool:
    return wanted.policy.passages == 0 or not turns or not turns[-1][1].strip() or is_pleasantry(turns[-1][1])
