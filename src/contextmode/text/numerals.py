"""Whole numbers written in Chinese."""

import re

_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")
_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10_000}
_GROUP = r"(?:\d千)?(?:0?\d百)?(?:0?\d?十)?(?:0?\d)?"
_WELL_FORMED = re.compile(rf"\d{{1,12}}|(?=[\d十])(?:{_GROUP}万)?{_GROUP}", re.ASCII)


def chinese_number(words: str) -> int | None:
    """The value of "三千五" or "二〇二三", or None if the words are not one number, as with "三四百"."""
    text = words.translate(_DIGITS)
    if not _WELL_FORMED.fullmatch(text):
        return None
    total, implied = 0, 1
    for digits, scale in re.findall(r"(?=.)(\d*)(\D?)", text):
        if scale == "万":
            total = (total + int(digits or 0)) * _SCALES[scale]
        elif scale:
            total += (int(digits or 0) or 1) * _SCALES[scale]
        else:  # A last digit stands one place below the scale before it, unless a zero parts them.
            total += int(digits) * (1 if digits[0] == "0" else implied)
        implied = _SCALES.get(scale, 10) // 10
    return total
