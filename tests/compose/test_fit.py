"""`fit` as its callers meet it: modes, budgets, what is held, and bad input."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from generated import SYSTEM, conversation, text_of, whole_text
from talks import said, small_talk

from contextmode import BudgetTooSmall, ContextModeError, InvalidMessage, Policy, afit, fit

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(language):
    return json.loads((EXAMPLES / f"support_{language}.json").read_text(encoding="utf-8"))


def opening_with(*messages, turns=40):
    return [SYSTEM, *messages, said("assistant", "Noted."), *small_talk(turns)]


@pytest.mark.parametrize(
    ("language", "question", "answer"),
    [
        ("zh", "我叫什么名字？", "王小明"),
        ("zh", "我用的是哪个套餐", "Pro"),
        ("zh", "我的订单号是多少", "A-1009"),
        ("zh", "换货单号发我一下", "RMA-77315"),
        ("en", "What's my name?", "Dana Whitfield"),
        ("en", "Which plan am I on", "Pro"),
        ("en", "Remind me of my order number.", "A-1009"),
        ("en", "What was the reference for the exchange?", "RMA-77315"),
    ],
)
def test_at_a_third_of_the_size_hybrid_holds_what_a_window_loses(language, question, answer):
    messages = [*example(language)[:-1], *small_talk(12), question]
    budget = fit(example(language), budget=10**6).tokens // 3
    assert answer in whole_text(fit(messages, budget=budget, mode="hybrid"))
    assert answer not in whole_text(
        fit(messages, budget=budget // 2 if "RMA" in answer else budget, mode="window")
    )


@pytest.mark.parametrize(
    ("sentence", "value"),
    [
        ("请寄到浙江省杭州市西湖区文三路90号3栋902，谢谢。", "浙江省杭州市西湖区文三路90号3栋902"),
        ("这台电脑当时花了八千块。", "八千块"),
        ("The laptop came to $1,299.00 with tax.", "$1,299.00"),
        ("It is about order A-1009, which came broken.", "A-1009"),
    ],
)
def test_an_entity_survives_the_summary(sentence, value):
    messages = [*opening_with(said("user", sentence), turns=120), "Thanks"]
    assert value in whole_text(fit(messages, budget=500, mode="summary"))


def test_entities_beyond_their_share_stay_recallable():
    orders = [
        [said("user", f"Parcel number {n} is order Z-{7000 + n}."), said("assistant", "OK.")]
        for n in range(200)
    ]
    messages = [SYSTEM, *(message for pair in orders for message in pair)]
    assert "Z-7100" not in whole_text(fit([*messages, "Thanks"], budget=500))
    assert "Parcel number 100 is order Z-7100" in whole_text(fit([*messages, "Where is z7100?"], budget=500))


@pytest.mark.parametrize("question", ["Ｋｏｂａｙａｓｈｉ是谁？", "ＸＫ－２０４１到哪了", "谁负责验收"])
def test_unspaced_chinese_is_found_by_its_name_its_id_and_its_words(question):
    told = "仓库的Kobayashi负责验收XK-2041这批货"
    assert told in whole_text(
        fit([*opening_with(said("user", told)), question], budget=400, mode="retrieval")
    )


def test_recalled_messages_have_their_speaker_and_day_in_time_order_and_come_once():
    messages = opening_with(
        said("user", "The ferry leaves from pier nine.", name="Ana", created_at="2026-03-02T23:30:00Z"),
        said("assistant", "Enjoy it."),
        said("user", "the ferry leaves from pier nine", name="Ana", created_at="2026-03-02T23:40:00Z"),
        said("assistant", "Yes."),
        said("user", "The ferry was late.", name="Ana", created_at="2026-03-09T08:00:00Z"),
    )
    policy = Policy(budget=400, mode="retrieval", timezone="Asia/Shanghai")
    text = text_of(fit([*messages, "What about the ferry?"], policy=policy).messages[-1])
    assert text.lower().count("pier nine") == 1
    assert (
        text.index("[2026-03-03 Tue]")
        < text.index("pier nine")
        < text.index("[2026-03-09 Mon]\nAna: The ferry was")
    )


def test_a_question_about_a_time_finds_what_was_said_then():
    months = [
        said(role, f"We cooked {dish} for the neighbours.", created_at=f"2025-{month:02}-10T12:00:00Z")
        for month, dish in enumerate(["soup", "paella", "curry", "risotto", "stew", "noodles"] * 2, 1)
        for role in ("user", "assistant")
    ]
    question = said("user", "What did we cook last March?", created_at="2026-01-05T09:00:00Z")
    prompt = fit([SYSTEM, *months, *small_talk(40), question], budget=170, mode="retrieval")
    assert "[2025-03-10 Mon]\nuser: We cooked curry" in whole_text(prompt)


def test_the_part_of_a_long_reply_that_matters_is_recalled():
    essay = " ".join(f"Remark {n} is of no importance at all." for n in range(300))
    reply = said("assistant", f"{essay} The boiler pressure should be 1.5 bar. {essay}")
    messages = [SYSTEM, said("user", "Any advice for the house?"), reply, *small_talk(30)]
    text = whole_text(fit([*messages, "What should the boiler pressure be?"], budget=600))
    assert "The boiler pressure should be 1.5 bar." in text
    assert "[part of #2]" in text


def test_thanks_recalls_nothing():
    messages = [*opening_with(said("user", "Thanks for the map, thanks a lot.")), "Thanks!"]
    assert fit(messages, budget=400).messages[-1] == said("user", "Thanks!")


def test_a_window_holds_the_latest_whole_turns():
    talk = small_talk(40)
    messages = [SYSTEM, *talk, said("user", "And now?")]
    assert fit(messages, budget=10**5, mode="window", turns=3).messages == [SYSTEM, *messages[-7:]]
    prompt = fit(messages, budget=300, mode="window")
    kept = len(prompt.messages) - 1
    assert prompt.messages == [SYSTEM, *messages[-kept:]]
    assert prompt.messages[1]["role"] == "user"
    assert fit([SYSTEM, *messages[-kept - 2 :]], budget=10**5).tokens > 300


def test_structured_puts_everything_in_front():
    messages = opening_with(said("user", "I need a hotel in Lisbon. My name is Ines. It must have a lift."))
    prompt = fit([*messages, "Which hotel did I want?"], policy=Policy.preset("slots"))
    front = text_of(prompt.messages[1])
    assert "It must have a lift." in front
    assert prompt.messages[-1] == said("user", "Which hotel did I want?")


def test_a_high_priority_message_outlasts_the_window_and_its_field_is_not_sent():
    messages = [
        SYSTEM,
        *small_talk(3),
        said("user", "Gate code is heron.", priority="high"),
        *small_talk(60)[1:],
    ]
    prompt = fit([*messages, "Thanks"], budget=500)
    assert "Gate code is heron." in whole_text(prompt)
    assert all(message.keys() == {"role", "content"} for message in prompt.messages)


def test_context_is_quoted_for_this_turn_and_counted():
    plain, given = (
        fit([SYSTEM, "Where is it?"], budget=200, context=text) for text in (None, "Status: shipped")
    )
    assert given.messages[0] == SYSTEM
    assert text_of(given.messages[1]).endswith("- Status: shipped\n</context>\n\nWhere is it?")
    assert given.tokens > plain.tokens
    with pytest.raises(BudgetTooSmall, match="the context"):
        fit([SYSTEM, "Where is it?"], budget=200, context="word " * 500)


def test_several_system_messages_become_one_for_a_model_that_takes_no_more():
    later = said("developer", "Answer in French.")
    messages = [SYSTEM, *small_talk(20), later, *small_talk(20, first=20), said("user", "Well?")]
    assert fit(messages, budget=10**5).messages == messages
    first, *rest = fit(messages, budget=400, model="qwen3-32b").messages
    assert first["content"] == f"{SYSTEM['content']}\n\nAnswer in French."
    assert {message["role"] for message in rest} == {"user", "assistant"}


def test_our_own_block_does_not_multiply_when_it_comes_back_as_history():
    history = opening_with(said("user", "My locker is the green one by the stairs."))
    sent = fit([*history, "Which locker is mine?"], budget=400).messages[-1]
    again = [*history, sent, said("assistant", "The green one."), *small_talk(40), "Which locker is mine?"]
    assert whole_text(fit(again, budget=400)).count("My locker is the green one") == 1


@pytest.mark.parametrize("text", ["<|endoftext|>", "a\x00b", "\ud800 alone", "x" * 10**6, " " * 10**6 + "."])
def test_odd_text_is_counted_and_returned(text):
    assert fit([text], budget=10**6).messages == [said("user", text)]
    assert fit([*opening_with(said("user", text)), "What was that?"], budget=300).tokens <= 300


def test_full_says_what_it_needs():
    messages = conversation(1)
    with pytest.raises(BudgetTooSmall, match="Raise the budget") as caught:
        fit(messages, budget=300, mode="full")
    assert (caught.value.needed, caught.value.allowed) == (fit(messages, budget=10**6).tokens, 300)


def test_a_model_sets_the_budget():
    assert fit(["Hi"], model="gpt-4o").budget == int(0.85 * 128_000) - 4096


def test_the_support_preset_counts_its_budget_beyond_the_system_prompt():
    prompt = fit([said("system", "rule " * 5000), *small_talk(400), "Well?"], policy=Policy.preset("support"))
    assert 8000 < prompt.budget < 8020
    assert sum(message["role"] == "user" for message in prompt.messages) == 6


def test_under_strict_nothing_borrows_and_nothing_over_its_share_is_cut():
    policy = Policy.preset("strict", context_window=4000)
    prompt = fit([*opening_with(said("user", "Hello"), turns=400), "What about the garden?"], policy=policy)
    assert prompt.tokens <= 0.15 * 4000 + 100
    with pytest.raises(BudgetTooSmall, match="system prompt"):
        fit([said("system", "rule " * 500), "Hi"], policy=policy)
    with pytest.raises(BudgetTooSmall, match="current message"):
        fit(["word " * 1100], policy=policy)


def test_changing_a_prompt_or_the_history_afterwards_does_not_reach_the_next_prompt():
    messages = [SYSTEM, said("user", [{"type": "text", "text": "Hello"}])]
    fit(messages, budget=100).messages[1]["content"][0]["text"] = "changed"
    assert text_of(fit(messages, budget=100).messages[1]) == "Hello"
    messages[1]["content"][0]["text"] = "Goodbye"
    assert text_of(fit(messages, budget=100).messages[1]) == "Goodbye"


def test_conversations_that_open_alike_never_cross_in_threads():
    def ask(number):
        messages = [
            SYSTEM,
            *small_talk(20),
            said("user", f"My order is K-{5000 + number}."),
            *small_talk(20)[1:],
        ]
        return whole_text(fit([*messages, "What is my order?"], budget=400))

    with ThreadPoolExecutor(8) as pool:
        for number, text in enumerate(pool.map(ask, range(24))):
            assert text.count("K-5") == text.count(f"K-{5000 + number}") > 0


def test_afit_is_fit():
    assert asyncio.run(afit(conversation(2), budget=900)) == fit(conversation(2), budget=900)


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ("Hello", "must be a list"),
        ([], "no messages"),
        ([SYSTEM, "Hi", {"role": "robot", "content": "x"}], r"messages\[2\].*role"),
        ([SYSTEM, said("user", "Hi", created_at="soon")], r"messages\[1\].*created_at"),
        (["Hi", 7], r"messages\[1\]"),
    ],
)
def test_a_bad_message_is_named_by_its_position(messages, cause):
    with pytest.raises(InvalidMessage, match=cause):
        fit(messages, budget=100)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({}, "Give a budget"),
        ({"budget": "2000"}, "whole number"),
        ({"budget": 100, "mode": "hybird"}, "Did you mean 'hybrid'"),
        ({"budget": 100, "policy": "support"}, "Policy.preset"),
        ({"budget": 100, "context": {"status": 1}}, "must be text"),
        ({"budget": 100, "tools": "search"}, "list of tool schemas"),
    ],
)
def test_a_bad_argument_gets_a_remedy(options, remedy):
    with pytest.raises(ContextModeError, match=remedy):
        fit(["Hi"], **options)


@pytest.mark.parametrize("budget", [500, 1000, 2000])
def test_a_constraint_and_a_pinned_message_ride_along_when_recall_wants_all_the_room(budget):
    pinned = said(
        "user", "Whatever we settle on has to be agreed with the purchasing office first.", priority="high"
    )
    start = [said("user", "I need a laptop. My budget is $900."), said("assistant", "Sure."), pinned]
    text = whole_text(fit([*opening_with(*start, turns=150), "What did you say about jazz?"], budget=budget))
    assert "$900" in text
    assert pinned["content"] in text


@pytest.mark.parametrize("format", ["chat", "anthropic", "responses"])
@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "text": "Hello"},
        {"role": "user", "Content": "Hello"},
        {"role": "user", "utterance": "Hello"},
        {"role": "assistant", "parts": [{"text": "Hello"}]},
    ],
)
def test_words_under_another_key_are_not_taken_for_an_empty_message(format, message):
    with pytest.raises(InvalidMessage, match=r"messages\[1\]: It has no content"):
        fit(["Hi", message], budget=100, format=format)


def test_a_prompt_is_never_empty():
    with pytest.raises(InvalidMessage, match="No message has any content"):
        fit([""], budget=100)


def test_going_on_from_early_in_a_long_conversation_reads_each_message_once():
    counted = []
    policy = Policy(budget=100_000, tokenizer=lambda text: counted.append(text) or 1)
    talk = [{"role": ("user", "assistant")[number % 2], "content": f"Say {number}"} for number in range(41)]
    for length in (41, 5, 7, 9):
        fit(talk[:length], policy=policy)
    assert counted.count("Say 3") == 2  # For the long conversation, and for the short one.
