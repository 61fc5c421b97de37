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
TOASTER = ["Tell me about the toaster", "A fine choice."]
FAQ = ["如何申请退货？,七天内在订单页提交。", "发票怎么开？,随包裹寄出。", "运费多少？,满九十九元包邮。"]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def shop(request, tmp_path):
    places = {"memory": None, "sqlite": tmp_path / "chats.db"}
    place = places[request.param] if request.param in places else request.getfixturevalue("postgres_url")
    with Knowledge(place) as knowledge:
        knowledge.add_texts(SHOP)
        yield knowledge


def talk_of(*said):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(said)]


def sources_for(knowledge, *said):
    return contextmode.fit(talk_of(*said), budget=2000, mode="retrieval", knowledge=knowledge).sources


def after_the_toaster(question, knowledge):
    return sources_for(knowledge, *TOASTER, question)


def test_every_database_ranks_alike(shop):
    found = after_the_toaster("And its warranty?", shop)
    assert (found[0].headings, found[0].text) == (("Toaster", "Warranty"), "One year.")
    assert found == after_the_toaster("And its warranty?", Knowledge.from_texts(SHOP))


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
    found = after_the_toaster("When do parcels arrive in Norway?", Knowledge.from_texts(SHOP))
    assert found[0].source == "shipping.md"


@pytest.mark.parametrize("text", ["Thanks!", "谢谢", "Who won the football match?", "It is raining today."])
def test_chat_finds_nothing(text):
    assert after_the_toaster(text, Knowledge.from_texts(SHOP)) == []


def test_an_empty_question_finds_nothing():
    assert Knowledge.from_texts(SHOP).search("") == []


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("question", ["怎么退货", "鞋子不合适，我想退货"])
def test_a_tiny_base_answers(size, question):
    knowledge = Knowledge.from_texts({"faq.csv": "\n".join(["问题,答案", *FAQ[:size]])})
    assert [passage.text for passage in knowledge.search(question)] == ["七天内在订单页提交。"]
    assert knowledge.search("今天天气怎么样？") == []


HELP = {
    "How do I return an item?": "Return unused items within 30 days.",
    "When will I get my refund?": "Five days after the warehouse has the parcel.",
    "How long does delivery take?": "Three to five days.",
    "My item arrived damaged. What now?": "Send a photo, and we replace it.",
    "What does the warranty cover?": "Defects, for two years.",
    "Getting started": "Make an account.",
    "商品可以退货吗？": "签收后七天内可以无理由退货。",
    "可以开发票吗？": "请在订单页填写抬头和税号。",
    "收到的商品破损了怎么办？": "拍照联系我们，免费补发。",
    "如何查询物流？": "发货后会短信通知快递单号。",
}


@pytest.fixture(scope="module")
def help_desk():
    return Knowledge.from_texts({"help/faq.md": "".join(f"# {q}\n{a}\n" for q, a in HELP.items())})


@pytest.mark.parametrize(
    ("said", "heading"),
    [
        (["Still no refund after a week"], "When will I get my refund?"),
        (["The box was crushed and the lamp is damaged"], "My item arrived damaged. What now?"),
        (["getting started"], "Getting started"),
        (["公司报销需要发票"], "可以开发票吗？"),
        (["快递外包装破损，里面东西也碎了"], "收到的商品破损了怎么办？"),
        (["I want to return my kettle", "What is the order number?", "A-1009"], "How do I return an item?"),
        (["我要退货", "请问订单号是多少？", "A-1009"], "商品可以退货吗？"),
    ],
)
def test_a_complaint_or_a_reply_gets_its_entry_as_a_question_would(help_desk, said, heading):
    assert sources_for(help_desk, *said)[0].headings == (heading,)


@pytest.mark.parametrize(
    "text",
    [
        "How long is the Nile?",
        "How do I get to the station?",
        "Can you help me with my homework?",
        "感冒了怎么办？",
        "如何学好英语？",
    ],
)
def test_everyday_words_alone_find_nothing(help_desk, text):
    assert help_desk.search(text) == []


@pytest.mark.parametrize(
    ("about", "beside", "talk"),
    [
        (
            "The Maritime Museum has the phone number 555-0101, which is answered on weekdays.",
            "The Toy Shop is by the Maritime Museum, and has no phone.",
            ["I saw the Maritime Museum.", "Nice.", "What is its phone?"],
        ),
        (
            "航海博物馆的电话是555-0101，工作日上午九点起有人接听。",
            "玩具店的隔壁是航海博物馆，没有电话。",
            ["我去了航海博物馆。", "不错。", "它的电话是多少？"],
        ),
    ],
)
def test_a_short_text_without_a_title_is_about_what_it_opens_with(about, beside, talk):
    knowledge = Knowledge.from_texts({"p1": beside, "p2": about})
    assert sources_for(knowledge, *talk)[0].text == about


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

    messages = talk_of(*TOASTER, "And its warranty?")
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


def test_more_words_do_not_lose_the_answer(help_desk):
    question = (
        "My cousin told me about a mishap with a parcel some time ago. Can you tell me about the warranty?"
    )
    assert ("What does the warranty cover?",) in [
        passage.headings for passage in sources_for(help_desk, question)
    ]


def test_a_question_fills_its_share_of_the_budget():
    knowledge = Knowledge.from_texts({f"p{n}": f"Depot {n} stocks blue paint in tins." for n in range(200)})
    prompt = contextmode.fit(talk_of("Which depots stock paint?"), budget=600, knowledge=knowledge)
    assert prompt.tokens > 550
    three = contextmode.Policy(budget=600, passages=3)
    assert len(contextmode.fit(talk_of("Paint?"), policy=three, knowledge=knowledge).sources) == 3


def test_words_that_stand_together_as_in_the_question_win():
    knowledge = Knowledge.from_texts(
        {
            "apart": "A working group sets the capital spending of a firm.",
            "together": "A firm sets its working capital in a group spending review.",
        }
    )
    assert knowledge.search("Who sets working capital?")[0].source == "together"


def test_a_passage_that_a_reply_has_drawn_on_does_not_outshine_one_that_matches_as_well():
    told = "Otters hunt at dusk along river banks, and carry mussels to flat stones to crack them."
    knowledge = Knowledge.from_texts(
        {"told": told, "new": "Otters sleep in holts under river banks.", "other": "Herons nest in trees."}
    )
    reply = "They hunt along river banks at dusk, and carry mussels off to crack them on flat stones."
    found = sources_for(knowledge, "Tell me about otters.", reply, "What else do otters do by river banks?")
    scores = {passage.source: passage.score for passage in found}
    assert scores["new"] > 0.7 * scores["told"]


def test_short_passages_get_the_room_before_a_long_one_that_matches_no_better():
    long = "Ferry fares change with the season. " * 4 + "The harbour has a cafe and a museum. " * 5
    texts = {f"long{n}": long for n in range(4)} | {
        f"short{n}": f"Pier {n} posts ferry fares." for n in range(4)
    }
    found = contextmode.fit(
        talk_of("Ferry fares?"), budget=220, knowledge=Knowledge.from_texts(texts)
    ).sources
    assert sum(passage.source.startswith("short") for passage in found) == 4


def test_a_new_question_outweighs_the_answer_that_comes_with_it():
    texts = {
        "hours": "Doors open weekdays, closing at dusk in winter.",
        "phone": "Our phone line is 555-0100.",
    }
    said = ["Hello.", "Do you know the hours?", "Doors open weekdays until dusk. What is the phone line?"]
    assert sources_for(Knowledge.from_texts(texts | SHOP), *said)[0].source == "phone"
