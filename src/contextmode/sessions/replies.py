"""Replies: the usage that each leaves in the log, and relaying one that is streamed."""

from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, Generic, Self, TypeVar

from contextmode.calibration import steps_down
from contextmode.formats.size import message_tokens
from contextmode.formats.streams import StreamedReply
from contextmode.formats.usage import Tokens
from contextmode.records import Record
from contextmode.sessions.incoming import Incoming, Report
from contextmode.sessions.scope import Scope
from contextmode.text.counting import counter_for

T = TypeVar("T")


def usage_records(
    scope: Scope, answer: Incoming, heads: Sequence[str], prompt: Record | None
) -> list[Record]:
    """The usage of the calls that gave some messages. `heads` has the id of the message before each.

    Only the first message can answer the recorded prompt.
    """
    first = next((report for report in answer.reports if not report.start), Report(0))
    noted = [(heads[0], _answered(scope, answer, first, prompt.metadata))] if prompt else []
    noted += [
        (heads[report.start], {"model": report.model, **report.tokens._asdict()})
        for report in answer.reports
        if report.tokens and not (prompt and report is first)
    ]
    return [
        scope.derived("usage", head, metadata=each | {"agent": scope.agent}) for head, each in noted if each
    ]


def _answered(scope: Scope, answer: Incoming, report: Report, asked: Mapping[str, Any]) -> dict[str, Any]:
    """A call's usage beside its prompt's sizes: as reported, or else counted here."""
    noted = {
        "model": report.model or asked.get("model"),
        "counted": asked["tokens"],
        "full": asked["full_tokens"],
        "retrievals": asked["retrievals"],
    }
    tokens = report.tokens
    if not (tokens and tokens.input):
        views = (answer.format.view(parsed.message) for parsed in answer.messages)
        reply = takewhile(lambda view: view.role == "assistant", views)
        said = (
            tokens.output
            if tokens
            else sum(message_tokens(view, counter_for(scope.policy)) for view in reply)
        )
        return noted | Tokens(asked["tokens"], said)._asdict() | {"unreported": True} if said else {}
    if asked["estimated"] and (steps := steps_down(asked["tokens"], tokens.prompt, asked["budget"])):
        noted |= {"calibrates": asked.get("model", ""), "steps": steps}
    return noted | tokens._asdict()


def relayed(stream: Iterable[T], reply: StreamedReply, store: Callable[[], None]) -> Iterator[T]:
    try:
        for event in stream:
            reply.feed(event)
            yield event
        reply.end()
    finally:
        try:
            store()
        finally:
            if close := getattr(stream, "close", None):
                close()


class AsyncRelay(Generic[T]):
    """Not an async generator: one of those is finalised some time after a `break`, and the next message
    would be stored ahead of the reply.
    """

    def __init__(self, stream: AsyncIterable[T], reply: StreamedReply, store: Callable[[], None]) -> None:
        self._stream = stream
        self._reply = reply
        self._unstored: Callable[[], None] | None = store
        self._events = aiter(stream)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        try:
            event = await anext(self._events)
            self._reply.feed(event)
        except BaseException as error:  # Cancellation too: what came so far is stored, and marked.
            if isinstance(error, StopAsyncIteration):
                self._reply.end()
            await self.aclose()
            raise
        return event

    async def aclose(self) -> None:
        from asyncio import shield, to_thread

        try:
            await shield(to_thread(self._store))
        finally:
            close = getattr(self._stream, "aclose", None) or getattr(self._stream, "close", None)
            if close and hasattr(closing := close(), "__await__"):
                await closing

    def __del__(self) -> None:
        self._store()

    def _store(self) -> None:
        store, self._unstored = self._unstored, None
        if store:
            store()
