"""Erasing the sessions that have gone unused."""

from collections.abc import Callable
from datetime import datetime
from itertools import islice

from contextmode.sessions.user import is_memory
from contextmode.stores.backend import Backend, Cursor, Listing
from contextmode.stores.owners import Owner

_AT_ONCE = 500


def prune(
    backend: Backend,
    before: datetime,
    tenant: str | None = None,
    *,
    after: Callable[[list[Owner]], object] = lambda _: None,
) -> int:
    """Erase the sessions last written before a time (UTC if it has no zone), and count them.

    Without a tenant, every tenant's. A session that is written meanwhile stays. A user's own memory is
    read far more often than it is written, so it goes only with the last of the user's sessions.
    `after` is called with the sessions that are gone, as the owners of documents.
    """
    old = backend.sessions(tenant, before=before)
    erased = 0
    memories: list[Listing] = []
    while batch := list(islice(old, _AT_ONCE)):
        memories += filter(is_memory, batch)
        if conversations := [each for each in batch if not is_memory(each)]:
            erased += (count := backend.erase_unchanged(conversations))
            keys = [each.key for each in conversations]
            if count < len(keys):
                keys = [key for key in keys if not backend.read(key, Cursor()).cursor.generation]
            after([Owner(key.tenant, session=key.session) for key in keys])
    for memory in memories:
        if all(map(is_memory, backend.sessions(memory.key.tenant, memory.user))):
            erased += backend.erase_unchanged([memory])
    return erased
