"""A tool call with its result, and what it was about."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from contextmode.formats.view import Call, Result
from contextmode.text.shorten.ids import is_id, loaded

_PATH = re.compile(r"[^\s*?]{0,200}[\w-]\.[A-Za-z]\w{0,7}|[~.\w-]{0,80}(?:/[\w.@-]{1,80}){2,20}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Exchange(NamedTuple):
    call: Call
    position: int
    """Of the result, or of the call if none came."""
    result: str
    arguments: dict[str, Any]
    subject: str
    """The file or the record that the call names, if any."""
    answered: bool = False
    flagged: bool = False
    """Whether the result's message marks it as an error."""


def exchange(call: Call, position: int, result: Result | None) -> Exchange:
    value = loaded(call.arguments)
    arguments = value if isinstance(value, dict) else {}
    texts = [(key, text) for key, text in arguments.items() if isinstance(text, str)]
    subjects = (text for key, text in texts if is_path(text) or is_id(key, text))
    found = Exchange(call, position, "", arguments, next(subjects, ""))
    return found._replace(result=result.text, answered=True, flagged=result.failed) if result else found


def is_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text))


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    """The words of a tool's or an argument's name, however it joins them."""
    return frozenset(words_in_order(name))


def words_in_order(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[:200])]


def vocabulary(listed: str) -> frozenset[str]:
    return frozenset(listed.split())
