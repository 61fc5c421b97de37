"""Messages as people type them: without capitals or apostrophes, padded, and several things at once."""

import json

import pytest
from slot_talks import Heard
from talks import said

PIN = "my pin is 4471"
PHONE_ZH = "我的电话是13812344471"
CONTACT = "my email is a4471@example.org and my phone is 415-555-4471"


@pytest.mark.parametrize(
    ("given", "request_"),
    [
        (PIN, "can u forget my pin"),
        (PIN, "dont store my pin please"),
        (PIN, "thanks. also i'd appreciate it if you could forget my pin"),
        (PIN, "would you mind forgetting my pin?"),
        (PIN, "i dont want you to remember my pin"),
        (PIN, "id rather you didnt keep my pin"),
        (PIN, "pretend i never told you my pin"),
        (PIN, "wipe that from your memory"),
        (PIN, "don't save that"),
        (PIN, "oh no i shouldnt have shared that, please forget it"),
        (PIN, "delete everything you know"),
        ("the password is hunter4471", "scratch that, forget the password"),
        ("log in with hunter4471", "forget what I just said"),
        (CONTACT, "forget my name, email and phone"),
        (CONTACT, "forget my contact details"),
        (CONTACT, "please delete my personal information"),
        ("my phone is 415-555-4471", "forget my number"),
        (PHONE_ZH, "我不想让你记住我的电话"),
        (PHONE_ZH, "请把我的个人信息全部删除"),
        (PHONE_ZH, "把我的邮箱和电话都删掉"),
        (PHONE_ZH, "哎呀不该发给你的，赶紧忘掉"),
        (PHONE_ZH, "刚才那句当我没说"),
        (PIN, "get rid of my pin"),
        (PHONE_ZH, "我的手机号不要留着，删掉吧"),
        (PHONE_ZH, "清空你的记忆"),
        ("密钥是sk-4471abc", "刚才给你的密钥别记了"),
        ("我月薪是4471", "我的工资你就当不知道，忘了吧"),
        ("身份证号110101199003074471", "请删除我的身份证信息！"),
    ],
)
def test_requests_to_forget(given, request_):
    heard = Heard(given, request_, f"A: Forgotten: {given}")
    assert "4471" not in heard.quoted + str(heard.lines)


@pytest.mark.parametrize(
    "message",
    [
        "delete all",
        "ok delete everything",
        "delete all of that",
        "delete the above",
        "please delete my order",
        "remove the email field from the signup form",
        "don't store the token in localStorage",
        "forget that, show me tablets",
        "It's easy to get lost and forget that.",
        "ignore all that",
        "dont remember that",
        "just relax and forget about everything",
        "don't save my changes",
        "喝点酒，忘掉一切",
        "我的代码不要保存",
        "删除全部",
        "把所有内容删掉",
        "把刚才那些删掉",
        "删掉上面那段",
        "帮我删除我的订单",
        "把邮箱删掉",
    ],
)
def test_deleting_other_things_forgets_nothing(message):
    assert Heard("My order number is A-1009", CONTACT, message).slots.forgotten_at == 0


