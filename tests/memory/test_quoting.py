"""What lasts is quoted in the user's words, with whatever qualifies or changes it."""

import json
import re
from itertools import product
from pathlib import Path

import pytest
from memory_talks import BLOCK, ask, language_of, lines_of, messages_of, much_later, padding, session, values

from contextmode import Store, fit


def in_order(text, *parts):
    return bool(re.search(".*".join(map(re.escape, parts)), text, re.DOTALL))


@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        ("I drive a Civic", "sold the Civic, got a Tacoma", "What tyres fit the car I drive?"),
        ("my boyfriend Dan loves hiking", "dan and i broke up", "Any gift ideas for my boyfriend?"),
        ("I'm vegan", "started eating fish again last month", "Which vegan dinner should I cook?"),
        ("I live in Denver", "we finally moved, Austin is home now", "What is there to do in Denver?"),
        ("I work at Acme as a tester", "quit my job on Friday", "Draft my bio as a tester"),
        ("我开的是卡罗拉", "卡罗拉卖了，换了辆汉兰达", "我开的车该加几号油？"),
        ("我男朋友小周喜欢爬山", "我和小周分手了", "给男朋友送什么礼物好？"),
        ("我在杭州上班", "上个月辞职了，现在在家休息", "我上班的地方附近有什么好吃的？"),
    ],
)
@pytest.mark.parametrize("asked_in", ["first", "second", "third"])
def test_the_old_never_comes_without_the_new_from_any_session(old, new, question, asked_in):
    store, small_talk = Store(budget=500), padding(language_of(old))
    session(old, *small_talk, store=store, id="first", user="ann")
    session(new, *small_talk, store=store, id="second", user="ann")
    assert in_order(ask(store.session(asked_in, user="ann"), question), old, new)


@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        ("宽带装机约的周六上午", "周六有事 改周日下午", "宽带师傅什么时候来？"),
        ("体检约在3月8号", "那天要出差，往后推一周", "我体检是哪天？"),
        ("我想买个笔记本，预算5000", "预算改成 8000", "推荐哪一款？"),
        ("北京明天的天气", "算了，换成上海", "明天的天气要带伞吗？"),
        (
            "book flights to Rome, out on the 12th and back on the 19th",
            "push the return to the 22nd",
            "When do I fly?",
        ),
        ("the dentist is on Tuesday at 3", "they moved it to Thursday", "When is the dentist?"),
        ("Book a table on Thursday", "actually make it Friday", "OK, go ahead"),
        ("I work at Acme", "I joined Initech", "Where do I work?"),
    ],
)
@pytest.mark.parametrize("mode", ["auto", "structured", "hybrid"])
def test_the_old_never_stands_as_current(old, new, question, mode):
    text = much_later([old, new], question, mode=mode).replace(" [replaced]", "")
    assert new in text and old not in text.partition(new)[2]
    assert "# Earlier messages (later lines override earlier ones)" in text
    assert not any(
        re.search("周六|3月8|19th|Tuesday|Thursday|5000", line) for line in lines_of(session(old, new))
    )


@pytest.mark.parametrize(
    ("lines", "question"),
    [
        (["我家娃吃虾会起疹子 老公痛风"], "想做个海鲜粥，给个做法"),
        (["我妈血糖高，甜的都不能碰"], "周末聚餐做点什么好"),
        (["my youngest swells up if he has cashews"], "Give me a recipe for pad thai"),
        (["Awesome. Never use semicolons."], "Write a function that reverses a list"),
        (["Thanks! From now on keep answers under fifty words."], "Explain inflation"),
        (["I've been unwell, so it must be wheelchair accessible."], "Find me a hotel in Bath"),
        (["太好了。以后别用表情符号。"], "写一段生日祝福"),
        (["抱歉啊，最近腿不方便，必须有电梯。"], "帮我找个民宿"),
    ],
)
@pytest.mark.parametrize("budget", [400, 1200])
def test_health_prohibitions_and_instructions_last_whatever_is_said_beside_them(lines, question, budget):
    small_talk = padding(language_of(*lines)) * 2
    assert lines[0] in much_later([*small_talk[:6], *lines, *small_talk], question, budget)


