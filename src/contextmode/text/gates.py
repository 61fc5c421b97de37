"""A text's key words, and the choice of the rules that are worth trying on it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import Generic, TypeVar

Rule = TypeVar("Rule")

_LETTERS = bytes(code if chr(code) in ascii_lowercase else ord(" ") for code in range(256))
_NO_KEYS = f"{ascii_lowercase} ".encode()


def keys_in(low: str) -> set[str]:
    """The Latin words of a text in lower case, and its other characters."""
    data = low.encode("utf-8", "replace")  # Byte tables split several times faster than a pattern does.
    return {*data.translate(_LETTERS).decode().split(), *data.translate(None, _NO_KEYS).decode()}


class Gate(Generic[Rule]):
    """Lets through the rules whose needs a text meets. A need is some keys, of which it must hold one."""

    def __init__(self, needs: Mapping[Rule, Sequence[frozenset[str]]]) -> None:
        bits: dict[frozenset[str], int] = {}
        self._wanted = {
            rule: sum({bits.setdefault(need, 1 << len(bits)) for need in own}) for rule, own in needs.items()
        }
        self._met: dict[str, int] = {}
        for need, bit in bits.items():
            for key in need:
                self._met[key] = self._met.get(key, 0) | bit
        self._keys = frozenset(self._met)
        self._meeting = lru_cache(maxsize=2048)(self._rules_meeting)  # Most texts meet the same few needs.

    def rules_for(self, keys: set[str]) -> tuple[Rule, ...]:
        """In the order in which they were given."""
        met = 0
        for key in self._keys & keys:
            met |= self._met[key]
        return self._meeting(met)

    def _rules_meeting(self, met: int) -> tuple[Rule, ...]:
        return tuple([rule for rule, wanted in self._wanted.items() if wanted & met == wanted])