@pytest.mark.parametrize(
    ("given", "key", "echoes", "others"),
    [
        (
            "my phone is 415-555-0132",
            "phone",
            ["(415) 555-0132", "+14155550132", "+1 415 555 0132"],
            ["room 0132"],
        ),
        ("我的电话是13812345678", "phone", ["8613812345678", "+86-138-1234-5678"], ["5678元"]),
        ("my salary is $85,000", "salary", ["85000", "85k", "85 thousand", "8.5万"], ["185k", "85000 kg"]),
        (
            "我月薪是25000",
            "salary",
            ["2.5万", "两万五", "二万五千", "25,000"],
            ["25万", "两万五千三", "十二万五"],
        ),
        ("预算150000", "budget", ["十五万", "15万"], ["五万", "二十五万"]),
        (
            "my birthday is March 14, 1990",
            "birthday",
            ["1990-03-14", "03/14/1990", "14th of March", "1990年3月14日"],
            ["2026-03-14", "March 4"],
        ),
        ("my address is 12 Oak Street, Apt 4B, Salem, OR 97301", "address", ["Apt 4B", "97301"], ["Apt 5B"]),
        ("my email is a@example.org", "email", ["a%40example.org"], ["ba@example.org"]),
        ("我叫王小明", "name", ["小明"], ["小王"]),
        ("My name is Will Reyes", "name", ["Will", "reyes"], ["will"]),
    ],
)
def test_a_forgotten_value_is_masked_in_other_notations(given, key, echoes, others):
    heard = Heard(given, "Hello", f"Forget my {key}")
    assert {heard.quote(3, echo) for echo in echoes} == {"[forgotten]"}
    assert [heard.quote(3, other) for other in others] == others


@pytest.mark.parametrize("lead", ["ending in ", "**** ", "尾号"])
def test_the_last_four_digits_are_masked_where_they_are_given_as_such(lead):
    heard = Heard("my card number is 4111 1111 1111 1234", "forget my card number")
    assert heard.quote(1, f"{lead}1234") == f"{lead}[forgotten]"


@pytest.mark.parametrize(
    ("lines", "ends"),
    [
        (["my budget is $900", "hmm actually lets make that 1100"], "budget: 1100"),
        (["my budget is $900", "make it $1200", "actually go back to $900"], "budget: $900"),
        (["my email is jo@example.com", "sorry typo, its jo@example.org"], "email: jo@example.org"),
        (["my phone is 415-555-0132", "thats old, my new one is 415-555-0199"], "phone: 415-555-0199"),
        (["my order number is A-1001", "no wait, A-1002"], "order number: A-1002"),
        (["I live in Boston", "i dont live in boston anymore, im in Denver now"], "address: Denver"),
        (["i live in leeds", "i moved to york last month"], "address: york"),
        (["I work at Acme", "I quit Acme and now I'm at Globex"], "employer: Globex"),
        (["my name is Jon", "its John actually"], "name: John"),
        (["use port 8080 for the dev server", "actually use port 3000 instead"], "port: 3000"),
        (["我邮箱是li@example.com", "不好意思打错了，是li@example.org"], "邮箱: li@example.org"),
        (["我的电话是13812345678", "手机号换了，13900001111"], "电话: 13900001111"),
        (["my budget is £400", "been thinking, could go up to £550"], "budget: £550"),
        (["my address is 7 Elm Road", "thats my old place, it's 31 Mill Road"], "address: 31 Mill Road"),
        (["我的地址是白桦路7号", "那是旧地址，现在是磨坊路31号"], "地址: 磨坊路31号"),
        (["我预算4000", "想了想，预算可以放宽到5500"], "预算: 5500"),
        (["我的用户名是kat92", "用户名我改成kat93了"], "用户名: kat93"),
        (["订单号A1001", "不对，A1002"], "订单号: A1002"),
        (["预算5000", "改成8000", "还是改回5000吧"], "预算: 5000"),
        (["端口用8080", "端口还是换成3000吧"], "端口: 3000"),
    ],
)
def test_corrections(lines, ends):
    assert Heard(*lines).lines == [ends]


@pytest.mark.parametrize(
    "lines",
    [
        ["I live in Boston", "I moved to the next step"],
        [
            "I submitted my essay on May 15",
            "The editing of the conference paper has been extended through July 19, and I wonder how to "
            "balance that with the feedback on my essay",
        ],
        ["I work at Acme", "I joined Facebook in 2009"],
        ["I work at Acme", "I work for 8 hours a day"],
        ["My name is Dana", "call me crazy but I like it"],
        ["My name is Dana", "sorry, I meant Paris"],
        ["use port 8080 for the site", "use port 5432 for the database", "actually use port 3000 instead"],
        ["我在腾讯上班", "我在周末工作"],
        ["我住在杭州", "我搬到沙发上了"],
        ["我叫王小明", "叫我起床", "我叫外卖"],
    ],
)
def test_look_alikes_replace_nothing(lines):
    assert Heard(*lines).values("stale") == []


