"""The plain statements and explicit corrections in a user's own words, by the `statements` cue tables."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from contextmode.memory.values import Value, fits, values_in
from contextmode.memory.voice import is_asserted
from contextmode.text.scanning import Scanned, scanner
from contextmode.text.sentences import PHRASE_END, bounds
from contextmode.text.subjects import attribute_of, name_of

LONGEST, _MOST_LINES = 400, 2
"""A longer message may hold pasted text that nothing introduces."""
_NAME = re.compile(r"(?!I\b)[A-Z][\w'&-]*+(?: (?:of |de |& )?(?!I\b)[A-Z][\w'&-]*+){0,4}", re.ASCII)
_LABELLED = ("number", "code", "id", "号", "码", "order", "booking", "ticket", "invoice")
"""A key that ends so takes a code, whatever it is of."""
_ENDS = re.compile(r"\s*(?:$|[.,;:!?，。\n]|(?:and|but|so|now|instead|please)\b|[了吧啊呀哦元块])")


class Statement(NamedTuple):
    kind: str
    """fact, change, switch, swap, goal or finish."""
    key: str = ""
    value: Value | None = None
    old: str = ""


def statements(text: str) -> Iterator[Statement]:
    """In the order in which they stand."""
    if len(text) > LONGEST or text.count("\n") >= _MOST_LINES:
        return
    scanned = Scanned(text)
    found = sorted(scanner("statements").matches(scanned), key=lambda pair: pair[1].end())
    for rule, match in found:
        kind, _, key = rule.kind.partition(":")
        said = {name: text[slice(*match.span(name))] for name in match.re.groupindex}
        key = key or said.get("key", "").lower()
        if kind == "finish":
            yield Statement(kind)
            continue
        value = _value(text, match.start("value"), kind, key)
        if value and is_asserted(scanned.lower, value.start, value.end):
            yield Statement(kind, key, value, said.get("old", ""))


def _value(text: str, start: int, kind: str, key: str) -> Value | None:
    """The value that begins at an index, if it has the key's shape and is all that is said of the key."""
    if kind == "goal":
        end = bounds(text, start, start, PHRASE_END)[1]
        return Value("goal", text[start:end], start, end)
    name = name_of(key)
    attribute = attribute_of(name)
    if attribute in ("name", "employer"):
        words = _NAME.match(text, start)
        value = words and Value("name", words[0], *words.span())
    else:
        value = next((each for each in values_in(text) if each.start == start), None)
        if value and key and not (fits(value, name) and (attribute or key.endswith(_LABELLED))):
            return None
    return value if value and (name == "order" or _ENDS.match(text, value.end)) else None
