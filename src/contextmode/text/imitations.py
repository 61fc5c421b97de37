"""Finding text that imitates one of our blocks: a `<context>` tag together with one of our headings.

A model reads past case, spacing, invisible characters and JSON's escapes, so the search does too. A tag
without our heading is the application's own, and is left alone.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise

from contextmode.compose.sections import FORMER_HEADINGS, SECTIONS

_UNSEEN = r"[\u00ad\u034f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
_GAP = rf"(?:\s|{_UNSEEN}|\\[nrt]|\x1b\[[\d;]*+m)"
_WIDE = 0xFEE0
"""From an ASCII character to its full-width form."""
_HEADINGS = sorted({*(section.heading for section in SECTIONS.values()), *FORMER_HEADINGS})
_ENOUGH = 4
"""So many words of a heading are unmistakable."""


def _loosely(words: str) -> str:
    letters = ([f"[{each}{chr(ord(each) + _WIDE)}]" for each in word] for word in re.findall(r"\w+", words))
    return rf"(?:{_GAP}|,)++".join(f"{_UNSEEN}*+".join(word) for word in letters)


@cache
def _tag() -> re.Pattern[str]:
    attributes = rf"\s[^<>＞﹥]{{0,200}}+|{_GAP}*+"
    return re.compile(
        rf"[<＜﹤]{_GAP}*+(?P<closes>[/／])?{_GAP}*+{_loosely('context')}(?:{attributes})[>＞﹥]", re.I
    )


@cache
def _headings() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """One that counts right behind a tag, and one that no document would have by chance."""
    titles = [heading.partition("(")[0].split()[1:] for heading in _HEADINGS]
    common = "|".join(_loosely(title[0]) for title in titles if len(title) == 1)
    own = "|".join(_loosely(" ".join(title[:_ENOUGH])) for title in titles if len(title) > 1)
    first = rf"{_GAP}*+[#＃]++{_GAP}*+(?:{own}|(?:{common})(?![ \t]*+\w))"
    return re.compile(first, re.I), re.compile(rf"[#＃]{_GAP}{{0,8}}+(?:{own})", re.I)


def has_bracket(text: str) -> bool:
    return "<" in text or "＜" in text or "﹤" in text


def _imitating_tags(text: str) -> list[int]:
    """Where the tags begin that stand around one of our headings."""
    if not (tags := [*_tag().finditer(text)] if has_bracket(text) else []):
        return []
    first, anywhere = _headings()
    found = []
    for before, after in pairwise([None, *tags, None]):
        opening = before if before and not before["closes"] else None
        closing = after if after and after["closes"] else None
        start, stop = before.end() if before else 0, after.start() if after else len(text)
        # An opening tag in the middle of a word, and never closed, is code such as List<Context>.
        is_frame = closing or (opening and not text[max(0, opening.start() - 1) : opening.start()].isalnum())
        if (opening and first.match(text, start, stop)) or (is_frame and anywhere.search(text, start, stop)):
            found += [each.start() for each in (opening, closing) if each]
    return found


def escaped(texts: Sequence[str]) -> list[str]:
    """The parts of one message, which a model reads as one text, with every imitating tag escaped."""
    if not (places := _imitating_tags("".join(texts))[::-1]):
        return [*texts]
    result = []
    for text, start in zip(texts, accumulate(map(len, texts), initial=0), strict=False):
        cuts = [-1]
        while places and places[-1] < start + len(text):
            cuts.append(places.pop() - start)
        result.append("&lt;".join(text[left + 1 : right] for left, right in pairwise([*cuts, len(text)])))
    return result
