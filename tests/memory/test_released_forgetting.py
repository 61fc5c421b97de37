"""What a user had forgotten under an earlier release stays forgotten.

Commit 4df2399 wrote `forgotten-in-4df2399.db.xz`, which must never be written again. It has a user and a
session for each request to forget in that commit's tests. Beside it is the text that each must hide.
"""

import json
import lzma
from pathlib import Path

import pytest
from memory_talks import ask, session

from contextmode import Policy, Store

HERE = Path(__file__).parent
CASES = [*map(json.loads, (HERE / "forgotten-in-4df2399.jsonl").read_text(encoding="utf-8").splitlines())]
NO_RULES = Policy(budget=4000, forget_by_chat=False)


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """The released file, as today's rules read it, and as it is read with none."""
    path = tmp_path_factory.mktemp("released") / "chats.db"
    path.write_bytes(lzma.decompress((HERE / "forgotten-in-4df2399.db.xz").read_bytes()))
    with Store(path, budget=4000) as store, Store(path, policy=NO_RULES) as without_rules:
        yield store, without_rules


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["request"])
def test_a_released_forgetting_holds_and_is_recorded_once_read(stores, case):
    store, without_rules = stores
    id, gone = case["session"], case["gone"]
    chat = store.session(id)
    said = json.dumps(chat.messages(), ensure_ascii=False)
    assert gone and all(text in said for text in gone)
    texts = [
        ask(chat),
        ask(store.session(f"after {id}", user=id), "What do you know about me? 你知道我的哪些事？"),
        ask(without_rules.session(id)),
        repr([chat.slots(everything=True), chat.changes()]),
    ]
    assert [text for text in gone if text in "\n".join(texts)] == []


@pytest.mark.parametrize(
    ("given", "asked", "value"),
    [
        ("My address is 12 Oak Street", "Please forget my address", "Oak"),
        ("I am thinking of quitting", "forget what I just said", "quitting"),
        ("我最近查出来有糖尿病", "我生病的事请不要记录", "糖尿病"),
    ],
)
def test_a_forgetting_is_recorded_as_it_is_stored_and_so_outlasts_the_rules(tmp_path, given, asked, value):
    with Store(tmp_path / "chats.db", budget=4000) as store:
        session(given, asked, store=store)
    with Store(tmp_path / "chats.db", policy=NO_RULES) as store:
        assert value not in ask(store.session("chat"))
        assert value in ask(session(given, asked, store=store, id="never recorded"))
