"""The calendar periods that a text names, absolute or relative to the day it was said.

The wordings are in the `times` cue tables. Each match gives named fields (year, month, weekday,
unit, shift and so on), and the fields narrow a period down from the widest to the finest.
Weeks start on Monday, and seasons are those of the northern hemisphere.
"""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from contextmode.text import cues
from contextmode.text.numerals import chinese_number
from contextmode.text.scanning import Rule, Scanned, longest, scanner
from contextmode.text.sentences import bounds

Fields = dict[str, Any]
Days = tuple[date, date]

_ABSOLUTE = frozenset({"year", "decade"})
_RELATIVE = frozenset({"unit", "days", "months", "years", "shift"})
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_REACH = 50


@dataclass(frozen=True, slots=True)
class Period:
    start: date
    end: date
    """Inclusive."""
    words: str
    relative: bool


@dataclass(frozen=True, slots=True)
class Mention:
    """Words that name a period. A range ("from May 3 to June 7") has fields for each of its ends."""

    start: int
    end: int
    first: Fields
    last: Fields

    @property
    def relative(self) -> bool:
        return any(map(_is_relative, (self.first, self.last)))


def periods(text: str, today: date | None) -> list[Period]:
    """The periods in the order named. Without `today`, only those that give their year."""
    found = []
    for mention in mentions(Scanned(text)):
        if today is None and any(_ABSOLUTE.isdisjoint(end) for end in (mention.first, mention.last)):
            continue
        try:
            start, end = _range(mention, today or date.min, text)
        except (ValueError, OverflowError):  # No such day, as with 30 February.
            continue
        found.append(Period(start, end, text[mention.start : mention.end], mention.relative))
    return found


def has_relative_date(text: str) -> bool:
    """Whether the text's meaning depends on the day it was said."""
    return any(mention.relative for mention in mentions(Scanned(text)))


def mentions(text: Scanned) -> list[Mention]:
    spans = [
        (*match.span("value" if "value" in match.re.groupindex else 0), (rule, match))
        for rule, match in scanner("times", _REACH).matches(text)
    ]
    if not spans:
        return []
    found: list[Mention] = []
    for start, end, (rule, match) in longest(spans):
        if rule.kind == "not":
            continue
        fields = _fields(rule, match)
        if found and _is_range(text.cased, found[-1], start):
            before = found.pop()
            found.append(
                Mention(before.start, end, _completed(before.first, fields), _completed(fields, before.first))
            )
        else:
            found.append(
                Mention(
                    start, end, fields, fields | {"day": fields["until"]} if "until" in fields else fields
                )
            )
    return found


def _is_relative(fields: Fields) -> bool:
    # "The first Friday of June" is as fixed as "June 2".
    by_weekday = "weekday" in fields and "month" not in fields
    return "year" not in fields and (by_weekday or not _RELATIVE.isdisjoint(fields))


def _fields(rule: Rule, match: re.Match[str]) -> Fields:
    fields: Fields = {}
    for name, words in match.groupdict().items():
        if words is not None and name != "value":
            known = rule.words.get(name, {})
            fields[name] = known[words.lower()] if words.lower() in known else _number(words)
    fields |= fields.pop("holiday", {})
    if fields.get("year", 100) < 100:
        fields["year"] += 2000 if fields["year"] < 50 else 1900
    if fields.get("month", 0) > 12 and "day" in fields:  # 25/12/2023 has its day first.
        fields["month"], fields["day"] = fields["day"], fields["month"]
    return fields


def _number(words: str) -> int:
    return int(re.sub(r"\D", "", words)) if words.isascii() else chinese_number(words) or 0


def _is_range(text: str, before: Mention, start: int) -> bool:
    if before.first is not before.last or start - before.end > 12:
        return False
    if cues.pattern("times", "to").fullmatch(text, before.end, start):
        return True
    opened = cues.pattern("times", "between").search(text, max(0, before.start - 12), before.start)
    return bool(opened and cues.pattern("times", "and").fullmatch(text, before.end, start))


def _completed(fields: Fields, other: Fields) -> Fields:
    """One end of a range, with the year and month that only the other end gives."""
    if not (_ABSOLUTE | _RELATIVE).isdisjoint(fields):
        return fields
    wider = ("year", "years", "month", "months") if "day" in fields else ("year", "years")
    lent = {name: other[name] for name in wider if name in other}
    if "year" in lent and "month" in fields and "weekday" not in fields:
        lent["lent"] = True
    return fields if fields.keys() == {"weekday"} else lent | fields


def _range(mention: Mention, today: date, text: str) -> Days:
    tense = 0 if "year" in mention.first else _tense(text, mention)
    start, end = _days(mention.first, today, tense)
    if mention.last is mention.first:
        return start, end
    # An end that does not say which week or year it is in is the first such after the start.
    anchored = not _RELATIVE.isdisjoint(mention.last)
    last = _days(mention.last, today if anchored else start, 1)[1]
    if last < start and "lent" in mention.first:  # "From December to February 2023".
        start = start.replace(year=start.year - 1)
    elif last < start and "lent" in mention.last:
        last = last.replace(year=last.year + 1)
    return (start, last) if start <= last else (last, end)


