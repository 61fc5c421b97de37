"""Telling an overflow from the upstream's other errors, and reading its sizes, whatever its wording."""

import json
import re
from contextlib import suppress
from itertools import permutations
from math import log
from typing import NamedTuple

_TOO_LARGE = 413
_READ = 4000
_MOST_NUMBERS = 8
_MOST_ERROR = 3
"""How many times larger or smaller than our count the upstream's count of the same prompt may be."""

_INPUT = re.compile(r"context|prompt|input|messages|conversation|history|上下文|输入|提示|消息|对话")
_SIZE = re.compile(r"token|length|window|size|too (?:long|large|big)|长|令牌")
_EXCESS = re.compile(
    r"exceed|too (?:long|large|big|many)|(?:long|larg|great)er than|overflow|limit|maximum|range of"
    r"|not fit|reduce|shorten|超|过长|太长|上限"
)
_ELSEWHERE = re.compile(
    r"\b(?:messages|input|contents|tools)(?:\[|\.)\d"  # A path to one field.
    r"|rate.?limit|quota|balance|credit|\bimages?\b|schema|input should be"
)
_REPLY = re.compile(r"(?:max(?:_[a-z]+)?|budget)_tokens|(?:output|completion) tokens")
_PARAM = re.compile(r'"param": "\w+"')
_NO_SIZE = re.compile(r"(?:code|status|http|error|id|created|time(?:stamp)?)\W{1,6}\d+")
_NUMBER = re.compile(r"(?<![a-z\d_.-])(?:\d{1,3}(?:,\d{3}){1,2}|\d{3,8})(?![a-z\d_-]|\.\d)")


class Overflow(NamedTuple):
    """Sizes are in the upstream's tokens, and 0 where the error does not give them."""

    limit: int = 0
    input: int = 0
    counts_reply: bool = False
    """Whether the error shows that the longest reply must fit the limit too."""


def overflow_in(error: bytes, status: int, prompt_tokens: int, reply_tokens: int) -> Overflow | None:
    """An overflow has status 413, or says that the input is too long, or sets its size against a limit."""
    text = _text(error)
    if status != _TOO_LARGE and _ELSEWHERE.search(text):
        return None
    text = _PARAM.sub("", text)
    if _REPLY.search(text) and not _INPUT.search(text):
        return None
    found = _NUMBER.findall(_NO_SIZE.sub("", text))[:_MOST_NUMBERS]
    numbers = {int(number.replace(",", "")) for number in found} - {0, status}
    names_reply = reply_tokens in numbers
    said = status == _TOO_LARGE or all(words.search(text) for words in (_INPUT, _SIZE, _EXCESS))
    # A reply as long as the window is the limit too, so its number is left out only if others remain.
    for sizes in (numbers - {reply_tokens}, numbers if said else set()):
        readings = _readings(sizes, reply_tokens, names_reply=names_reply and reply_tokens not in sizes)
        best = min(readings, key=lambda each: (abs(log(each.input / prompt_tokens)), each), default=None)
        if best and (said or 1 / _MOST_ERROR < best.input / prompt_tokens < _MOST_ERROR):
            return best
    limit = min(numbers - {reply_tokens}, default=0)
    if said or ("token" in text and not names_reply and prompt_tokens / _MOST_ERROR < limit < prompt_tokens):
        return Overflow(limit, counts_reply=names_reply)
    return None


def _text(error: bytes) -> str:
    text = error[:_READ].decode(errors="replace")
    with suppress(ValueError, RecursionError):
        text = json.dumps(json.loads(text), ensure_ascii=False)  # Without its escapes.
    return text.lower()


def _readings(sizes: set[int], reply: int, *, names_reply: bool) -> list[Overflow]:
    """Every way in which two of the numbers could be a limit and what went over it."""
    readings = []
    for limit, size in permutations(sizes, 2):
        if size > limit:
            readings.append(Overflow(limit, size, names_reply))
        if size > limit > reply:  # The size may be that of the input and the reply together.
            readings.append(Overflow(limit, size - reply, True))
        if names_reply and size + reply > limit > max(size, reply):
            readings.append(Overflow(limit, size, True))
    return readings
