"""In `auto`, a route changes what the prompt holds."""

import pytest
from memory_talks import BLOCK, messages_of, session, shown
from talks import said

from contextmode import Knowledge, Policy, fit

BUDGET = 900
THINGS = """kettle ladder violin lantern saddle compass blanket anchor candle basket engine hammock telescope
teapot bicycle carpet mirror drum kayak stove wardrobe scooter trumpet tent camera drill sofa piano"""
THINGS = THINGS.split()
STANDING = "I'm allergic to peanuts", "Never use bullet points"
HISTORY = messages_of(
    *STANDING,
    *(
        line
        for n, thing in enumerate(THINGS)
        for line in (
            f"Tell me about the {thing}.",
            f"A: The {thing} costs ${101 + n}. It is well made, and most people who have bought one keep it "
            "for many years. It comes in a plain box, with a leaflet that explains how to look after it.",
        )
    ),
)
ASKED = {
    "chat": "Thank you so much!",
    "followup": "What was the price you mentioned for the violin?",
    "recap": "Please recap what we have discussed.",
    "writing": "Write a short email to my landlord.",
    "other": "The garden has been doing well since the rain came.",
}
ROUTES = ["window", "retrieval", "summary", "full", "hybrid", "structured"]


def prompt(text, knowledge=None, history=HISTORY, **settings):
    policy = Policy(budget=BUDGET, **settings)
    return fit([*history, said("user", text)], policy=policy, knowledge=knowledge)


def window(prompt):
    return [origin for origin in prompt.origins if origin is not None]


def everywhere(mode):
    return dict.fromkeys(ASKED, mode)


@pytest.mark.parametrize(
    ("mode", "texts"),
    [
        ("retrieval", [ASKED["followup"], "the one before?", "刚才那个呢", "上一款"]),
        (
            "summary",
            [ASKED["recap"], "Can you summarize our conversation?", "总结一下", "我们刚才都聊了些什么"],
        ),
        ("window", [ASKED["chat"], "thanks", "good morning", "谢谢", "👍"]),
        ("full", [ASKED["writing"], "Could you make it more formal?", "帮我润色一下这段话"]),
        ("hybrid", [ASKED["other"], "I write a blog about Polish food."]),
    ],
)
def test_the_wording_chooses_the_route(mode, texts):
    assert {text: prompt(text).mode for text in texts} == dict.fromkeys(texts, mode)


def test_small_talk_gets_a_small_prompt():
    assert prompt(ASKED["chat"]).tokens < min(BUDGET / 4, prompt(ASKED["other"]).tokens / 2)


def test_a_follow_up_gets_recall_in_place_of_a_long_window():
    followup = prompt(ASKED["followup"])
    assert "The violin costs $103" in "".join(BLOCK.findall(shown(followup)))
    assert len(window(followup)) < len(window(prompt(ASKED["writing"])))


def test_a_recap_covers_every_part_of_the_conversation():
    def covered(text):
        return [thing in shown(prompt(text)) for thing in THINGS]

    recap = covered(ASKED["recap"])
    assert all(any(recap[start : start + 4]) for start in range(0, len(THINGS), 4))
    assert sum(recap) > sum(covered(ASKED["other"]))


def test_writing_gets_the_longest_window():
    lengths = {intent: len(window(prompt(text))) for intent, text in ASKED.items()}
    assert lengths.pop("writing") > max(lengths.values())


def test_the_policy_s_routes_change_the_prompt():
    routed = [
        prompt(ASKED["other"], routes={"other": mode}) for mode in ("retrieval", "summary", "full", "hybrid")
    ]
    assert len({shown(each) for each in routed}) == len(routed)
    assert prompt(ASKED["chat"], routes={"chat": "hybrid"}).tokens > 2 * prompt(ASKED["chat"]).tokens
    assert prompt(ASKED["chat"], routes={"recap": "hybrid"}) == prompt(ASKED["chat"])


@pytest.mark.parametrize(
    ("answer", "mode"), [("recap", "summary"), ("followup", "retrieval"), ("writing", "full")]
)
def test_a_classifier_changes_the_prompt_where_the_rules_do_not_decide(answer, mode):
    def classifier(*_):
        return answer

    classified = prompt(ASKED["other"], classifier=classifier)
    assert classified.messages == prompt(ASKED["other"], routes={"other": mode}).messages
    assert classified.messages != prompt(ASKED["other"]).messages
    assert prompt(ASKED["chat"], classifier=classifier) == prompt(ASKED["chat"])


@pytest.mark.parametrize("text", ASKED.values())
def test_what_stands_rides_on_every_route(text):
    chat = session(*HISTORY[:4])
    chat.remember("deliver by", "9 May", task=True)
    chat.remember("plan", "Pro")
    chat.add([*HISTORY[4:], said("user", text)])
    text = shown(chat.prompt(budget=BUDGET))
    assert [each for each in (*STANDING, "deliver by: 9 May", "plan: Pro") if each not in text] == []


@pytest.mark.parametrize("mode", ROUTES)
def test_a_question_searches_history_and_documents_on_every_route(mode):
    documents = Knowledge.from_texts(
        {"care.md": "Oil a saddle twice a year.", "tax.md": "Tax is due in April."}
    )
    text = shown(
        prompt("How much is the saddle, and how often does it need oil?", documents, routes=everywhere(mode))
    )
    assert "The saddle costs $105" in text and "Oil a saddle twice a year." in text


@pytest.mark.parametrize("thing", ["kettle", "saddle", "teapot"])
@pytest.mark.parametrize(
    "text",
    [
        "How much is the {}, and how often do I oil it?",
        "Can I afford the {} on my pay?",
        "Did I ask about a {}?",
    ],
)
def test_a_question_that_is_recalled_brings_its_answer(text, thing):
    assert f"The {thing} costs $" in shown(prompt(text.format(thing)))


@pytest.mark.parametrize(
    "text", ["violin price?", "the kettle", "book it", "why", "3", "多少钱", "退货", "我胸口疼"]
)
def test_length_alone_never_makes_small_talk(text):
    assert prompt(text).mode != "window"
    assert prompt(text).tokens > prompt(ASKED["chat"]).tokens


def test_a_yes_to_a_question_is_no_small_talk():
    offer = [*HISTORY[:-1], said("assistant", "Shall I order the piano?")]
    assert prompt("ok", history=offer).mode != "window" == prompt("ok").mode


@pytest.mark.parametrize("mode", ["window", "summary", "retrieval", "structured", "hybrid"])
def test_an_explicit_mode_is_not_routed(mode):
    for text in ASKED.values():
        asked = prompt(text, mode=mode)
        assert asked.mode == mode
        assert asked == prompt(text, mode=mode, routes=everywhere("full"), classifier=lambda *_: "recap")


def test_an_explicit_mode_keeps_its_meaning():
    sliding = prompt(ASKED["followup"], mode="window")
    assert "<context>" not in shown(sliding) and sliding.tokens > 0.9 * BUDGET
    assert len(window(prompt(ASKED["chat"], mode="window"))) >= len(window(sliding))
    assert len(window(prompt(ASKED["writing"], mode="retrieval"))) == 5
    assert shown(prompt(ASKED["chat"], mode="structured")).startswith("<context>")
