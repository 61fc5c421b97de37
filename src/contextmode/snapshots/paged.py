"""A long list whose items are decoded a page at a time, when one of them is first asked for."""

from collections.abc import Callable, Iterable, Iterator, MutableSequence, Sequence
from itertools import chain
from typing import Any

PAGE = 16
"""Items in a page. A question reads a few hundred scattered messages, so larger pages are mostly waste."""

Data = bytes | memoryview


class Pages:
    """Those of one section, by number. Several lists may share one."""

    def __init__(self, data: Sequence[Data], decode: Callable[[Data], Sequence[Any]]) -> None:
        self.data, self._decode = data, decode
        self.read: dict[int, Sequence[Any]] = {}

    def items(self, number: int) -> Sequence[Any]:
        # Of two threads that both decode a page, the first one's objects stand.
        return self.read.get(number) or self.read.setdefault(number, self._decode(self.data[number]))


class Paged(MutableSequence[Any]):
    """It stands in for a list. No item may be None, which marks those that are still in their page."""

    __slots__ = ("numbers", "pages", "slots")

    def __init__(self, pages: Pages, numbers: Sequence[int], slots: list[Any]) -> None:
        self.pages, self.numbers, self.slots = pages, numbers, slots

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, index: Any) -> Any:
        item = self.slots[index]
        if item is None:
            page, offset = divmod(index % len(self.slots), PAGE)
            item = self.slots[index] = self.pages.items(self.numbers[page])[offset]
        elif type(index) is slice:
            chosen = range(len(self.slots))[index]
            if chosen.start == 0 and chosen.step == 1 and len(chosen) > PAGE:
                return Paged(self.pages, self.numbers, item)
            return [*map(self.__getitem__, chosen)]
        return item

    def undecoded(self, page: int) -> Data | None:
        """The bytes of its n-th page, if nothing there has been read or replaced."""
        if any(each is not None for each in self.slots[page * PAGE : (page + 1) * PAGE]):
            return None
        return None if self.numbers[page] in self.pages.read else self.pages.data[self.numbers[page]]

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
        return Paged(self.pages, self.numbers, self.slots.copy())

    __copy__ = copy

    def __add__(self, other: Iterable[Any]) -> "Paged":
        return Paged(self.pages, self.numbers, [*self.slots, *other])

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*chain(other, self)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Paged) and len(self) == len(other) and [*self] == [*other]

    def _before_moving(self, changed: slice) -> None:
        """An item's page is found by its index, so those behind a change are read first."""
        start, stop, step = changed.indices(len(self.slots))
        for index in range(max(start, stop) if step == 1 else 0, len(self.slots)):
            self.slots[index] = self[index]
