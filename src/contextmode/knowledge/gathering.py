"""All that documents give to one prompt: from the caller's knowledge, and from the conversation's own."""

from collections.abc import Mapping, Sequence
from heapq import merge
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from contextmode.knowledge.abridging import abridged
from contextmode.knowledge.long_messages import LongMessages, texts_in
from contextmode.knowledge.wanted import Wanted
from contextmode.passages import Passage
from contextmode.policy import Policy
from contextmode.state.fold import Fold

if TYPE_CHECKING:
    from contextmode.knowledge.base import Searchable

_QUERY_MESSAGES = 20
_FOR_A_QUESTION, _FOR_A_SECTION = 4000, 8000
"""Documents may take so many tokens of any budget that has them, and an eighth or a half of a larger one."""
_LONGEST_TALK = 4000
_LATEST, _FRAMING = 3, 32
_MOST_ENDS = 2000
"""The tokens that the two ends of an abridged message keep."""
_long_messages: WeakKeyDictionary[Fold, LongMessages] = WeakKeyDictionary()


class Gathered(NamedTuple):
    passages: Sequence[Passage] = ()
    positions: Mapping[str, int] = {}
    abridged: Mapping[str, str] = {}


def gathered(fold: Fold, policy: Policy, knowledge: "Searchable | None", room: int) -> Gathered:
    """`room` is what the budget leaves for messages and blocks."""
    opener, outgrown = fold.opener(len(fold.entries)), fold.totals[-1] > room and policy.mode != "full"
    if opener is None or not (knowledge or outgrown):
        return Gathered()
    current, ends = fold.entries[opener].tokens, None
    if outgrown and policy.long_message == "excerpt" and current > room - _FRAMING:
        current = min(_MOST_ENDS, room // 4)
        ends = abridged(texts_in(fold, opener), current, fold.counter, fold.label(opener))
    elif policy.mode in ("window", "summary") or current > room:
        return Gathered()
    own = _long_messages.setdefault(fold, LongMessages())
    has_own = outgrown and own.catch_up(fold, opener + bool(ends))
    if not (knowledge or has_own):
        return Gathered(abridged=ends.texts if ends else {})
    turns = latest_turns(fold)
    if ends:
        turns[-1:] = [("user", ends.question)]
    latest = fold.entries[max(0, opener + 1 - _LATEST) : opener]
    room -= current + _FRAMING + sum(min(entry.tokens, room // 10) for entry in latest)
    tokens = min(room, max(_FOR_A_QUESTION, room // 8))
    wanted = Wanted(policy, tokens, min(room, max(_FOR_A_SECTION, room // 2)), fills=True)
    given = knowledge.passages_for(turns, wanted) if knowledge else []
    # A document's own ends would make its first and last sections the subject of the talk.
    talk = [*(turn for turn in turns[:-1] if len(turn[1]) < _LONGEST_TALK), *turns[-1:]]
    found = own.passages_for(fold, talk, wanted) if has_own else []
    passages = [*merge(found, given, key=lambda passage: -passage.score)][: policy.passages]
    return Gathered(passages, own.positions if found else {}, ends.texts if ends else {})


def latest_turns(fold: Fold) -> list[tuple[str, str]]:
    """What was last said, up to the current user message, without anything forgotten."""
    at, opener = len(fold.entries), fold.turns[-1]
    views = ((p, fold.entries[p].view) for p in range(max(0, opener + 1 - _QUERY_MESSAGES), opener + 1))
    said = ((p, view) for p, view in views if view.text and not fold.expired(p, at))
    return [(view.role, fold.memory.masked(view.text, p)) for p, view in said]
