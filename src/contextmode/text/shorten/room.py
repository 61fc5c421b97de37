"""A number of tokens, and the search for the most that fits in it."""

from collections.abc import Callable
from dataclasses import dataclass

from contextmode.text.counting import Counter

_DENSEST = 16
"""Characters in a token, beyond which text is padding. It bounds the work by the room, not the input."""


@dataclass(frozen=True, slots=True)
class Room:
    tokens: int
    counter: Counter

    @property
    def characters(self) -> int:
        return max(self.tokens, 0) * _DENSEST

    def holds(self, text: str) -> bool:
        return self.counter.count(text) <= self.tokens

    def most(self, render: Callable[[int], str], low: int, high: int) -> str | None:
        """What `render` gives for the largest number in a range that fits, within about 1%."""
        best = render(low)
        if not self.holds(best):
            return None
        while high - low > low // 100:
            middle = (low + high + 1) // 2
            if self.holds(text := render(middle)):
                best, low = text, middle
            else:
                high = middle - 1
        return best
