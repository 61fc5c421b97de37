"""Requests to one session that overlap: which are the same question, and whose reply the session keeps.

Of replies to one question, a complete one outranks one that was cut off. Otherwise the request that arrived
last holds, whichever ends last. A reply bears its request's time of arrival, so any worker can tell.
"""

import uuid

from contextmode.records import Record
from contextmode.sessions.incoming import INTERRUPTED, Incoming
from contextmode.sessions.log import RETRY_KEY, Branch, Log
from contextmode.sessions.scope import now
from contextmode.sessions.underway import Underway

_APART = "/"


def made_up_key(digest: str) -> str:
    """For a request that came without one. It keeps the digest of the messages, by which a retry is known."""
    return f"{digest}{_APART}{uuid.uuid4().hex}"


def earlier_attempt(log: Log, key: str | None, underway: Underway) -> Record | None:
    """The last message of the request that this one repeats, if that is stored."""
    if key is None or key in log.keyed or _APART not in key:
        return log.keyed.get(key or "")
    # The same words are a retry if they were sent before the first had a complete answer.
    candidates = underway.stored_since(log)
    if log.chain and (log.chain[-1].role != "assistant" or INTERRUPTED in log.chain[-1].metadata):
        candidates.append(
            next((each for each in reversed(log.chain) if each.role != "assistant"), log.chain[-1])
        )
    digest = key[: key.index(_APART) + 1]
    return next((each for each in candidates if each.metadata.get(RETRY_KEY, "").startswith(digest)), None)


def is_late(log: Log, question: Branch, answer: Incoming, underway: Underway) -> bool:
    """Whether the messages that a reply would displace outrank it."""
    displaced = log.chain[question.shared :]
    if not displaced:
        return False
    last, meanwhile = displaced[-1], displaced[-1] in underway.stored_since(log)
    if not question.rest and all(each.role == "assistant" for each in displaced):
        is_complete = INTERRUPTED not in last.metadata
        if is_complete and answer.interrupted and meanwhile:
            return True
        if not (is_complete or answer.interrupted):
            return False
    # A date in the future, such as a message may bring with it, must not block every later edit.
    if last.created_at and underway.arrived < last.created_at and (meanwhile or last.created_at <= now()):
        return True
    # An application that went back meanwhile, or a request whose reply was in the log already.
    return not meanwhile and underway.has_moved(log) and answer.interrupted
