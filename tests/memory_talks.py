"""Conversations for the tests of memory, as lines, and what a prompt shows of them."""

import json
import re

import pytest
from talks import said

from contextmode import Policy, Store, fit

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
STILL_FAILS = pytest.mark.xfail(strict=True, raises=AssertionError)
BLOCK = re.compile("<context>.*?</context>", re.DOTALL)


def language_of(*lines):
    return "en" if str(lines).isascii() else "zh"


def messages_of(*lines):
    """Each of the user's lines gets a reply: the next line if that starts with "A: ", or else "OK."."""
    messages = []
    for line in lines:
        if isinstance(line, dict):
            messages.append(line)
        elif line.startswith("A: "):
            messages[-1] = said("assistant", line[3:])
        else:
            messages += [said("user", line), said("assistant", "OK.")]
    return messages


def tool_use(arguments, result):
    call = {"name": "save", "arguments": json.dumps(arguments)}
    return [
        said("assistant", None, tool_calls=[{"id": "c", "type": "function", "function": call}]),
        said("tool", json.dumps(result, ensure_ascii=False), tool_call_id="c"),
        said("assistant", "OK."),
    ]


def padding(language):
    """Enough small talk to push all before it out of a window of 600 tokens."""
    return [each for line in SMALL_TALK[language].split("|") * 4 for each in (line, REPLY[language])]


def shown(prompt):
    return "\n".join(each["content"] or json.dumps(each, ensure_ascii=False) for each in prompt.messages)


def much_later(lines, question, budget=600, **options):
    """The prompt's text for a question, once the lines have left the window."""
    messages = messages_of(*lines, *padding(language_of(*lines)))
    return shown(fit([*messages, said("user", question)], budget=budget, **options))


def in_full(*lines):
    """The prompt's text where there is room for every message."""
    return shown(fit([*messages_of(*lines), said("user", "Go on.")], budget=100_000))


def session(*lines, store=None, id="chat", user=None, **settings):
    chat = (store or Store(policy=Policy(budget=4000, **settings))).session(id, user=user)
    return tell(chat, *lines)


def tell(chat, *lines):
    if lines:
        chat.add(messages_of(*lines))
    return chat


def ask(chat, question="Go on.", **options):
    chat.add(question)
    text = shown(chat.prompt(**options))
    chat.add(said("assistant", "OK."))
    return text


def lines_of(chat):
    return [item.line for item in chat.slots()]


def values(chat, status):
    return [item.value for item in chat.slots(everything=True) if item.status == status]
