"""The items of a list in a message: numbered, bulleted or within a sentence."""

import re

from contextmode.text import cues
from contextmode.text.sentences import sentences
from contextmode.text.things import LONGEST_NAME, runs

_LONGEST_ITEM = 40
"""In bytes, so that a Chinese item has fewer characters."""
_LINE_ITEM = re.compile(
    r"^(?P<indent>[ \t]{0,8})(?:#{1,4} )?(?:\*\*)?"
    r"(?:(?P<bullet>[-*•·] )|[①-⑩]"
    r"|\(?(?:\d\d?|[A-Ea-e]|[一二三四五六七八九十])(?:\.(?!\d)|[)）、．]))(?P<item>.+)",
    re.MULTILINE,
)
_BOLD = re.compile(r"\*\*([^*]{1,60})\*\*|(《[^》]{1,40}》)")
_ASIDE = re.compile(r" ?[(（][^()（）]{0,60}[)）]")


def listed(text: str) -> list[str]:
    """The items' names, or nothing if the message has no list."""
    items = _line_items(text) or _marked_items(text)
    for sentence in sentences(text) if not items else ():
        if items := _inline_items(sentence):
            break
    return [_name(item) for item in items]


def _line_items(text: str) -> list[str]:
    rows = list(_LINE_ITEM.finditer(text))
    # Bullets under numbered items, and anything indented further, are details.
    rows = [row for row in rows if not row["bullet"]] or rows
    items = [row[0] if "**" in row[0] else row["item"] for row in rows if row["indent"] == rows[0]["indent"]]
    return [_LINE_ITEM.sub(r"\g<item>", item) for item in items] if len(items) > 1 else []


def _marked_items(text: str) -> list[str]:
    items = cues.pattern("references", "markers").split(text)[1:]
    return items if len(items) > 1 else []


def _inline_items(sentence: str) -> list[str]:
    """The items of "we have A, B and C": short phrases after a word that offers them."""
    sentence = _ASIDE.sub("", sentence)
    last = cues.pattern("references", "last_separator").search(sentence)
    offers = list(cues.pattern("references", "offers").finditer(sentence, 0, last.start())) if last else []
    colons = [offer for offer in offers if offer[0].startswith((":", "："))]
    for offer in colons or reversed(offers):
        items = cues.pattern("references", "separator").split(sentence[offer.end() :])
        names = [_name(item) for item in items]
        if len(items) > 1 and all(map(_is_name, names)):
            return items
    return []


def _is_name(words: str) -> bool:
    opens_well = any(start == 0 for start, _ in runs(words))
    return (opens_well or (words.istitle() and words != "I")) and len(
        words.encode(errors="replace")
    ) <= _LONGEST_ITEM


def _name(item: str) -> str:
    item = item.strip()
    if bold := _BOLD.match(item):
        return (bold[1] or bold[2]).strip(" :：")
    item = item.lstrip("*")
    if article := cues.pattern("references", "article").match(item):
        item = item[article.end() :]
    end = cues.pattern("references", "name_end").search(item, 1)
    return item[: end.start() if end else None].partition("**")[0][:LONGEST_NAME].strip(' *"“”')
