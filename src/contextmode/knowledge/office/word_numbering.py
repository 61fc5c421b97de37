"""The numbers that Word puts in front of paragraphs, such as "7.2", "(a)" and 第五条. The text lacks them."""

import re
from typing import Any, NamedTuple

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_PLACEHOLDER = re.compile(r"%([1-9])")
_LONGEST_PATTERN, _LARGEST = 100, 9999
_ROMAN = [
    *zip((1000, 900, 500, 400, 100, 90, 50, 40), ("M", "CM", "D", "CD", "C", "XC", "L", "XL"), strict=True),
    *zip((10, 9, 5, 4, 1), ("X", "IX", "V", "IV", "I"), strict=True),
]


def value_of(element: Any, *path: str) -> str | None:
    """The `val` of a descendant, as most of Word's properties are written."""
    found = None if element is None else element.find("/".join(W + step for step in path))
    return None if found is None else str(found.get(W + "val", ""))


class _Level(NamedTuple):
    start: int
    format: str
    pattern: str
    style: str | None
    is_legal: bool
    """Whether the levels above are shown in digits, as in "Section 4.01" under "Article IV"."""


class _List(NamedTuple):
    levels: dict[int, _Level]
    counts: dict[int, int]
    """Shared by the lists of one definition, which continue one another."""
    restarts: dict[int, int]


class Numbering:
    """Counts through a document, so each numbered paragraph must be asked for once, in order."""

    def __init__(self, root: Any) -> None:
        self._lists: dict[str, _List] = {}
        if root is None:
            return
        abstracts = root.findall(W + "abstractNum")
        by_id = {each.get(W + "abstractNumId"): _List(_levels(each), {}, {}) for each in abstracts}
        by_style = {value_of(each, "styleLink"): by_id[each.get(W + "abstractNumId")] for each in abstracts}
        for each in abstracts:
            if (link := value_of(each, "numStyleLink")) and link in by_style:
                by_id[each.get(W + "abstractNumId")] = by_style[link]
        for number in root.findall(W + "num"):
            if base := by_id.get(value_of(number, "abstractNumId")):
                own = self._lists[number.get(W + "numId")] = _List(dict(base.levels), base.counts, {})
                for override in number.findall(W + "lvlOverride"):
                    own.levels.update(_levels(override))
                    if start := value_of(override, "startOverride"):
                        own.restarts[int(override.get(W + "ilvl"))] = int(start)

    def next_label(self, list_id: str | None, depth: str | None, style: str | None) -> str:
        if (found := self._lists.get(list_id or "")) is None:
            return ""
        levels, counts, restarts = found
        at = int(depth) if depth else next((n for n in levels if style and levels[n].style == style), 0)
        if (level := levels.get(at)) is None:
            return ""
        counts[at] = restarts.pop(at, counts.get(at, level.start - 1) + 1)
        for other in levels:
            if other > at:
                counts.pop(other, None)
            elif other < at:
                counts.setdefault(other, levels[other].start)
        if level.format == "bullet":
            return "-"

        def part(placeholder: re.Match[str]) -> str:
            shown = int(placeholder[1]) - 1
            format = levels.get(shown, level).format
            return _spelt(counts.get(shown, 1), "" if level.is_legal and shown < at else format)

        return _PLACEHOLDER.sub(part, level.pattern).strip()


def _levels(parent: Any) -> dict[int, _Level]:
    return {
        int(level.get(W + "ilvl")): _Level(
            start=int(value_of(level, "start") or 0),
            format=value_of(level, "numFmt") or "",
            pattern=(value_of(level, "lvlText") or "")[:_LONGEST_PATTERN],
            style=value_of(level, "pStyle"),
            is_legal=value_of(level, "isLgl") in ("", "1", "true"),
        )
        for level in parent.findall(W + "lvl")[:9]
    }


def _spelt(number: int, format: str) -> str:
    if format == "none":
        return ""
    if not 0 < number <= _LARGEST:
        return str(number)
    if format.endswith(("Letter", "Roman")):
        letters = chr(ord("A") + (number - 1) % 26) * ((number + 25) // 26)
        spelt = letters if format.endswith("Letter") else _roman(number)
        return spelt.lower() if format.startswith("lower") else spelt
    if format.startswith(("chineseCounting", "japaneseCounting", "taiwaneseCounting")):
        return _chinese(number)
    return f"{number:02}" if format == "decimalZero" else str(number)


def _roman(number: int) -> str:
    spelt = ""
    for value, letters in _ROMAN:
        times, number = divmod(number, value)
        spelt += letters * times
    return spelt


def _chinese(number: int) -> str:
    places = zip(map(int, f"{number:04}"), ("千", "百", "十", ""), strict=True)
    spelt = "".join("零一二三四五六七八九"[digit] + (unit if digit else "") for digit, unit in places)
    spelt = re.sub("零+", "零", spelt).strip("零")
    return spelt[1:] if spelt.startswith("一十") else spelt
