"""Documents: reading, splitting, keeping and searching them. Most of it loads only once there are any."""

from typing import TYPE_CHECKING, Any

__all__ = ["Knowledge", "as_knowledge"]

if TYPE_CHECKING:
    from contextmode.knowledge.base import Knowledge, Searchable
    from contextmode.models.embedders import Setting
else:

    def __getattr__(name: str) -> object:
        if name != "Knowledge":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from contextmode.knowledge.base import Knowledge

        return Knowledge


def as_knowledge(value: Any, embedder: "Setting | None" = None) -> "Searchable | None":
    """What a caller passed as `knowledge=`, ready to be searched with the policy's embedder."""
    if value is None:
        return None
    from contextmode.knowledge.base import searchable

    return searchable(value, embedder)
