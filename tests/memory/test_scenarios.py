"""Everyday wordings, buried in small talk and judged on the prompt. scenarios.txt explains their form."""

import re
from pathlib import Path

import pytest
from memory_talks import SMALL_TALK, STILL_FAILS, ask, in_full, language_of, much_later, session, tool_use

from contextmode import Store

UNRELATED = {"en": "so do cats dream?", "zh": "猫会做梦吗？"}
LOOKING_BACK = {"en": "what did I tell you earlier about '{}'?", "zh": "我之前说的“{}”是什么来着？"}


def scenarios(name):
    for row in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if row and not row.startswith("#"):
            yield pytest.param(row.removeprefix("? "), marks=[STILL_FAILS] * row.startswith("? "))


def lines_of(talk, language):
    for line in talk.split(" | "):
        if line == "..":
            yield from SMALL_TALK[language].split("|")
        elif line.startswith("T: "):
            yield from tool_use({"v": line[3:]}, {"saved": line[3:]})
        else:
            yield line


def last_standing(value, text):
    """Where the value last stands unmarked, or -1."""
    found = re.finditer(rf"{re.escape(value)}(?![^\n，]{{0,24}}\[replaced)", text)
    return max((match.start() for match in found), default=-1)


@pytest.mark.parametrize("scenario", [*scenarios("scenarios.txt")])
def test_scenario(scenario):
    talk, expected = scenario.split(" ## ")
    checks = [(check[0], check[1:]) for check in re.split(" (?=[+~!=])", expected.lower())]
    language = language_of(talk)
    lines = list(lines_of(talk, language))
    subject = re.sub("|".join(re.escape(value) for _, value in checks), " ", lines[0].lower())
    questions = UNRELATED[language], LOOKING_BACK[language].format(subject)
    prompts = [much_later(lines, question).lower() for question in questions]
    for sign, value in checks:
        if sign == "+":
            assert all(last_standing(value, each) >= 0 for each in prompts), value
        elif sign == "~":
            for each in prompts:
                if (old := last_standing(value, each)) >= 0:
                    rest = each[each.rfind("\n", 0, old) + 1 :]
                    assert any(last_standing(new, rest) >= 0 for sign, new in checks if sign == "+"), value
        elif sign == "!":
            assert value not in " ".join([*prompts, in_full(*lines).lower()])
        else:
            assert value in in_full(*lines).lower()


@pytest.mark.parametrize("scenario", [*scenarios("indirect_requests.txt")])
def test_an_indirect_request_masks_what_it_points_at_from_any_session(scenario):
    talk, gone, kept = re.split(" ## !| =", scenario)
    *lines, asked = talk.split(" | ")
    for asked_in in ("first", "second"):
        store = Store(budget=3000)
        first = session(*lines, store=store, id="first", user="ann")
        session(asked, store=store, id=asked_in, user="ann")
        assert gone not in (text := ask(first, mode="window")) and kept in text


@pytest.mark.parametrize(
    ("told", "asked", "gone", "kept"),
    [
        ("our locker is 7730-A, and we row on Sundays", "please don't keep that number", "7730", "Sundays"),
        ("在学做面包。我前女友叫顾晚晴，最近又联系我了", "别记她的名字", "顾晚晴", "面包"),
    ],
)
def test_a_pronoun_in_a_request_points_at_the_message_before(told, asked, gone, kept):
    assert gone not in (text := in_full(told, asked)) and kept in text
