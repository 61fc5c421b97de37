from datetime import date

import pytest

from contextmode.text.times import has_relative_date, periods

WEDNESDAY = date(2023, 9, 13)


def days(text, today=WEDNESDAY):
    return [f"{p.start}" if p.start == p.end else f"{p.start} {p.end}" for p in periods(text, today)]


ABSOLUTE = {
    "on 10 August, 2022": "2022-08-10",
    "Friday, May the 5th, 2023": "2023-05-05",
    "25/12/2023": "2023-12-25",
    "5/3/2023": "2023-05-03",
    "２０２３－０５－０３": "2023-05-03",
    "in May 2023": "2023-05-01 2023-05-31",
    "2023年5月": "2023-05-01 2023-05-31",
    "二零二三年五月二十一日": "2023-05-21",
    "summer 2022": "2022-06-01 2022-08-31",
    "winter 2022": "2022-12-01 2023-02-28",
    "the last week of August 2023": "2023-08-25 2023-08-31",
    "the first Friday of June 2023": "2023-06-02",
    "Thanksgiving 2023": "2023-11-23",
    "2022": "2022-01-01 2022-12-31",
    "the 1990s": "1990-01-01 1999-12-31",
    "2014-2018": "2014-01-01 2018-12-31",
    "2022年下半年": "2022-07-01 2022-12-31",
    "between August 11 and August 15 2023": "2023-08-11 2023-08-15",
    "from December to February 2023": "2022-12-01 2023-02-28",
    "2023年5月3日到7日": "2023-05-03 2023-05-07",
}
YEARLESS = {
    "March": "2023-03-01 2023-03-31",
    "first week of June": "2023-06-01 2023-06-07",
    "What did I do in December?": "2022-12-01 2022-12-31",
    "I will move in May": "2024-05-01 2024-05-31",
    "May 3-7": "2023-05-03 2023-05-07",
    "五月上旬": "2023-05-01 2023-05-10",
}
RELATIVE = {
    "yesterday": "2023-09-12",
    "the day after tomorrow": "2023-09-15",
    "last Friday": "2023-09-08",
    "last Wednesday": "2023-09-06",
    "make it Monday": "2023-09-18",
    "I went on Friday": "2023-09-08",
    "Friday next week": "2023-09-22",
    "last weekend": "2023-09-09 2023-09-10",
    "two weeks ago": "2023-08-28 2023-09-03",
    "a few days ago": "2023-09-08 2023-09-11",
    "in three days": "2023-09-16",
    "the past two weeks": "2023-08-30 2023-09-13",
    "last March": "2023-03-01 2023-03-31",
    "last September": "2022-09-01 2022-09-30",
    "next month": "2023-10-01 2023-10-31",
    "the end of the month": "2023-09-21 2023-09-30",
    "前天": "2023-09-11",
    "上周": "2023-09-04 2023-09-10",
    "下周五": "2023-09-22",
    "上个月15号": "2023-08-15",
    "去年三月": "2022-03-01 2022-03-31",
    "两个月前": "2023-07-01 2023-07-31",
    "今年夏天": "2023-06-01 2023-08-31",
}


@pytest.mark.parametrize(("text", "expected"), ABSOLUTE.items())
def test_an_absolute_period_needs_no_today(text, expected):
    assert days(text) == days(text, None) == [expected]
    assert not has_relative_date(text)


@pytest.mark.parametrize(("text", "expected"), YEARLESS.items())
def test_a_missing_year_is_the_nearest_that_the_tense_allows(text, expected):
    assert days(text) == [expected]
    assert days(text, None) == []


@pytest.mark.parametrize(("text", "expected"), RELATIVE.items())
def test_a_relative_period_counts_from_today(text, expected):
    assert days(text) == [expected]
    assert days(text, None) == []
    assert has_relative_date(text)


@pytest.mark.parametrize(
    "text",
    [
        "May I ask? This may or may not work, and 2 may be enough.",
        "They march on. April said so.",
        "We sat in the sun and had a fall.",
        "a buffer of 2048 bytes and 2000 steps",
        "every Friday",
        "30 February 2023",
        "我喜欢五月天，每周五坐3号线",
        "如今天气很好，以前年轻",
    ],
)
def test_other_words_name_no_period(text):
    assert days(text) == []


def test_the_words_are_verbatim_and_in_order():
    found = periods("Last Friday I booked it for ５月３日.", WEDNESDAY)
    assert [(period.words, period.relative) for period in found] == [
        ("Last Friday", True),
        ("５月３日", False),
    ]


def test_days_beyond_the_calendar_are_left_out():
    assert days("tomorrow", date.max) == days("999 years ago", date(5, 1, 1)) == []
