"""A piece of a document, as search returns it and a prompt shows it."""

from dataclasses import dataclass, field

NAMED_OR_CITED = 0.95
"""A section that is asked for scores 1, and what it cites this. A mere match scores less."""


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    source: str
    headings: tuple[str, ...] = ()
    score: float = 1.0
    """How well it answers the question, from 0 to 1."""
    page: int | None = None
    """Counted from 1, where the document has pages."""
    place: float = field(default=0, compare=False, repr=False)
    """Orders the passages of one source as they stand in it. Zero where that is not known."""
