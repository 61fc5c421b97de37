"""However a user words it, a go-ahead brings back the task, and a question finds its answer."""

import pytest
from talks import said, text_of

from contextmode import fit
from contextmode.search.query import read_query, vagueness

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


def test_a_short_message_on_the_present_topic_is_not_vague():
    assert vagueness("Lock it in.", "The lighthouse is open in summer.") > 0.5
    assert vagueness("A lighthouse, lovely.", "The lighthouse is open in summer.") == 0
    assert vagueness("灯塔真漂亮。", "灯塔夏天开放。") == 0


@pytest.mark.parametrize(
    ("wrapped", "bare"),
    [
        ("Sorry to bother you, quick question: where is the key? Thanks a lot!", "where is the key?"),
        ("I was wondering, where is the key, if you don't mind?", "where is the key?"),
        ("不好意思打扰一下，钥匙在哪里？谢谢啦", "钥匙在哪里？"),
    ],
)
def test_courtesies_are_not_searched_for(wrapped, bare):
    assert read_query(wrapped).weights == read_query(bare).weights
    assert read_query(wrapped).asked == read_query(bare).asked


@pytest.mark.parametrize(
    ("question", "word"),
    [
        ("What was my question about taxes, again?", "question"),
        ("Why was I sorry last week, about the dog?", "sorri"),
        ("Sorry, thanks.", "sorri"),
    ],
)
def test_the_same_words_count_where_they_are_the_subject(question, word):
    assert word in read_query(question).weights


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
