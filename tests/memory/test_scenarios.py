"""Everyday wordings, buried in small talk and judged on the prompt. scenarios.txt explains their form."""

import json
import re
from pathlib import Path

import pytest
from slot_talks import Heard, messages_of
from talks import said

import contextmode

SMALL_TALK = {
    "en": "the weather has been strange lately|do cats dream?|I watched a documentary on whales"
    "|why is the sky blue|that reminds me of an old joke|bread smells so good in the morning"
    "|how do bees find flowers?|music helps when it rains",
    "zh": "最近天气有点怪|猫会做梦吗|看了个讲鲸鱼的纪录片|天空为什么是蓝色的"
    "|想起一个老笑话|面包的味道真香|蜜蜂怎么找到花的|下雨天听歌挺舒服",
}
REPLY = {
    "en": "A: Yes, that is an interesting subject, and many people feel the same way about it.",
    "zh": "A: 是啊，这个话题挺有意思的，很多人都这么觉得，聊起来可以说上很久。",
}
UNRELATED = {"en": "so do cats dream?", "zh": "猫会做梦吗？"}
LOOKING_BACK = {"en": "what did I tell you earlier about '{}'?", "zh": "我之前说的“{}”是什么来着？"}


def scenarios():
    for row in Path(__file__).with_name("scenarios.txt").read_text(encoding="utf-8").splitlines():
        if row and not row.startswith("#"):
            marks = [pytest.mark.xfail(strict=True)] if row.startswith("? ") else []
            yield pytest.param(row.removeprefix("? "), marks=marks)


def lines_of(talk, language):
    for line in talk.split(" | "):
        if line == "..":
            yield from SMALL_TALK[language].split("|")
        elif line.startswith("T: "):
            function = {"name": "save", "arguments": json.dumps({"v": line[3:]})}
            yield said("assistant", None, tool_calls=[{"id": "c", "type": "function", "function": function}])
            yield said("tool", json.dumps({"saved": line[3:]}, ensure_ascii=False), tool_call_id="c")
            yield said("assistant", "OK.")
        else:
            yield line


def prompt(lines, question, language):
    padding = [each for line in SMALL_TALK[language].split("|") * 4 for each in (line, REPLY[language])]
    messages = contextmode.fit([*messages_of(*lines, *padding), said("user", question)], budget=600).messages
    return "\n".join(each["content"] or json.dumps(each, ensure_ascii=False) for each in messages).lower()


def stands(value, text):
    return bool(re.search(rf"{re.escape(value)}(?![^\n，]{{0,24}}\[replaced)", text))


@pytest.mark.parametrize("scenario", [*scenarios()])
def test_scenario(scenario):
    talk, expected = scenario.split(" ## ")
    checks = [(check[0], check[1:]) for check in re.split(" (?=[+~!=])", expected.lower())]
    language = "en" if talk.isascii() else "zh"
    lines = list(lines_of(talk, language))
    subject = re.sub("|".join(re.escape(value) for _, value in checks), " ", lines[0].lower())
    questions = UNRELATED[language], LOOKING_BACK[language].format(subject)
    prompts = [prompt(lines, question, language) for question in questions]
    current = [value for sign, value in checks if sign == "+"]
    for sign, value in checks:
        if sign == "+":
            assert all(stands(value, each) for each in prompts)
        elif sign == "~":
            holding = [line for each in prompts for line in each.splitlines() if stands(value, line)]
            assert [line for line in holding if not any(new in line for new in current)] == []
        elif sign == "!":
            assert value not in " ".join([*prompts, Heard(*lines).quoted.lower()])
        else:
            assert stands(value, Heard(*lines).quoted.lower())
