"""A pattern is tried only where its key words stand. These fail if a word is missing from such a list."""

from datetime import date

import pytest

from contextmode.text.times import periods

PADDING = "We talked it over at some length. " * 20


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
