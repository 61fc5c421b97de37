"""Search gives the same passages in memory, in SQLite and in PostgreSQL."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from servers import postgres_url  # noqa: F401
from typer.testing import CliRunner

import contextmode
from contextmode import ContextModeError, Knowledge, Passage
from contextmode.cli import app

SHOP = {
    "kettle.md": "# Kettle\n## Price\nIt costs 30 dollars.\n## Warranty\nTwo years, against leaks.",
    "toaster.md": "# Toaster\n## Price\nIt costs 45 dollars.\n## Warranty\nOne year.",
    "shipping.md": "Parcels to Norway arrive in five days.",
}
FAQ = ["如何申请退货？,七天内在订单页提交。", "发票怎么开？,随包裹寄出。", "运费多少？,满九十九元包邮。"]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def shop(request, tmp_path):
    places = {"memory": None, "sqlite": tmp_path / "chats.db"}
    place = places[request.param] if request.param in places else request.getfixturevalue("postgres_url")
    with Knowledge(place) as knowledge:
        knowledge.add_texts(SHOP)
        yield knowledge


def after_the_toaster(question):
    return [("user", "Tell me about the toaster"), ("assistant", "A fine choice."), ("user", question)]


def test_every_database_ranks_alike(shop):
    turns = after_the_toaster("And its warranty?")
    found = shop.passages_for(turns)
    assert (found[0].headings, found[0].text) == (("Toaster", "Warranty"), "One year.")
    assert found == Knowledge.from_texts(SHOP).passages_for(turns)


def test_a_source_is_replaced_and_removed(shop):
    shop.add_texts({"shipping.md": "Parcels to Chile arrive in nine days."})
    assert shop.search("Norway") == []
    assert [passage.source for passage in shop.search("Chile")] == ["shipping.md"]
    assert (shop.remove("shipping.md"), shop.remove("shipping.md")) == (1, 0)
    assert shop.search("Chile") == []
    assert shop.sources() == {"kettle.md": 2, "toaster.md": 2}


def test_odd_characters_and_query_syntax_are_text(shop):
    shop.add_texts({"o'dd\0\ud800": "Code Ａ-１００９ \0 \ud800 here"})
    assert shop.search('"a-1009" OR * \\\0')[0].text == "Code Ａ-１００９ \0 \ud800 here"


def test_threads_write_and_search_at_once(shop):
    def add_and_find(number):
        shop.add_texts({f"note{number}": f"Coupon X{number} is valid."})
        return shop.search(f"X{number}")[0].source

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_and_find, range(12))) == [f"note{number}" for number in range(12)]


def test_a_new_subject_wins_over_the_old():
    found = Knowledge.from_texts(SHOP).passages_for(after_the_toaster("When do parcels arrive in Norway?"))
    assert found[0].source == "shipping.md"


@pytest.mark.parametrize(
    "text", ["Thanks!", "谢谢", "Who won the football match?", "It is raining today.", ""]
)
def test_chat_finds_nothing(text):
    assert Knowledge.from_texts(SHOP).passages_for(after_the_toaster(text)) == []


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("question", ["怎么退货", "鞋子不合适，我想退货"])
def test_a_tiny_base_answers(size, question):
    knowledge = Knowledge.from_texts({"faq.csv": "\n".join(["问题,答案", *FAQ[:size]])})
    assert [passage.text for passage in knowledge.search(question)] == ["七天内在订单页提交。"]
    assert knowledge.search("今天天气怎么样？") == []


def test_an_index_of_other_terms_is_rebuilt(tmp_path, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("contextmode.knowledge.entries.terms", lambda text: ["other"])
        with Knowledge(tmp_path / "k.db") as knowledge:
            knowledge.add_texts(SHOP)
    with closing(sqlite3.connect(tmp_path / "k.db")) as connection, connection:
        connection.execute("UPDATE contextmode_index SET version = 'older'")
    with Knowledge(tmp_path / "k.db") as knowledge:
        assert knowledge.search("Norway")[0].source == "shipping.md"


def test_a_function_is_a_retriever_and_is_given_the_subject():
    queries = []

    def retriever(query):
        queries.append(query)
        return [{"text": "One year.", "source": "wiki", "score": 0.5}]

    messages = [{"role": role, "content": text} for role, text in after_the_toaster("And its warranty?")]
    prompt = contextmode.fit(messages, budget=500, knowledge=retriever)
    assert queries == ["Tell me about the toaster\nAnd its warranty?"]
    assert list(prompt.sources) == [Passage("One year.", "wiki", score=0.5)]
    with pytest.raises(ContextModeError, match="must return a list"):
        contextmode.fit(messages, budget=500, knowledge=lambda query: "One year.")


def test_the_commands_add_list_search_and_remove(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["knowledge", *arguments, "--db", str(tmp_path / "k.db")]).stdout

    (tmp_path / "help").mkdir()
    (tmp_path / "help/shipping.md").write_text("Norway takes \x1b[2J five days.")
    assert "Passages: 1." in run("add", str(tmp_path / "help"))
    assert json.loads(run("list", "--json")) == {"help/shipping.md": 1}
    assert "Norway takes \\u001b[2J five days." in run("search", "Norway")
    assert "Sources removed: 1." in run("remove", "help/")
    assert run("list") == ""
