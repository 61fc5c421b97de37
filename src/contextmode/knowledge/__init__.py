"""Documents: reading, splitting, keeping and searching them."""

from contextmode.knowledge.base import Knowledge, as_knowledge

__all__ = ["Knowledge", "as_knowledge"]
