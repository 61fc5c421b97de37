"""Marking replaced values in quoted text, and leaving other uses of the same number or word alone."""

from bisect import bisect_right
from functools import cache

from contextmode.memory.ledger import Event, Ledger, Version, by_at
from contextmode.memory.statements import cue, has
from contextmode.memory.talk import Talk
from contextmode.memory.value_variants import Echo, mentions, rewritten, sentence_around
from contextmode.text.normalise import lowered, squashed

MARK = " [replaced]"
LATEST = 100
"""This many of the latest replaced values are marked anywhere, and older ones in their own turns."""

_CLOSE_TURNS = 5


def marked(text: str, position: int, at: int, ledger: Ledger, talk: Talk) -> str:
    known = bisect_right(ledger.replacements, at, key=by_at)
    turn = talk.turn_of(position)
    own = [event for event in ledger.replaced_in(turn) if event.at <= at]
    letters = squashed(text)
    standing = cache(lambda: [event.version for event in ledger.open_at(at)])
    spans = []
    for event in (*own, *ledger.replacements[max(known - LATEST, 0) : known]):
        version = event.version
        # Any other plan has a date and a place too, so a task's own are echoed only while it is discussed.
        elsewhere = version.generic and not (
            version.item.position - 1 <= position and turn <= event.moment.turn
        )
        for echo in () if elsewhere else version.echoes:
            if echo.letters in letters:
                spans += [
                    (start, _with_trailing(text, end))
                    for start, end in echo.spans(text)
                    if _is_echo(echo, event, position, sentence_around(text, start, end), talk)
                    and not any(_holds(other, version, echo, position) for other in standing())
                ]
    return rewritten(text, _marks(text, spans)) if spans else text


def _marks(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int, str]]:
    """One mark at the end of each run of overlapping spans."""
    ends: list[int] = []
    for start, end in sorted(spans):
        if ends and start < ends[-1]:
            end = max(end, ends.pop())
        ends.append(end)
    return [(end, end, MARK) for end in ends if not text.startswith(MARK, end)]


def _with_trailing(text: str, end: int) -> int:
    after = lowered(text[end : end + 12])
    found = cue("en", "trailing").match(after) or cue("zh", "trailing").match(after)
    return end + found.end() if found else end


def _holds(other: Version, replaced: Version, echo: Echo, position: int) -> bool:
    """Whether an active item accounts for the words: the value is back, or shared, or part of the new one."""
    same_key = (other.name, other.item.speaker) == (replaced.name, replaced.item.speaker)
    if other.same == replaced.same:
        if same_key and other.task == replaced.task:
            return True
        return position >= other.item.position > replaced.item.position or position == other.item.position
    shares = same_key and position >= other.item.position and echo.letters in other.same
    return shares and (echo in other.echoes or bool(echo.spans(other.item.value)))


def _is_echo(echo: Echo, replacement: Event, position: int, sentence: str, talk: Talk) -> bool:
    version = replacement.version
    turn, first, last = talk.turn_of(position), talk.turn_of(version.item.position), replacement.moment.turn
    if echo.unique or turn in (first, last):
        return True
    if turn < first and version.item.by != "application":
        return False
    role = talk.said[position].view.role if position < len(talk.said) else "user"
    if role != "user" and first < turn <= min(first + _CLOSE_TURNS, last):
        return True
    if version.generic:
        return talk.utterances[turn - 1].task == version.task and talk.utterances[turn - 1].engaged == turn
    return mentions(sentence, version.name) or (
        role == "assistant" and turn < last and has("addressing", sentence)
    )
