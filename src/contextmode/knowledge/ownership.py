"""What a store does for the owners of documents: search as one of them, and erase theirs."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from contextmode import knowledge as documents
from contextmode.stores.owners import Owner

if TYPE_CHECKING:
    from contextmode.knowledge.shelf import Shelf


def seen_by(knowledge: Any, owner: Owner) -> Any:
    """What was passed as `knowledge=`, for a session. A view of someone else's was chosen on purpose."""
    if knowledge is None:
        return None
    if isinstance(knowledge, documents.Knowledge) and knowledge._shelf.owner in owner.sees():
        return knowledge._view(owner)
    return knowledge


def erase_documents(owners: Sequence[Owner], location: str | None, knowledge: Any = None) -> int:
    """Erase these owners' sources from a store's knowledge and from its own database. Returns how many."""
    from contextmode.knowledge.transfer import existing_shelf

    erased = _erase(knowledge._shelf, owners) if isinstance(knowledge, documents.Knowledge) else 0
    if location and (shelf := existing_shelf(location)):
        with closing(shelf):
            erased += _erase(shelf, owners)
    return erased


def _erase(shelf: "Shelf", owners: Sequence[Owner]) -> int:
    """A base in which they own nothing is not written to: it may be read-only."""
    found = shelf.owners_within(owners)
    return shelf.erase(found) if found else 0
