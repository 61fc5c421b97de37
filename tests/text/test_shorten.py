import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextmode import Policy
from contextmode.text.counting import counter_for
from contextmode.text.shorten import key_values, shorten, shorten_arguments

COUNTER = counter_for(Policy())
ORDER = {
    "customer": {"name": "Noor Haddad", "tier": "gold", "note": "Prefers the side door. " * 3},
    "order_id": "A-1009",
    "lines": [
        {"sku": f"KB-{n}40{n}", "title": "Keyboard with a long name", "price": 49.5, "ships": f"2026-03-0{n}"}
        for n in range(1, 6)
    ],
    "cards": {"card_88213": {"brand": "visa", "id": "card_88213"}},
}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=300),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=12), inner),
    max_leaves=20,
)


def test_text_that_fits_is_left_alone():
    assert shorten("Shipped.", 10, COUNTER, "#3") == "Shipped."


def test_json_is_compacted_before_anything_is_dropped():
    text = json.dumps(ORDER, indent=4)
    assert json.loads(shorten(text, COUNTER.count(text) - 1, COUNTER, "#3")) == ORDER | {"…": "compacted #3"}


def test_json_keeps_its_ids_and_dates_with_their_keys_before_anything_else():
    short = json.loads(shorten(json.dumps(ORDER), 125, COUNTER, "#3"))

    assert short["order_id"] == "A-1009"
    assert [(line["sku"], line["ships"]) for line in short["lines"]] == [
        (x["sku"], x["ships"]) for x in ORDER["lines"]
    ]
    assert "card_88213" in short["cards"]
    assert "title" not in short["lines"][-1]
    assert short["…"] == "cut #3"


def test_numbers_stay_as_they_were_written():
    text = '{"price": 1.10, "id": 123456789012345678901234567890, "notes": "' + "word " * 500 + '"}'
    assert shorten(text, 60, COUNTER).startswith('{"price":1.10,"id":123456789012345678901234567890,')


def test_a_huge_list_shows_its_first_rows_its_size_and_what_follows_it():
    rows = [{"id": f"ROW-{n:06}", "state": "open", "text": "x" * 60} for n in range(20_000)]
    short = json.loads(shorten(json.dumps({"rows": rows, "next_cursor": "c9f2"}), 300, COUNTER, "#3"))

    assert short["rows"][0] == rows[0]
    assert short["rows"][-1] == f"+{20_001 - len(short['rows'])} more"
    assert short["next_cursor"] == "c9f2"


def build_log(failure):
    lines = [f"\x1b[32mcompiled\x1b[0m module_{n}.c" for n in range(3000)]
    return "\r\n".join(["$ make", "10%\r50%\r100%", *lines[:1500], failure, *lines[1500:], "exit status 2"])


@pytest.mark.parametrize(
    "failure", ["net.c:41: error: unknown type 'sock'", "KeyError: 'port'", "连接数据库失败"]
)
def test_terminal_output_keeps_its_head_tail_and_failures_without_escape_codes(failure):
    short = shorten(build_log(f"\x1b[1;31m{failure}\x1b[0m"), 120, COUNTER, "#3")

    assert short.startswith("$ make\n100%\ncompiled module_0.c\n")
    assert short.endswith("compiled module_2999.c\nexit status 2")
    assert f"\n{failure}\n" in short
    assert "lines cut #3]" in short
    assert "\x1b" not in short


def test_source_code_that_mentions_errors_is_not_taken_for_a_failure():
    assert "throw" not in shorten(build_log("throw new Error(message);"), 120, COUNTER)


def test_output_inside_json_is_shortened_as_output():
    short = json.loads(
        shorten(json.dumps({"stdout": build_log("fatal: no disk"), "exit": 2}), 150, COUNTER, "#3")
    )
    assert short["exit"] == 2
    assert "fatal: no disk" in short["stdout"]


def test_prose_keeps_its_head_and_tail_and_never_half_an_id():
    ids = [f"ORD-{n}-77XK" for n in range(1000, 1400)]
    for tokens in range(20, 60):
        head, tail = shorten(" ".join(ids), tokens, COUNTER, "#3").split(" [… cut #3]")
        assert head.split() == ids[: len(head.split())]
        assert tail.split() == ids[len(ids) - len(tail.split()) :]


def test_arguments_keep_their_keys_and_cut_the_long_value():
    arguments = json.dumps({"path": "src/app.py", "content": "print('hello')\n" * 2000, "append": False})
    short = json.loads(shorten_arguments(arguments, 80, COUNTER, "#3"))

    assert short.keys() == {"path", "content", "append"}
    assert short["path"] == "src/app.py"
    assert "cut #3" in short["content"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.dictionaries(st.text(max_size=12), JSON_VALUES, max_size=4), st.integers(1, 200))
def test_arguments_always_fit_and_stay_an_object(value, tokens):
    short = shorten_arguments(json.dumps(value), tokens, COUNTER, "#3")
    assert COUNTER.count(short) <= tokens
    assert isinstance(json.loads(short), dict)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text(max_size=200)).map("\n".join) | JSON_VALUES.map(json.dumps), st.integers(8, 200))
def test_anything_fits_and_says_where_the_rest_is(text, tokens):
    short = shorten(text, tokens, COUNTER, "#3")
    assert COUNTER.count(short) <= tokens
    assert short == text or "#3" in short


@pytest.mark.parametrize("piece", ["a", "1", " ", "[", "\n", "\x1b[", "\x1b]", "好", "\ud800", "a-", "1:"])
def test_a_megabyte_of_one_thing_is_shortened_and_searched(piece):
    text = piece * (1_000_000 // len(piece))
    assert COUNTER.count(shorten(text, 50, COUNTER, "#3")) <= 50
    assert key_values(text) == []


def test_key_values_are_the_ids_and_dates_in_order_each_once():
    assert key_values(json.dumps(ORDER | {"lines": ORDER["lines"][:1], "again": "A-1009"})) == [
        ("order_id", "A-1009"),
        ("sku", "KB-1401"),
        ("ships", "2026-03-01"),
        ("cards", "card_88213"),
    ]


def test_key_values_in_text_take_the_word_in_front():
    text = "Ticket T-2291 took 30ms, 12.5 MB. The owner is ada@example.com, due=2026-03-01. 订单号：2026887"
    assert key_values(text) == [
        ("Ticket", "T-2291"),
        ("owner", "ada@example.com"),
        ("due", "2026-03-01"),
        ("订单号", "2026887"),
    ]
