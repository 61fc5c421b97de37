"""Results that building a prompt keeps for the next build on the same fold. No prompt depends on them."""

from collections.abc import Hashable, Iterator
from typing import Any

from contextmode.state.fold import Fold

_MOST_KINDS = 16


class BuildCache:
    """Each result is of one kind, and holds while the fold is unchanged up to the length that it is for."""

    def __init__(self) -> None:
        self._kinds: dict[Hashable, dict[int, tuple[int, Any]]] = {}

    def get(self, kind: Hashable, fold: Fold, at: int) -> Any:
        revision, result = self._results(kind).get(at, (None, None))
        return result if revision == fold.revisions[at] else None

    def latest(self, kind: Hashable, fold: Fold, at: int) -> Iterator[Any]:
        """The results for lengths up to `at`, the last one kept first."""
        for length, (revision, result) in reversed(self._results(kind).items()):
            if length <= at and revision == fold.revisions[length]:
                yield result

    def put(self, kind: Hashable, fold: Fold, at: int, result: object, *, most: int) -> None:
        """Keep a result, and at most so many of its kind."""
        results = self._results(kind)
        results.pop(at, None)
        results[at] = fold.revisions[at], result
        while len(results) > most:
            del results[next(iter(results))]

    def _results(self, kind: Hashable) -> dict[int, tuple[int, Any]]:
        results = self._kinds[kind] = self._kinds.pop(kind, {})
        if len(self._kinds) > _MOST_KINDS:
            del self._kinds[next(iter(self._kinds))]
        return results
