"""A pattern is tried only where its key words stand. These fail if a word is missing from such a list."""

from datetime import date

import pytest

from contextmode.memory.statements import values
from contextmode.text.times import periods

FORMS = {
    "date": "today, tonight, the day after tomorrow, Sunday, next week, this weekend, next month, Sept 3, "
    "the 21st, 大后天, 今晚, 明早, 下周, 星期三, 礼拜天, 下个月, 15号, 三日",
    "time": "3pm, 7 a.m., 9:30, six o'clock, six oclock, half past two, quarter to 5, eight in the morning, "
    "ten at night, noon, midnight, 下午三点, 9：30",
    "size": "size 9, small, medium, extra-large, XS, XXL, 42码, 大号, 中杯",
    "color": "black, white, red, blue, green, yellow, pink, purple, orange, brown, gray, grey, silver, gold, "
    "navy, 红色",
    "language": "English, Chinese, Mandarin, Spanish, French, German, Japanese, Korean, Italian, Portuguese, "
    "Russian, Arabic, Hindi, Dutch, 中文, 粤语",
}
PADDING = "We talked it over at some length. " * 20


@pytest.mark.parametrize("kind", FORMS)
def test_each_form_of_a_value_is_found_by_itself(kind):
    forms = FORMS[kind].split(", ")
    assert [form for form in forms if [value.kind for value in values(form)] != [kind]] == []


@pytest.mark.parametrize(
    "words",
    [
        "Wednesday, the 20th through 25th of September, 2023",
        "the second half of September of last year",
        "the first Wednesday of September 2023",
        "2023 May 3",
        "2019 Q1",
        "the 1990s",
        "二〇二三年九月二十五日",
    ],
)
def test_a_date_deep_in_a_long_text_is_read_as_in_a_short_one(words):
    today = date(2024, 5, 5)
    assert periods(f"{PADDING}{words}. {PADDING}", today) == periods(words, today) != []
