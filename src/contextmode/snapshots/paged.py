"""A long list whose items are decoded a page at a time, when one of them is first asked for."""

from collections.abc import Callable, Iterable, Iterator, MutableSequence, Sequence
from itertools import chain
from typing import Any

PAGE = 16
"""Items in a page. A question reads a few hundred scattered messages, so larger pages are mostly waste."""

Data = bytes | memoryview


class Page:
    __slots__ = ("_read", "data", "decode")

    def __init__(self, data: Data, decode: Callable[[Data], Sequence[Any]]) -> None:
        self.data, self.decode = data, decode
        self._read: list[Sequence[Any]] = []

    @property
    def is_read(self) -> bool:
        return bool(self._read)

    def items(self) -> Sequence[Any]:
        if not self._read:  # Of two threads that both get here, the first one's objects stand.
            self._read.append(self.decode(self.data))
        return self._read[0]


class Paged(MutableSequence[Any]):
    """It stands in for a list. No item may be None, which marks those that are still in their page."""

    __slots__ = ("pages", "slots")

    def __init__(self, pages: Sequence[Page], slots: list[Any]) -> None:
        self.pages, self.slots = pages, slots

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, index: Any) -> Any:
        item = self.slots[index]
        if item is None:
            number, offset = divmod(index % len(self.slots), PAGE)
            item = self.slots[index] = self.pages[number].items()[offset]
        elif type(index) is slice:
            chosen = range(len(self.slots))[index]
            if chosen.start == 0 and chosen.step == 1 and len(chosen) > PAGE:
                return Paged(self.pages, item)
            return [*map(self.__getitem__, chosen)]
        return item

    def __iter__(self) -> Iterator[Any]:
        for index, item in enumerate(self.slots):
            yield self[index] if item is None else item

    def __setitem__(self, index: Any, value: Any) -> None:
        if type(index) is slice:
            value = list(value)
            self._before_moving(index)
        self.slots[index] = value

    def __delitem__(self, index: Any) -> None:
        self._before_moving(index if type(index) is slice else slice(index, index + 1 or None))
        del self.slots[index]

    def insert(self, index: int, value: Any) -> None:
        self[index:index] = [value]

    def append(self, value: Any) -> None:
        self.slots.append(value)

    def copy(self) -> "Paged":
        return Paged(self.pages, self.slots.copy())

    __copy__ = copy

    def __add__(self, other: Iterable[Any]) -> "Paged":
        return Paged(self.pages, [*self.slots, *other])

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*chain(other, self)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Paged) and len(self) == len(other) and [*self] == [*other]

    def _before_moving(self, changed: slice) -> None:
        """An item's page is found by its index, so those behind a change are read first."""
        start, stop, step = changed.indices(len(self.slots))
        for index in range(max(start, stop) if step == 1 else 0, len(self.slots)):
            self.slots[index] = self[index]
