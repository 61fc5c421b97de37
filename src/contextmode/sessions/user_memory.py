"""One user's memory, apart from any conversation."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from contextmode.errors import ContextModeError
from contextmode.formats.fields import described
from contextmode.memory.forget_requests import Target, target_of_key
from contextmode.memory.forgetting import fields_of
from contextmode.memory.items import Item
from contextmode.memory.quotations import says_nothing
from contextmode.memory.slots import SINGLE
from contextmode.records import ROOT, Record
from contextmode.sessions import arguments, facts
from contextmode.sessions.forgetting import forgetting_record, restore, share_forgetting
from contextmode.sessions.log import Log, Write
from contextmode.sessions.memory_entries import Entry, entries_of
from contextmode.sessions.scope import Scope
from contextmode.sessions.user import fold_of, logs_of
from contextmode.stores.backend import Listing
from contextmode.text.subjects import EVERYTHING, name_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten:
    """A request to forget that is in force. It holds none of what was forgotten."""

    id: str
    """What `restore` takes."""
    key: str | None
    by: str
    """`user` for a request in a conversation, or else `application`."""
    created_at: datetime | None


class UserMemory:
    """A handle, from `Store.memory`. It holds no state, so it is cheap and safe to share between threads."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def entries(self) -> list[Entry]:
        """The facts and the user's own words that a new session would be offered, the oldest first."""
        share_forgetting(self._scope)
        return entries_of(self._scope)

    def remember(
        self, key: str, value: str | float, *, expires_at: datetime | timedelta | str | None = None
    ) -> None:
        """Set a fact for all of the user's sessions, in place of the key's earlier value."""
        if arguments.name("key", key) == EVERYTHING:
            raise ContextModeError(f"{EVERYTHING!r} stands for every key. Give the fact a key of its own.")
        scope, expiry = self._scope, arguments.expiry(expires_at)
        noted = {"op": "set", "by": "application", "slot": "facts", "key": key}
        earlier = scope.derived("fact", ROOT, expires_at=expiry)  # So that no copy outranks the original.
        facts.remember(scope, key, value, slot="facts", version=None, expires_at=expiry)
        copy = replace(earlier, metadata=noted | {"value": str(value)})
        for listing, log in logs_of(scope):
            if listing.key != scope.key:
                _correct(scope, listing, log, copy)

    def forget(self, key: str | None = None, *, source: str | None = None) -> str:
        """Mask a key's values, with "*" all that was said, or the entries of a `source`, in all sessions.

        Returns the id that `restore` takes.
        """
        if (key is None) == (source is None):
            raise ContextModeError(f"Give forget either a key, {EVERYTHING!r} for all, or an entry's source.")
        if source is not None:
            return self._forget_source(arguments.name("source", source))
        key = arguments.name("key", key)
        _check_is_key(key, self.entries())
        return self._forget_key(key)

    def forgettings(self) -> list[Forgotten]:
        """The requests to forget that are in force, wherever they were made, the oldest first."""
        share_forgetting(self._scope)
        found: dict[str, Forgotten] = {}
        for _, log in logs_of(self._scope):
            for each in fold_of(self._scope, log).memory.forgettings():
                _, _, time, id = each.moment
                # Only the session where the user asked knows that it was the user.
                if each.by != "expiry" and not each.restored and (id not in found or each.by == "user"):
                    found[id] = Forgotten(id=id, key=each.key or None, by=each.by, created_at=time)
        return sorted(found.values(), key=lambda each: each.created_at.timestamp() if each.created_at else 0)

    def restore(self, id: str) -> None:
        """Undo a forgetting, in all of the user's sessions."""
        id = arguments.name("A forgetting's id", id)
        if all(each.id != id for each in self.forgettings()):
            raise ContextModeError(
                f"No forgetting with the id {described(id)} is in force. List the user's forgettings."
            )
        restore(self._scope, id)

    def _forget_key(self, key: str) -> str:
        scope, target = self._scope, target_of_key(key)
        with scope.opened() as log:

            def change() -> Write:
                reach = fold_of(scope, log).memory.forgetter.reach(target, len(log.chain))
                return Write([forgetting_record(scope, log, key, target, reach)], log.head)

            scope.write(log, change)
            id = log.records[-1].id
        share_forgetting(scope)
        return id

    def _forget_source(self, source: str) -> str:
        scope = self._scope
        for entry in self.entries():
            if entry.key and (entry.by, entry.source) == ("application", source):
                return self._forget_key(entry.key)  # Or the value that it replaced would be current again.
        request = scope.derived("fact", source)
        # Sessions that open with the same words have the same ids for them.
        if not sum(_forget_turn(scope, listing, log, request) for listing, log in logs_of(scope)):
            raise ContextModeError(
                f"No entry has the source {described(source)}. It may be forgotten already: list the memory."
            )
        share_forgetting(scope)
        return request.id


def _correct(scope: Scope, listing: Listing, log: Log, copy: Record) -> None:
    """A session shows its own facts as current, so one that has another value for the key is told."""
    key, value = copy.metadata["key"], copy.metadata["value"]
    single = {*SINGLE, *(name_of(slot.name) for slot in scope.policy.slots)}

    def is_outdated(item: Item) -> bool:
        if item.slot != "facts" or item.speaker or item.value == value:
            return False
        if item.by == "application":
            return bool(item.key == key)
        return name_of(item.key) == name_of(key) and (item.by == "model" or name_of(key) in single)

    def change() -> Write | None:
        if not any(map(is_outdated, fold_of(scope, log).memory.items(len(log.chain)))):
            return None
        return Write([replace(copy, parent=log.head, session=log.key.session)], log.head, listing.updated_at)

    log.write(scope.resources.open_backend(), change)


def _check_is_key(key: str, entries: list[Entry]) -> None:
    """Given anything else in place of a key, `forget` would seem to work and mask nothing."""
    if key == EVERYTHING or any(each.key and name_of(each.key) == name_of(key) for each in entries):
        return
    if entry := next((each for each in entries if key in (each.text, each.source)), None):
        remedy = f"Its key is {entry.key!r}" if entry.key else f"Give {entry.source!r} as the source"
        what = "source" if key == entry.source else "text"
        raise ContextModeError(f"forget takes a key, and this is an entry's {what}. {remedy}.")


def _forget_turn(scope: Scope, listing: Listing, log: Log, request: Record) -> bool:
    """Mask the message that is the request's parent, its replies and its values, if the log has it."""

    def change() -> Write | None:
        if not (depth := log.depth(request.parent)):
            return None
        memory = fold_of(scope, log).memory
        said = memory.talk.said_at(depth - 1)
        if not said or says_nothing(memory.masked(said.text, said.position)):
            return None
        reach = memory.forgetter.reach_of_turn(said)
        given = (each for each in memory.versions(len(log.chain)) if each.source == request.parent)
        reach.values += [(each.value, name_of(each.key), each.position) for each in given]
        records = []
        # A record is lost to a rewind that passes it, so one also follows the message and one its replies.
        for length in sorted({depth, max(reach.messages) + 1, len(log.chain)}):
            parent = log.chain[length - 1].id
            part = replace(reach, messages=[each for each in reach.messages if each < length])
            noted = fields_of(request.id, "application", "", Target(), part, parent)
            records.append(replace(scope.derived("fact", parent, metadata=noted), session=log.key.session))
        return Write(records, log.head, listing.updated_at)

    log.write(scope.resources.open_backend(), change)
    return any(each.metadata.get("request") == request.id for each in log.anchored(request.parent))
