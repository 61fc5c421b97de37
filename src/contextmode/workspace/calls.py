"""A tool call with its result, and what it was about."""

import re
from typing import NamedTuple

from contextmode.formats.view import Call
from contextmode.text.shorten.ids import is_id, loaded

_PATH = re.compile(r"[^\s*?]{0,200}[\w-]\.[A-Za-z]\w{0,7}|[~.\w-]{0,80}(?:/[\w.@-]{1,80}){2,20}")


class Exchange(NamedTuple):
    call: Call
    position: int
    """Of the result, or of the call if none came."""
    result: str
    arguments: dict[str, object]
    subject: str
    """The file or the record that the call names, if any."""


def exchange(call: Call, position: int, result: str) -> Exchange:
    value = loaded(call.arguments)
    arguments = value if isinstance(value, dict) else {}
    texts = [(key, text) for key, text in arguments.items() if isinstance(text, str)]
    subjects = (text for key, text in texts if _PATH.fullmatch(text) or is_id(key, text))
    return Exchange(call, position, result, arguments, next(subjects, ""))
