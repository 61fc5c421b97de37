"""Documents: reading, splitting, keeping and searching them, and the vectors that help recall."""

from contextmode.knowledge.base import Knowledge, as_knowledge

__all__ = ["Knowledge", "as_knowledge"]
