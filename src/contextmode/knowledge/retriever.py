"""A user's own search, given as a function, in the place of `Knowledge`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from contextmode.errors import ContextModeError
from contextmode.knowledge.wanted import FEW, Wanted, needs_no_passages
from contextmode.passages import Passage
from contextmode.search.query import Query, Turns, read_query
from contextmode.search.topic import word_count
from contextmode.text.intents import is_pleasantry
from contextmode.text.terms import terms

_SHAPE = 'a list of texts, of Passages, or of dicts with "text" and perhaps "source", "headings" and "score"'


@dataclass(frozen=True)
class Retriever:
    function: Callable[[str], Iterable[Any]]

    def passages_for(self, turns: Turns, wanted: Wanted) -> list[Passage]:
        """What the function finds, in its order. Its errors are the caller's own, and pass through."""
        if needs_no_passages(turns, wanted):
            return []
        found = self.function(_self_contained(turns))
        if inspect.iscoroutine(found):
            found.close()
            raise ContextModeError(
                "A retriever must be a plain function. afit and aprompt run it in a thread."
            )
        if isinstance(found, str | Mapping) or not isinstance(found, Iterable):
            raise ContextModeError(f"A retriever must return {_SHAPE}, not a {type(found).__name__}.")
        first = islice(found, wanted.policy.passages or FEW)
        return [passage for item in first if (passage := _passage(item)).text.strip()]


def _self_contained(turns: Turns) -> str:
    """The question as one text. A follow-up comes after the user's messages back to one that stands alone."""
    chain = [turns[-1][1]]
    for role, text in read_query(turns[-1][1], turns[:-1]).before:
        if not _is_follow_up(read_query(chain[-1])):
            break
        if role == "user" and not is_pleasantry(text):
            chain.append(text)
    # The follow-ups in between are on the same subject and add little, except the latest.
    return "\n".join(reversed(chain if len(chain) <= 3 else [*chain[:2], chain[-1]]))


def _is_follow_up(query: Query) -> bool:
    return query.leans or (query.asks and word_count(terms(query.text)) <= 1)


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
