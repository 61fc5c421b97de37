"""Every reader of raw text, and texts that make patterns work hard. The speed benchmark uses both."""

from datetime import date

from contextmode import Policy, fit
from contextmode.memory import statements, values, voice
from contextmode.search import query
from contextmode.text import (
    entities,
    intents,
    lists,
    quoting,
    requests,
    sentences,
    terms,
    things,
    times,
)
from contextmode.text.counting import counter_for
from contextmode.text.shorten import key_values, shorten, shorten_arguments

COUNTER = counter_for(Policy())


def conversation(text):
    """The text in every role, far enough back to be searched, summarised and pointed at."""
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": text}}
    return [
        {"role": "user", "content": text, "created_at": "2024-02-29T12:00:00Z"},
        {"role": "assistant", "content": text, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": text},
        *[{"role": role, "content": "Lovely weather here. " * 10} for role in ("assistant", "user")] * 8,
        {"role": "assistant", "content": text},
        {"role": "user", "content": f"What about the first one? {text[:40]}"},
    ]


READERS = {
    "entities": entities.entities,
    "periods": lambda text: times.periods(text, date(2024, 2, 29)),
    "sentences": sentences.sentences,
    "terms": terms.terms,
    "query": query.read_query,
    "statements": lambda text: [*statements.statements(voice.own_words(text))],
    "values": values.values_in,
    "requests": requests.asks_to_erase,
    "intents": lambda text: (intents.looks_back(text), intents.stated_intent(text)),
    "things": lambda text: (things.pointers(text), things.brought_up(text, text), things.recommended(text)),
    "lists": lists.listed,
    "quoting": lambda text: quoting.quoted(quoting.without_blocks(text)),
    "ids": key_values,
    "shorten": lambda text: (shorten(text, 20, COUNTER), shorten_arguments(text, 20, COUNTER)),
    "fit": lambda text: fit(conversation(text), budget=600),
}

PIECES = [
    *"aA1 \n\t.,:-/@#$*_`'\"\\([{<?\x00\ud800İß²１，。一十市😀",
    *("a ", "a.", "a-", "A ", "1 ", "1,", "1.", "1-", "1:", ". ", "Ab ", "a@", "**a"),
    *("- a\n", "1. a\n", "> a\n"),
    *("```\n", "\x1b[", '{"id":', "[1,", "id=1 ", "http://a.b/", "<context>\n# Task\n", "</context>"),
    *("$1 ", "May 3 ", "2023-05-03 ", "9999 years ago ", "at 3pm ", "1 Main Street, ", "order A-1009 "),
    *("my a is ", "I want ", "not ", "forget ", "thanks ", "the first ", "we have a, ", "a and "),
    *("我的", "改成", "三千", "5月3日", "下周", "1元", "文三路9号", "第一个", "忘掉", "有甲、"),
]  # fmt: skip
