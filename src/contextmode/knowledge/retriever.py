"""A user's own search, given as a function, in the place of `Knowledge`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from contextmode.errors import ContextModeError
from contextmode.knowledge.topic import FEW, needs_no_passages, self_contained
from contextmode.passages import Passage
from contextmode.search.query import Turns

_SHAPE = 'a list of texts, of Passages, or of dicts with "text" and perhaps "source", "headings" and "score"'


@dataclass(frozen=True)
class Retriever:
    function: Callable[[str], Iterable[Any]]

    def passages_for(self, turns: Turns, limit: int | None = None) -> list[Passage]:
        """What the function finds, in its order. Its errors are the caller's own, and pass through."""
        if limit == 0 or needs_no_passages(turns):
            return []
        found = self.function(self_contained(turns))
        if inspect.iscoroutine(found):
            found.close()
            raise ContextModeError(
                "A retriever must be a plain function. afit and aprompt run it in a thread."
            )
        if isinstance(found, str | Mapping) or not isinstance(found, Iterable):
            raise ContextModeError(f"A retriever must return {_SHAPE}, not a {type(found).__name__}.")
        return [passage for item in islice(found, limit or FEW) if (passage := _passage(item)).text.strip()]


def _passage(item: Any) -> Passage:
    if isinstance(item, Passage):
        return item
    fields = {"text": item} if isinstance(item, str) else item
    if isinstance(fields, Mapping) and isinstance(fields.get("text"), str):
        headings, score = fields.get("headings") or (), fields.get("score")
        if isinstance(headings, list | tuple) and (score is None or hasattr(score, "__float__")):
            source = str(fields.get("source") or "retriever")
            return Passage(
                fields["text"], source, tuple(map(str, headings)), 1.0 if score is None else float(score)
            )
    raise ContextModeError(f"A retriever must return {_SHAPE}. It returned another {type(item).__name__}.")
