"""A piece of a document, as search returns it and a prompt shows it."""

from dataclasses import dataclass, field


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
