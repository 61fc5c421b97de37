"""A current message that is over the budget: the question at its ends, without the document between them."""

from collections.abc import Iterable
from typing import NamedTuple

from contextmode.text.counting import Counter
from contextmode.text.intents import looks_back
from contextmode.text.sentences import spans

_MARKER = "\n[… The rest of {handle} is left out. Parts of it are quoted in front of this message. …]\n"
_READ = 20_000
_OWN_LINES = 3
"""The question is sought in so many lines at each end."""


class Abridged(NamedTuple):
    texts: dict[str, str]
    """What is sent in place of each long text."""
    question: str


def abridged(texts: list[str], tokens: int, counter: Counter, handle: str) -> Abridged:
    """Each long text keeps its first and last lines, within about `tokens` for all of them together."""
    share = tokens // (2 * len(texts) or 1)
    sent, own = {}, []
    for text in texts:
        if counter.count(text[:_READ]) <= 2 * share and len(text) <= _READ:
            own.append(text)
            continue
        head = _first(_pieces(text[:_READ]), share, counter)
        tail = _first(reversed(_pieces(text[-_READ:])), share, counter)[::-1]
        sent[text] = "".join([*head, _MARKER.format(handle=handle), *tail])
        lines = [[*filter(str.strip, "".join(end).splitlines())] for end in (head, tail)]
        own += [*lines[0][:1], *lines[1][-1:], *lines[0][1:_OWN_LINES], *lines[1][-_OWN_LINES:-1]]
    short = [text for text in own if text in texts]
    asking = short or [*filter(looks_back, own[:2])] or [*filter(looks_back, own)] or own[:2]
    return Abridged(sent, "\n".join(asking))


def _pieces(text: str) -> list[str]:
    return [text[start:end] for start, end in spans(text)]


def _first(pieces: Iterable[str], tokens: int, counter: Counter) -> list[str]:
    kept = []
    for piece in pieces:
        if (tokens := tokens - counter.count(piece)) < 0:
            break
        kept.append(piece)
    return kept
