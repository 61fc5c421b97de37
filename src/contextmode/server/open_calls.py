"""The requests that are under way, for those who must end them or wait for them."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from anyio import CancelScope, Event
from anyio.lowlevel import checkpoint


@dataclass(eq=False)
class Life:
    scope: CancelScope | None = None
    is_complete: bool = False
    """Whether the upstream's whole reply is here, so that only its delivery is left."""
    was_cut_off: bool = False
    ended: Event = field(default_factory=Event)

    @property
    def is_ending(self) -> bool:
        return bool(self.scope and self.scope.cancel_called)


class OpenCalls:
    def __init__(self) -> None:
        self._by_session: dict[Hashable, set[Life]] = {}

    @contextmanager
    def opened(self, session: Hashable, life: Life) -> Iterator[None]:
        lives = self._by_session.setdefault(session, set())
        lives.add(life)
        try:
            yield
        finally:
            life.ended.set()
            lives.remove(life)
            if not lives:
                del self._by_session[session]

    def cut_off(self) -> None:
        for lives in self._by_session.values():
            for life in lives:
                if life.scope and not (life.is_complete or life.is_ending):
                    life.was_cut_off = True
                    life.scope.cancel()

    async def after_hang_ups(self, session: Hashable, own: Life) -> None:
        """A client may stop a reply and speak in the same instant. What it heard must be stored first."""
        if others := self._by_session[session] - {own}:
            await checkpoint()  # A hang-up that came with this request is still to be noticed.
            for life in others:
                if life.is_ending:
                    await life.ended.wait()