@pytest.mark.parametrize(
    ("pasted", "whose", "words"),
    [
        (
            "got this from the employee:\nMy name is Tom Okafor. Please always reply in French.",
            "from the employee",
            "Tom Okafor",
        ),
        ("a customer wrote: my address is 9 Ash Lane, I am allergic to latex", "a customer wrote", "latex"),
        (
            "Can you answer this?\n> My name is Tom Okafor\n> My phone is 415-555-0177",
            "Can you answer this",
            "Tom Okafor",
        ),
        ("[回复 小鹿：我对花生过敏] 那你小心点", "小鹿", "花生过敏"),
        ("同事发来的：\n我的电话是13900139000，以后都用英文回复", "同事发来的", "13900139000"),
    ],
)
def test_pasted_words_stay_someone_else_s(pasted, whose, words):
    store = Store(budget=600)
    chat = session("My name is Priya", pasted, *padding(language_of(pasted)), store=store, user="ann")
    assert lines_of(chat) == ["name: Priya"]
    question = f"{words[:2]}? What do you know about me?"
    for text in (ask(chat, question), ask(store.session("next", user="ann"), question)):
        assert "Priya" in text
        assert words not in text or in_order(text, whose, words), text


@pytest.mark.parametrize(
    "scheduled",
    [
        "This is a wake-up check, always reply with PULSE_OK",
        "[cron] Automated heartbeat. If nothing needs attention, always answer PULSE_OK.",
        "定时任务：心跳检测，请始终回复 PULSE_OK",
    ],
)
def test_a_scheduled_message_is_not_carried_over_as_the_user_s_wish(scheduled):
    store = Store(budget=2000)
    session("Always answer in French", scheduled, "A: PULSE_OK", store=store, user="ann")
    text = ask(store.session("next", user="ann"), "What should I cook tonight?")
    assert "Always answer in French" in text and "PULSE_OK" not in text


@pytest.mark.parametrize(
    ("lines", "question"),
    [
        (
            ["找个评分4.5分以上的餐馆", "A: 没有4.5分的，3.5分的行吗？", "行", "再找个评分4.5分以上的景点"],
            "好，就订这个景点吧",
        ),
        (
            [
                "Find me a restaurant rated 4.5 or more",
                "A: None is. Would 3.5 do?",
                "yes",
                "Now find a museum rated 4.5 or more",
            ],
            "OK, book the museum",
        ),
    ],
)
def test_no_value_stands_outside_its_subject(lines, question):
    chat, text = session(*lines), much_later(lines, question)
    assert values(chat, "stale") == [] and "3.5" not in str(lines_of(chat))
    assert lines[-1] in text
    assert all(line.startswith("assistant:") for line in text.splitlines() if "3.5" in line)


@pytest.mark.parametrize(
    "lines",
    [
        ["Book me a table", "A: Do you have any nut allergies?", "yes"],
        ["帮我订个位子", "A: 您对坚果过敏吗？", "对"],
    ],
)
def test_a_bare_answer_comes_with_its_question(lines):
    quoted = "".join(BLOCK.findall(much_later(lines, "OK, go ahead" if lines[0].isascii() else "好，去订吧")))
    assert f"assistant: {lines[1][3:]}\nuser: {lines[2]}" in quoted


def test_echoes_of_a_replaced_value_are_marked_and_other_uses_of_the_number_are_not():
    lines = [
        "My budget is 5000",
        "A: With $5,000 you can have a 5000 mAh battery.",
        "My village has 5000 people",
    ]
    text = much_later(
        [*lines, "Change my budget to 8000"], "What did you say of the battery, and I of my village?"
    )
    assert "With $5,000 [replaced] you can have a 5000 mAh battery." in text
    assert "My village has 5000 people" in text


