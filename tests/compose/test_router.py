from itertools import pairwise

import pytest

import contextmode
from contextmode.compose.router import Signals, route, undecided
from contextmode.entries import message_record
from contextmode.formats import format_named
from contextmode.policy import Policy
from contextmode.state.fold import Fold
from contextmode.text.counting import counter_for

PLAIN = "The garden has been doing well since the rain came."
OPENING = ["Tell me about the Aurora blender.", "What about the Nimbus kettle?", PLAIN, PLAIN]
RECAP = "Please recap what we have discussed."
FOLLOWUP = "What was the price you mentioned?"


def folded(*asked):
    policy, chat = Policy(), format_named("chat")
    fold = Fold(chat, counter_for(policy), policy)
    for text in asked:
        if fold.entries:
            fold.add(message_record(chat, {"role": "assistant", "content": "Noted."}, fold.head))
        fold.add(message_record(chat, {"role": "user", "content": text}, fold.head))
    return fold


def mode(*asked, **signals):
    return route(folded(*OPENING, *asked), Policy(), Signals(**signals)).mode


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FOLLOWUP, "retrieval"),
        ("the one before?", "retrieval"),
        ("刚才那个呢", "retrieval"),
        ("上一款", "retrieval"),
        (RECAP, "summary"),
        ("Can you summarize our conversation?", "summary"),
        ("What have we agreed so far?", "summary"),
        ("总结一下", "summary"),
        ("我们刚才都聊了些什么", "summary"),
        ("nice weather", "window"),
        ("今天天气不错", "window"),
        ("Thank you so much for your help!", "window"),
        ("I write a blog about Polish food.", "hybrid"),
        ("Summarize the plot of Hamlet for my class.", "hybrid"),
        (PLAIN, "hybrid"),
    ],
)
def test_the_wording_chooses_the_mode(text, expected):
    assert mode(text) == expected


def test_the_first_two_turns_are_not_classified():
    fold = folded("Hello", RECAP)
    assert route(fold, Policy(), Signals()).mode == "hybrid"
    assert not undecided(fold)


def test_a_route_carries_the_resolved_reference():
    chosen = route(folded(*OPENING, "How much is the first one?"), Policy(), Signals())
    assert (chosen.intent, chosen.reference.subject) == ("followup", "Aurora blender")


def test_the_policy_changes_the_table():
    policy = Policy(routes={"recap": "structured"})
    assert route(folded(*OPENING, RECAP), policy, Signals()).mode == "structured"


def test_what_the_rules_leave_goes_to_the_classifier_and_then_to_the_match():
    assert undecided(folded(*OPENING)) and not undecided(folded(*OPENING, RECAP))
    assert mode(PLAIN, match=0.9) == "retrieval"
    assert mode(PLAIN, match=0.9, intent="recap") == "summary"
    assert mode(RECAP, intent="chat") == "summary"


def test_the_old_mode_serves_until_the_new_one_is_ready():
    assert mode(FOLLOWUP, RECAP, summary_ready=False) == "retrieval"
    assert mode(FOLLOWUP, RECAP, RECAP, summary_ready=False) == "retrieval"
    assert mode(FOLLOWUP, RECAP, summary_ready=True) == "summary"


@pytest.mark.parametrize(
    "text", ["Write a short email to my landlord.", "Could you make it more formal?", "帮我润色一下这段话"]
)
def test_writing_wants_the_whole_history_and_says_why_it_gets_less(text):
    chosen = route(folded(*OPENING, text), Policy(), Signals())
    assert (chosen.intent, chosen.mode) == ("writing", "hybrid") and "does not fit" in chosen.reason


def test_one_short_remark_does_not_end_a_piece_of_work():
    assert mode("Rewrite the letter.", "shorter") == "hybrid"
    assert mode(FOLLOWUP, "ok") == "retrieval"
    assert mode(FOLLOWUP, "ok", "nice day") == "window"


@pytest.mark.parametrize("work", [PLAIN, FOLLOWUP])
def test_the_mode_does_not_flap(work):
    asked = [work, "ok"] * 8
    modes = [mode(*asked[:turns]) for turns in range(1, len(asked) + 1)]
    assert sum(before != after for before, after in pairwise(modes)) <= 2


def test_a_past_turn_is_routed_as_it_was():
    earlier, later = folded(*OPENING, RECAP), folded(*OPENING, RECAP, FOLLOWUP)
    assert route(later, Policy(), Signals(), len(earlier.entries)) == route(earlier, Policy(), Signals())


@pytest.mark.parametrize(
    ("said", "question"),
    [("我的订单号是 A-1009", "我的订单号是多少"), ("My dog is called Biscuit.", "my dog's name?")],
)
def test_a_short_question_about_the_past_still_finds_its_answer(said, question):
    texts = [said, "Noted.", *[PLAIN, "That is good to hear, and long may it last."] * 40, question]
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
    prompt = contextmode.fit(messages, budget=300)
    assert prompt.mode == "window"
    assert said.split()[-1].rstrip(".") in str(prompt.messages)
