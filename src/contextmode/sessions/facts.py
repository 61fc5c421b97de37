"""The application's writes to the slots, and what an agent may see of them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

from contextmode.errors import ContextModeError, StoreError
from contextmode.formats.fields import described
from contextmode.memory import Change, Item
from contextmode.memory.forget_requests import target_of_key
from contextmode.sessions.forgetting import forgetting_record, share_forgetting
from contextmode.sessions.log import Log, Write
from contextmode.sessions.scope import Scope
from contextmode.sessions.user import fold_of
from contextmode.text.subjects import name_of

Keyed = TypeVar("Keyed", Item, Change)
_LONGEST_VALUE = 10_000


def readable(scope: Scope, found: Iterable[Keyed]) -> list[Keyed]:
    return [each for each in found if scope.reads is None or each.key in scope.reads]


def remember(
    scope: Scope, key: str, value: Any, *, slot: str, version: int | None, expires_at: datetime | None
) -> int:
    text = str(value) if type(value) in (int, float, bool) else value
    if not (isinstance(text, str) and text.strip() and len(text) <= _LONGEST_VALUE):
        raise ContextModeError(
            f"A value is a number, or text of 1 to {_LONGEST_VALUE:,} characters, not {described(value)}."
        )
    _check_writable(scope, key)
    share_forgetting(scope)  # Or an older request to forget this key would come after the new value.
    noted = {"op": "set", "by": "application", "slot": slot, "key": key, "value": text, "agent": scope.agent}
    with scope.opened() as log:

        def change() -> Write | None:
            item = _current(scope, log, slot, key)
            if version is not None and version != (standing := item.version if item else 0):
                raise StoreError(
                    f"Slot {key!r} is at version {standing}, not {described(version)}. Read it again."
                )
            if item and (item.by, item.value, item.expires_at) == ("application", text, expires_at):
                return None
            return Write([scope.derived("fact", log.head, expires_at=expires_at, metadata=noted)], log.head)

        scope.write(log, change)
        item = _current(scope, log, slot, key)
        return item.version if item else 0


def forget(scope: Scope, key: str) -> None:
    _check_writable(scope, key)
    target = target_of_key(key)
    with scope.opened() as log:
        _check_not_a_value(scope, log, key)

        def change() -> Write:
            reach = fold_of(scope, log).memory.forgetter.reach(target, len(log.chain))
            return Write([forgetting_record(scope, log, key, target, reach)], log.head)

        scope.write(log, change)
    share_forgetting(scope)


def finish(scope: Scope, key: str | None) -> None:
    """Without a key, the whole task."""
    _check_writable(scope, key)
    noted = {"op": "finish", "by": "application", "key": key or "", "agent": scope.agent}
    with scope.opened() as log:
        scope.write(log, lambda: Write([scope.derived("fact", log.head, metadata=noted)], log.head))


def _current(scope: Scope, log: Log, slot: str, key: str) -> Item | None:
    fold, name = fold_of(scope, log), name_of(key)
    at = len(fold.entries)

    def latest(items: list[Item]) -> Item | None:
        active = (item for item in reversed(items) if item.status == "active" and item.slot == slot)
        return next((item for item in active if name_of(item.key) == name), None)

    # A task's item hides the fact of the same key, which only the long list then has.
    shown = fold.memory.items(at)
    hidden = slot == "facts" and any(item.slot == "task" and name_of(item.key) == name for item in shown)
    return latest(fold.memory.versions(at) if hidden else shown)


def _check_not_a_value(scope: Scope, log: Log, key: str) -> None:
    """Given a value in place of its key, `forget` would seem to work and mask nothing."""
    items = readable(scope, fold_of(scope, log).memory.versions(len(log.chain)))
    holder = next((item for item in items if item.status == "active" and item.value == key), None)
    if holder and not any(name_of(item.key) == name_of(key) for item in items):
        raise ContextModeError(f"forget takes a key, and this is a value. Its key is {holder.key!r}.")


def _check_writable(scope: Scope, key: str | None) -> None:
    if scope.writes is not None and key not in scope.writes:
        allowed = ", ".join(sorted(scope.writes)) or "no slot"
        what = f"slot {key!r}" if key else "the whole task"
        raise ContextModeError(f"Agent {scope.agent!r} may not write {what}. It may write: {allowed}.")
