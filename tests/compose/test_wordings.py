"""However a user words it, a go-ahead brings back the task, and a question finds its answer."""

import pytest
from talks import said, text_of

from contextmode import fit

BOOKINGS = {
    "en": ["Can you find me a restaurant?", "Which kind?", "Georgian.", "Will do."],
    "zh": ["帮我找一家餐馆。", "想吃什么？", "川菜。", "好的。"],
}
CHATTER = [said(("user", "assistant")[i % 2], f"The hills were green on day {i}.") for i in range(120)]


def after_booking(language, last):
    task = [said(("user", "assistant")[i % 2], text) for i, text in enumerate(BOOKINGS[language])]
    return text_of(fit([*task, *CHATTER, last], budget=500))


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", "Enough chit-chat, on with the job."),
        ("en", "Double-check my requirements."),
        ("en", "Right, I have my credit card here, so we can complete what we started."),
        ("zh", "核对一下所有信息。"),
        ("zh", "我准备付款了"),
        ("zh", "那就这样，全部落实。"),
    ],
)
def test_a_go_ahead_that_is_no_request_by_its_grammar_brings_back_the_task(language, words):
    assert BOOKINGS[language][2] in after_booking(language, words)


def test_a_courtesy_counts_for_less_than_the_question():
    history = [*CHATTER, said("user", "Wasps bother us."), said("assistant", "I see.")]
    history += [said("user", "Keys hang upstairs."), said("assistant", "I see."), *CHATTER]
    prompt = fit([*history, "Sorry to bother you, where are the keys?"], budget=400, mode="retrieval")
    wasps, _, keys = (row["score"] or 0 for row in prompt.explain(data=True)["messages"][120:123])
    assert keys > wasps


@pytest.mark.parametrize(
    ("told", "asked"),
    [
        ("We stayed at Café Zoë, near the port.", "where was cafe zoe?"),
        ("parseInvoiceTotal drops the VAT line.", "what was wrong with invoice parsing?"),
        ("parse_invoice_total drops the VAT line.", "what was wrong with parseInvoiceTotal?"),
        ("JavaScript gave us trouble.", "what about javascript?"),
        ("The colour of the sofa is ochre.", "which color did we pick?"),
        ("The radiator is broken.", "what about the raidator?"),
        ("The landlord wants more rent.", "what did the landlrd say?"),
        ("Mum was in Dundee.", "where was mother?"),
        ("我妈住在绍兴。", "我母亲在哪里？"),
    ],
)
def test_a_question_finds_another_spelling_of_its_word(told, asked):
    history = [*CHATTER, said("user", told), said("assistant", "I see."), *CHATTER, asked]
    rows = fit(history, budget=400, mode="retrieval").explain(data=True)["messages"]
    assert rows[len(CHATTER)]["fate"] == "recalled"


def test_a_word_that_the_history_holds_is_not_respelled():
    history = [said("user", "The horse was lame."), said("assistant", "I see."), *CHATTER]
    history += [said("user", "The house was sold."), said("assistant", "I see."), *CHATTER, "And the house?"]
    assert "horse" not in text_of(fit(history, budget=400, mode="retrieval"))