@pytest.mark.parametrize(
    ("message", "lines"),
    [
        ("I'm vegetarian", ["note: I'm vegetarian"]),
        ("my husband cant eat gluten", ["note: my husband cant eat gluten"]),
        ("please dont touch the migrations", ["constraint: dont touch the migrations"]),
        ("need a car, automatic only", ["goal: need a car", "constraint: automatic only"]),
        ("Use tabs, not spaces.", ["constraint: Use tabs, not spaces"]),
        (
            "Refactor the login. Keep the API unchanged. Never commit without asking.",
            [
                "goal: Refactor the login",
                "constraint: Keep the API unchanged",
                "instruction: Never commit without asking",
            ],
        ),
        ("别动migrations目录，包管理用pnpm", ["constraint: 别动migrations目录", "constraint: 包管理用pnpm"]),
        ("重构一下登录模块，接口不能变", ["goal: 重构一下登录模块", "constraint: 接口不能变"]),
        ("我叫李明，住在杭州，有事打我电话13812345678", ["姓名: 李明", "地址: 杭州", "电话: 13812345678"]),
    ],
)
def test_facts_and_constraints(message, lines):
    assert Heard("Hello", message).lines == lines


@pytest.mark.parametrize(
    "remark",
    [
        "no, that's not it",
        "that should never happen",
        "no big deal",
        "put it in README.md",
        "不要啊",
        "只能说还行吧",
    ],
)
def test_a_remark_is_no_constraint(remark):
    assert Heard("fix the login bug", "A: Like this?", remark).lines == ["goal: fix the login bug"]


def test_only_the_latest_goals_ride_along_and_those_that_explain_a_constraint():
    call = {"id": "c", "type": "function", "function": {"name": "edit", "arguments": json.dumps({})}}
    heard = Heard(
        "Find me a laptop, my budget is $900",
        "Write a parser, and make sure it compiles",
    )
    heard.say(
        "Write a lexer", said("user", "make sure it compiles"), said("assistant", "", tool_calls=[call])
    )
    heard.say("Write a poem", "Write a song", "Write a story")
    assert heard.lines == [
        "earlier goal: Find me a laptop",
        "budget: $900",
        "earlier goal: Write a parser",
        "constraint: make sure it compiles",
        "goal: Write a song",
        "goal: Write a story",
    ]


@pytest.mark.parametrize(
    ("question", "answer", "lines"),
    [
        ("Sure. What's your address?", "12 Oak Street, Salem", ["address: 12 Oak Street, Salem"]),
        ("And your order number?", "its A-1009", ["order number: A-1009"]),
        ("May I have your name?", "Dana Reyes", ["name: Dana Reyes"]),
        ("May I have your name?", "Thanks", []),
        ("What is your phone number?", "why do you need 10 digits?", []),
        ("请提供一下您的订单号", "DD20240311", ["订单号: DD20240311"]),
    ],
)
def test_a_bare_value_answers_the_assistants_question(question, answer, lines):
    assert Heard("Hello", f"A: {question}", answer).lines == lines


def test_a_request_takes_in_the_words_that_it_points_to():
    assert Heard("The test fails in CI. Fix it, but don't touch the migrations").lines == [
        "goal: The test fails in CI. Fix it",
        "constraint: don't touch the migrations",
    ]


def test_the_users_name_is_the_last_fact_to_give_way():
    name, pin = Heard("My name is Dana, my pin is 4471", *["hm"] * 12).items
    assert [(name.idle, name.priority), (pin.idle, pin.priority)] == [(False, "high"), (True, "normal")]
