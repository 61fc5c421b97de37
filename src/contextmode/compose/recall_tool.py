"""What the recall tool answers: a message by its handle, or a search of the whole log, in pages.

A model reads the answer, so a query that makes no sense gets advice rather than an exception.
"""

import re
from math import ceil

from contextmode.compose.quoter import Quoter
from contextmode.entries import handle
from contextmode.policy import Policy
from contextmode.search.excerpts import excerpt
from contextmode.search.matches import Matches
from contextmode.search.query import read_query
from contextmode.state.fold import Fold

TOOL_NAME = "recall_history"

_HANDLE = re.compile(r"\W{0,3}#(\d{1,9})\W{0,3}")
_PAGE = re.compile(r"[1-9][0-9]{0,8}")
_MOST_PAGE, _HITS_PER_PAGE = 1500, 5
_LEAST_SHARE = 0.2


def lookup(fold: Fold, query: str, page: int, policy: Policy) -> str:
    if not (isinstance(query, str) and query.strip() and (number := _PAGE.fullmatch(str(page or 1)))):
        return "Give a handle such as #12, or words to search for, and a page from 1."
    page = int(number[0])  # Models send null and "2" too.
    quoter = Quoter(fold, len(fold.entries), policy.timezone)
    # A page has to survive in the next prompt, or the model would ask for it again.
    tokens = max(150, min(_MOST_PAGE, (policy.budget or policy.history_budget or 4 * _MOST_PAGE) // 4))
    if named := _HANDLE.fullmatch(query.strip()):
        return _message(quoter, int(named[1]) - 1, page, tokens)
    return _matches(quoter, query, page, tokens)


def _message(quoter: Quoter, position: int, page: int, tokens: int) -> str:
    if not 0 <= position < quoter.at or not quoter.shows(position):
        return f"There is no message {handle(position)} in this conversation."
    line = quoter.alone("recall", position)
    pages = max(1, ceil(quoter.fold.counter.count(line.words) / tokens))
    length = ceil(len(line.words) / pages)
    return _page(
        f"{handle(position)} {line.opening}", line.words[(page - 1) * length : page * length], page, pages
    )


def _matches(quoter: Quoter, query: str, page: int, tokens: int) -> str:
    fold = quoter.fold
    matches = Matches(fold.history, read_query(query), quoter.at, thorough=True)
    # The model's own call holds every word of the query, so it must not set the scale.
    scores = {p: score for p, score in matches.raw.items() if quoter.shows(p) and not _is_lookup(fold, p)}
    least = _LEAST_SHARE * max(scores.values(), default=0)
    found = sorted((p for p in scores if scores[p] >= least), key=lambda p: (-scores[p], -p))
    if not found:
        return "Nothing in this conversation matches. Try other words."
    texts, most = [], tokens // _HITS_PER_PAGE
    for position in found[(page - 1) * _HITS_PER_PAGE : page * _HITS_PER_PAGE]:
        line = quoter.alone("recall", position)
        if fold.entries[position].tokens > most:
            line = line._replace(
                words=excerpt(line.words, matches.weights, most, fold.counter, handle(position))
            )
        texts.append(f"{handle(position)} {f'[{line.day}] ' if line.day else ''}{line.text}")
    return _page("Best matches first:", "".join(texts), page, ceil(len(found) / _HITS_PER_PAGE))


def _is_lookup(fold: Fold, position: int) -> bool:
    """An MCP client puts the server's name in front of the tool's."""
    return any(TOOL_NAME in call.name for p in fold.unit(position) for call in fold.entries[p].view.calls)


def _page(heading: str, text: str, page: int, pages: int) -> str:
    if page > pages:
        return f"The last page is {pages}."
    return f"[Page {page} of {pages}] {heading}\n{text}"
