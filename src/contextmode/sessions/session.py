"""One stored conversation, as the application sees it."""

from collections.abc import AsyncIterable, AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, TypeVar, overload

from contextmode.compose.context_items import Context
from contextmode.compose.prompt import Prompt
from contextmode.compose.recall_tool import lookup
from contextmode.errors import ContextModeError
from contextmode.formats.fields import described, plain
from contextmode.memory import Change, Item
from contextmode.policy import Policy
from contextmode.records import Message, Priority, Record
from contextmode.sessions import arguments, facts, writing
from contextmode.sessions.draft import Draft
from contextmode.sessions.forgetting import restore, share_forgetting
from contextmode.sessions.incoming import Incoming
from contextmode.sessions.log import Branch
from contextmode.sessions.prompts import Options
from contextmode.sessions.replay import replayed
from contextmode.sessions.replies import AsyncRelay, relayed
from contextmode.sessions.scope import Scope
from contextmode.sessions.system_messages import among, places_of, system_of
from contextmode.sessions.underway import Underway
from contextmode.sessions.user import fold_of
from contextmode.usage import By, Usage, calls, total, totals

T = TypeVar("T")


class Session:
    """A handle, from `Store.session`. It holds no state, so it is cheap and safe to share between threads."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    @property
    def id(self) -> str:
        return self._scope.key.session

    def add(
        self,
        message: Any,
        *,
        key: str | None = None,
        priority: Priority | None = None,
        expires_at: datetime | timedelta | str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Record:
        """Store a user's text, a message, a whole response or a list of them, all or nothing.

        Returns the last record. A `key` that the session has seen stores nothing and returns the first's.
        """
        fields = {
            "key": None if key is None else arguments.name("key", key),
            "priority": arguments.priority(priority),
            "expires_at": arguments.expiry(expires_at),
            "metadata": arguments.metadata(metadata),
        }
        return _copied(writing.add(self._scope, message, fields))

    def prompt(
        self,
        *,
        budget: int | None = None,
        model: str | None = None,
        mode: str | None = None,
        turns: int | None = None,
        tools: Sequence[Any] | None = None,
        context: Context = None,
        knowledge: Any = None,
        format: str | None = None,
        policy: Policy | None = None,
        at: int | None = None,
    ) -> Prompt:
        """Build the prompt for the next reply, with the keywords of `fit`, and record how.

        With `at`, build again the prompt for the first so many messages, and store nothing.
        """
        scope = self._scope if format is None else replace(self._scope, format=arguments.format(format))
        options: dict[str, Any] = {"budget": budget, "model": model, "mode": mode, "turns": turns}
        options |= {"policy": policy, "tools": tools, "context": context, "knowledge": knowledge}
        if at is not None:
            return replayed(scope, at, Options(**options))
        draft = Draft(scope)
        prompt = draft.prompt(**options)
        draft.commit()
        return prompt

    async def aadd(self, message: Any, **options: Any) -> Record:
        """`add`, off the event loop."""
        from asyncio import to_thread

        return await to_thread(self.add, message, **options)

    async def aprompt(self, **options: Any) -> Prompt:
        """`prompt`, off the event loop."""
        from asyncio import to_thread

        return await to_thread(self.prompt, **options)

    @overload
    def record(self, stream: Iterable[T]) -> Iterator[T]: ...
    @overload
    def record(self, stream: AsyncIterable[T]) -> AsyncIterator[T]: ...
    def record(self, stream: Iterable[T] | AsyncIterable[T]) -> Iterator[T] | AsyncIterator[T]:
        """Relay a streamed reply, and store it when it ends, breaks or is dropped."""
        whole = isinstance(stream, str | Mapping) or hasattr(stream, "model_dump")
        if whole or not isinstance(stream, Iterable | AsyncIterable):
            remedy = "Give a whole reply to add." if whole else "Await it, or enter it with `with`, first."
            raise ContextModeError(f"record takes a stream, not {described(stream)}. {remedy}")
        with self._scope.opened() as log:
            answer = Incoming(self._scope.shape(log))
            underway = Underway(self._scope, log, answer.arrived)
        reply = answer.format.api.stream()

        def store() -> None:
            answer.read_stream(reply)
            writing.add_streamed(self._scope, answer, underway)

        if isinstance(stream, AsyncIterable):
            return AsyncRelay(stream, reply, store)
        return relayed(stream, reply, store)

    def rewind(self, id: str | Record) -> None:
        """Make a message the last one. What came after it stays in the log, and out of prompts.

        To edit or regenerate a message, rewind to its `parent`.
        """
        writing.rewind(self._scope, id.id if isinstance(id, Record) else id)

    def remember(
        self,
        key: str,
        value: str | float,
        *,
        task: bool = False,
        version: int | None = None,
        expires_at: datetime | timedelta | str | None = None,
    ) -> int:
        """Set a fact, or an item of the task, and return its version.

        With `version` (0 for none yet), a slot that is no longer at it refuses the write with `StoreError`.
        """
        key, slot = arguments.name("key", key), "task" if task else "facts"
        expiry = arguments.expiry(expires_at)
        return facts.remember(self._scope, key, value, slot=slot, version=version, expires_at=expiry)

    def forget(self, key: str) -> None:
        """Mask a key's values, or with "*" all that was said, in later prompts of all the user's sessions."""
        facts.forget(self._scope, arguments.name("key", key))

    def restore(self, source: str) -> None:
        """Undo a forgetting, in all the user's sessions. Give the `source` of its change in `changes()`."""
        if self._scope.writes is not None:
            raise ContextModeError(
                f"Agent {self._scope.agent!r} may write only some slots, so it may not restore."
            )
        restore(self._scope, arguments.name("source", source))

    def finish(self, key: str | None = None) -> None:
        """End the task, or one of its items. Its messages stay recallable."""
        facts.finish(self._scope, None if key is None else arguments.name("key", key))

    def slots(self, *, everything: bool = False) -> list[Item]:
        """The active items of the task and the facts. With `everything`, replaced and expired ones too."""
        share_forgetting(self._scope)
        with self._scope.opened() as log:
            read = fold_of(self._scope, log).memory
            return facts.readable(self._scope, (read.versions if everything else read.items)(len(log.chain)))

    def changes(self, since: int = 0) -> list[Change]:
        """What changed in the slots, in order. To follow them, give how many you have seen as `since`."""
        if type(since) is not int or since < 0:
            raise ContextModeError(f"since must be a whole number from 0, not {described(since)}.")
        share_forgetting(self._scope)
        with self._scope.opened() as log:
            return facts.readable(self._scope, fold_of(self._scope, log).memory.changes())[since:]

    def recall(self, query: str, page: int = 1) -> str:
        """Answer a call of the recall tool, from this conversation alone."""
        share_forgetting(self._scope)
        with self._scope.opened() as log:
            return lookup(fold_of(self._scope, log), query, page, self._scope.policy)

    def messages(self) -> list[Message]:
        """The system prompt and the whole history as it was said, with times, as `fit` takes them."""
        with self._scope.opened() as log:
            said = among(map(_dated, log.chain), places_of(self._scope, log, Branch(len(log.chain))))
            return [plain(message) for message in (*system_of(self._scope, log), *said)]

    def records(self, *, everything: bool = False) -> list[Record]:
        """The history's records. With `everything`, the whole log: rewound and derived records too."""
        with self._scope.opened() as log:
            return [_copied(record) for record in (log.records if everything else log.chain)]

    @overload
    def usage(self) -> Usage: ...
    @overload
    def usage(self, by: By) -> dict[Any, Usage]: ...
    def usage(self, by: By | None = None) -> Usage | dict[Any, Usage]:
        """Tokens and cost beside the whole history's: in total, or by "turn" or "model"."""
        with self._scope.opened() as log:
            made = calls(self.id, log.records, self._scope.policy)
            return total(made) if by is None else totals(made, by)

    def agent(
        self,
        name: str,
        *,
        system: Any = None,
        budget: int | None = None,
        model: str | None = None,
        mode: str | None = None,
        policy: Policy | None = None,
        reads: Collection[str] | None = None,
        writes: Collection[str] | None = None,
    ) -> "Session":
        """An agent's view of this conversation. `reads` and `writes` are slot keys, and None is all."""
        own = self._scope
        scope = replace(
            own,
            agent=arguments.name("An agent's name", name),
            policy=Options(policy=policy, budget=budget, model=model, mode=mode).applied(own.policy),
            system=None,
            reads=arguments.keys("reads", reads, within=own.reads),
            writes=arguments.keys("writes", writes, within=own.writes),
        )
        return Session(writing.begun(scope, system))

    def _draft(self, messages: Any = (), **request: Any) -> Draft:
        """For the proxy and the inspector."""
        return Draft(self._scope, messages, **request)


def _copied(record: Record) -> Record:
    """So that nothing which a caller does to it reaches the cache."""
    return replace(record, message=plain(record.message), metadata=plain(record.metadata))


def _dated(record: Record) -> Message:
    own = {"created_at": record.created_at and record.created_at.isoformat(), "priority": record.priority}
    return (record.message or {}) | {name: value for name, value in own.items() if value}
