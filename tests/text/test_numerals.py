import pytest

from contextmode.text.numerals import chinese_number


@pytest.mark.parametrize(
    ("words", "number"),
    [
        ("两", 2),
        ("十五", 15),
        ("二十", 20),
        ("一百零五", 105),
        ("二百五", 250),
        ("三千五", 3500),
        ("一万五", 15_000),
        ("一万零五十", 10_050),
        ("十二万三千四百五十六", 123_456),
        ("两千万", 20_000_000),
        ("二〇二三", 2023),
    ],
)
def test_a_chinese_number_is_read(words, number):
    assert chinese_number(words) == number


@pytest.mark.parametrize("words", ["", "三四百", "千万", "万一", "十十", "五个", "一" * 5000])
def test_other_words_are_no_number(words):
    assert chinese_number(words) is None