def _tense(text: str, mention: Mention) -> int:
    """1 if the sentence looks ahead, -1 if it looks back, and 0 if it does not say."""
    start, end = bounds(text, mention.start, mention.end)
    for words in (text[start : mention.start], text[mention.end : end]):
        if cues.found("times", "future", words):
            return 1
        if cues.found("times", "past", words):
            return -1
    return 0


def _days(fields: Fields, today: date, tense: int) -> Days:
    if "decade" in fields:
        return _months(fields["decade"], 1, 120)
    if "days" in fields:
        return _unit(today, "day", fields["days"])
    if "unit" in fields:
        return _narrowed(_counted(fields, today), fields)
    if "months" in fields:
        return _narrowed(_unit(today, "month", fields["months"]), fields)
    if "year" in fields or "years" in fields:
        return _in_year(fields.get("year") or today.year + fields["years"], fields)
    return _nearest(_recurrences(fields, today), today, fields.get("shift"), tense)


def _counted(fields: Fields, today: date) -> Days:
    """The days of "last week", "three days ago" or "the past two months"."""
    unit = fields["unit"]
    shift = fields.get("shift", fields.get("direction", 1 if "count" in fields else 0))
    count = fields.get("count", 1)
    least, most = count if isinstance(count, list) else (count, count)  # "A few" has two bounds.
    if "reach" in fields:
        days = {"day": 1, "week": 7, "weekend": 7}.get(unit) or _MONTHS[unit] * 30.44
        other = today + timedelta(round(days * most) * fields["reach"])
        return min(today, other), max(today, other)
    early, late = sorted((least * shift, most * shift))
    return _unit(today, unit, early)[0], _unit(today, unit, late)[1]


def _unit(today: date, unit: str, shift: int) -> Days:
    """The day, week, weekend, month, quarter or year that is `shift` of them from today's."""
    if unit == "day":
        return today + timedelta(shift), today + timedelta(shift)
    if unit in _MONTHS:
        length = _MONTHS[unit]
        return _months(today.year, ((today.month - 1) // length + shift) * length + 1, length)
    monday = today + timedelta(7 * shift - today.weekday())
    return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6)


def _months(year: int, month: int, length: int) -> Days:
    """`length` whole months. The month may lie outside 1 to 12, and then moves the year."""
    first_year, first = divmod(year * 12 + month - 1, 12)
    last_year, last = divmod(year * 12 + month + length - 2, 12)
    return date(first_year, first + 1, 1), date(last_year, last + 1, monthrange(last_year, last + 1)[1])


def _in_year(year: int, fields: Fields) -> Days:
    if not 1 <= fields.get("month", 1) <= 12:
        raise ValueError("no such month")
    months = (fields["month"], 1) if "month" in fields else fields.get("season", (1, 12))
    return _narrowed(_months(year, *months), fields)


def _narrowed(days: Days, fields: Fields) -> Days:
    """The day, week or part that the fields pick from a longer period."""
    start, end = days
    if "day" in fields:
        return start.replace(day=fields["day"]), start.replace(day=fields["day"])
    if "week" in fields:  # The nth seven days, or the last seven.
        start = end - timedelta(6) if fields["week"] < 0 else start + timedelta(7 * fields["week"] - 7)
        end = min(end, start + timedelta(6))
    if "weekday" in fields:
        day = start + timedelta((fields["weekday"] - start.weekday()) % 7)
        return day, day
    if "part" in fields:
        length = (end - start).days + 1
        since, until = (round(length * sixths / 6) for sixths in fields["part"])
        return start + timedelta(since), start + timedelta(max(since, until - 1))
    return start, end


def _recurrences(fields: Fields, today: date) -> list[Days]:
    """The times around today that fit words such as "Friday", "the 29th" or "March"."""
    found = []
    for shift in (-1, 0, 1):
        try:
            if not {"month", "season"}.isdisjoint(fields):
                found.append(_in_year(today.year + shift, fields))
            else:
                found.append(_narrowed(_unit(today, "month" if "day" in fields else "week", shift), fields))
        except ValueError:  # Not every month has a 31st.
            continue
    return found


def _nearest(choices: list[Days], today: date, shift: int | None, tense: int) -> Days:
    if shift:  # "Last March" is over, and "next Friday" is not today.
        choices = [days for days in choices if (days[1] < today if shift < 0 else days[0] > today)] or choices
    elif tense:
        choices = [
            days for days in choices if (days[0] <= today if tense < 0 else days[1] >= today)
        ] or choices
    # A bare weekday is mostly a plan, and a bare month mostly a memory.
    ahead = 0.1 if len(choices) > 1 and (choices[1][0] - choices[0][0]).days == 7 else 1.5
    return min(choices, key=lambda days: max((days[0] - today).days * ahead, (today - days[1]).days))
