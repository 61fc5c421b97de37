"""The vectors of a session's messages, kept in its log so that no worker has to make them again."""

from base64 import b64decode, b64encode

from contextmode.models import message_vectors
from contextmode.policy import Policy
from contextmode.records import Record
from contextmode.sessions.log import Log
from contextmode.sessions.scope import Scope

_FEWEST, _MOST = 16, 500
"""Vectors in one record."""


def load(log: Log, policy: Policy) -> None:
    """Hand the embedder's cache what the log has for its model."""
    if policy.embedder is None:
        return
    model = message_vectors.model_name(policy.embedder)
    for record in log.vectors:
        if record.metadata["model"] == model and (record.id, policy.embedder) not in log.loaded:
            stored = zip(record.refs, record.metadata["vectors"], strict=True)
            message_vectors.load(policy.embedder, {id: b64decode(vector) for id, vector in stored})
            log.loaded.add((record.id, policy.embedder))


def unsaved(scope: Scope, log: Log, policy: Policy) -> list[Record]:
    """A record of vectors that have been made since, once there are enough to be worth one."""
    if policy.embedder is None:
        return []
    model = message_vectors.model_name(policy.embedder)
    kept = {id for record in log.vectors if record.metadata["model"] == model for id in record.refs}
    made = message_vectors.saved(policy.embedder, (each.id for each in log.chain if each.id not in kept))
    ids = tuple(made)[-_MOST:]
    if len(ids) < _FEWEST:
        return []
    noted = {"model": model, "vectors": [b64encode(made[id]).decode() for id in ids]}
    return [scope.derived("retrieval", log.head, role="vectors", refs=ids, metadata=noted)]


def forget(scope: Scope) -> None:
    """Drop this worker's vectors of a session that is about to be erased."""
    if message_vectors.in_use():  # A single prompt may have named an embedder that the store's policy lacks.
        with scope.opened() as log:
            message_vectors.forget(log.by_id)
