"""Other ways to write a number or a day, each as the letters that it must hold and a pattern."""

import re
from datetime import date

from contextmode.text import cues
from contextmode.text.times import periods

Respelling = tuple[str, str]

_SCALES = {"(?:k| thousand| grand)(?![a-z])": 1000, "千": 1000, "(?:万|w(?![a-z]))": 10**4, " million": 10**6}
_HAN_DIGITS = "零一二三四五六七八九"
_HAN_UNITS = ("", "十", "百", "千", "万", "十", "百", "千")
_HAN_NUMERAL = "[零一二两三四五六七八九十百千万亿]"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LEAP_YEAR = date(2000, 6, 30)


def of_amount(number: int) -> list[Respelling]:
    """25000 as "25k", "2.5万" and "两万五". Only round numbers are written so."""
    digits = str(number).rstrip("0")
    if not 1000 <= number < 10**8 or len(digits) > 3:
        return []
    scaled = [f"{number / scale:g}".replace(".", r"\.") + word for word, scale in _SCALES.items()]
    found = [(digits, rf"(?<![\d.,a-z])(?:{'|'.join(scaled)})")]
    if "0" not in digits:
        parts = [_HAN_DIGITS[int(d)] + unit for d, unit in zip(digits, _han_units(number), strict=False)]
        words = "".join(parts).removeprefix("一" * parts[0].endswith("十"))
        words += "万" * (number >= 10**4 and "万" not in words)
        # The last unit may be left out, as in 两万五.
        shape = (words + "?" * (len(parts) > 1 and not words.endswith("万"))).replace("二", "[二两]")
        found.append((parts[0][1:], f"(?<!{_HAN_NUMERAL}){shape}(?!{_HAN_NUMERAL})"))
    return found


def of_day(words: str) -> tuple[Respelling, bool] | None:
    """A day of the calendar in any order and notation, and whether the words gave its year."""
    found = periods(words, _LEAP_YEAR)
    if len(found) != 1 or found[0].start != found[0].end:
        return None
    when, given = found[0].start, [number.lstrip("0") for number in re.findall(r"\d+", words)]
    if str(when.day) not in given or (len(given) < 2 and _MONTHS[when.month - 1] not in words):
        return None  # "The 5th" and "in 3 days" name no month.
    dated = str(when.year) in words
    year = str(when.year) if dated else r"\d{4}"
    month, day, name = f"0?{when.month}", f"0?{when.day}", rf"{_MONTHS[when.month - 1]}[a-z]{{0,6}}"
    nth = f"{day}(?:st|nd|rd|th)?"
    shapes = (
        rf"{year}[-/.]{month}[-/.]{day}|{year}{when:%m%d}|(?:{month}[-/.]{day}|{day}[-/.]{month})[-/.]{year}",
        rf"(?:{name}\.? {nth}|{nth} (?:of )?{name})(?:,? {year})?",
        rf"(?:{year} ?年 ?)?{month} ?月 ?{day} ?[日号]?",
    )
    return (str(when.day), rf"(?<![\da-z])(?:{'|'.join(shapes)})(?!\d)"), dated


def of_ending(digits: str) -> Respelling:
    """The last four digits, where they are given as such: "ending in 1234", "138****5678"."""
    cue = "|".join(cues.entries("values", "ending"))
    return digits[-4:], rf"(?:{cue}) ?({digits[-4:]})(?!\d)"


def _han_units(number: int) -> tuple[str, ...]:
    return _HAN_UNITS[len(str(number)) - 1 :: -1]