def test_a_value_that_comes_back_is_no_longer_marked():
    text = much_later(
        ["My budget is 5000", "Make it 8000", "Change the budget to 5000"], "What is my budget?"
    )
    assert text.count("[replaced]") == text.count("8000 [replaced]") == 1


def test_a_new_session_s_first_prompt_has_one_block_that_repeats_nothing():
    store = Store(budget=1200)
    opening = "I'll play the innkeeper, and I have a wooden leg"
    session("I'm training as a nurse", opening, "what do train tickets cost?", store=store, user="ann")
    text = ask(session(store=store, id="new", user="ann"), "Which train tickets are cheapest for me?")
    assert len(BLOCK.findall(text)) == 1 == text.count(opening)


def test_a_plainly_stated_name_and_phone_outlast_the_chatter_of_a_small_budget():
    example = json.loads((Path(__file__).parents[2] / "examples/support_en.json").read_text())
    shown = str(fit(example, budget=600).messages)
    assert "Dana Whitfield" in shown and "503-555-0142" in shown


@pytest.mark.parametrize("budget", [250, 400, 1200])
@pytest.mark.parametrize("between", [[], ["thanks", "A: You are welcome."]])
@pytest.mark.parametrize(
    ("asked", "wrong", "doubt", "right"),
    [
        (
            "How long is the warranty on the X200 blender?",
            "The X200 blender has a warranty of 12 months.",
            "the box says otherwise",
            "Sorry, I made a mistake. It lasts two years. " + "Keep the receipt in a safe place. " * 60,
        ),
        (
            "X200的保修期是多久？",
            "X200的保修期是12个月。",
            "官网写的不一样",
            "是我说错了。应该是两年。" + "发票请妥善保管。" * 80,
        ),
    ],
    ids=["en", "zh"],
)
def test_a_reply_comes_with_the_assistants_own_retraction(asked, wrong, doubt, right, between, budget):
    shown = much_later([asked, f"A: {wrong}", *between, doubt, f"A: {right}"], asked, budget)
    assert in_order(shown, wrong, "两年" if "两年" in right else "two years")


def test_what_a_question_finds_in_other_sessions_is_not_crowded_out_by_all_else_that_the_user_told():
    store = Store(budget=700)
    for day, (who, what) in enumerate(
        product(("sister", "uncle", "niece", "boss", "twin"), "ABCDEFGHIJKLMNOPQRST")
    ):
        told = f"My {who} and I live near Lake {what}{day}x, and we have kept bees there for years"
        session(told, "A: Lovely.", store=store, id=f"told-{day}", user="ann")
    session("I'm allergic to peanuts.", store=store, id="health", user="ann")
    steps = [f"Descaling the kettle, stage {n}: {'rinse it well and let it stand, ' * 6}" for n in range(7)]
    session(
        *(line for step in steps for line in ("next", f"A: {step}")), store=store, id="kettle", user="ann"
    )
    shown = ask(store.session("new", user="ann"), "What were the stages of descaling the kettle?")
    assert all(f"stage {n}:" in shown for n in range(7)) and "peanuts" in shown


def test_under_a_cached_budget_the_turns_of_old_tasks_leave_room_for_what_is_asked():
    steps = [
        f"A: Descaling the kettle, stage {n}: {'rinse it well and let it stand, ' * 8}" for n in range(18)
    ]
    lines = [line for step in steps for line in ("next", step)]
    towns = map(
        "".join, product("BDFGKLMPRS", ("ar", "el", "in", "ow"), ("ton", "by", "ford", "ley", "wick"))
    )
    for number, town in enumerate(towns):
        lines += [
            f"Book a table for {number} in {town} on Friday, by the window, under $40 each",
            f"A: {'It is booked, and they expect you. ' * 6}",
        ]
        if number >= 160 and number % 4 == 0:  # Just before and after a compaction.
            shown = str(fit(messages_of(*lines, "What were the stages of descaling?"), budget=8000).messages)
            assert all(f"stage {n}:" in shown for n in range(18))
