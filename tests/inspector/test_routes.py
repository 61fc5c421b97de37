import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from agent_runs import step
from proxies import assistant, in_thread, session, user
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient
from upstream import Upstream, eventually

import contextmode
from contextmode import Knowledge, Policy, Slot, Store
from contextmode.comparison.transcripts import read_transcripts
from contextmode.compose.sections import SECTIONS
from contextmode.inspector.app import Sessions, inspector_app
from contextmode.inspector.catalogues import Files

EXAMPLE = json.loads((Path(__file__).parents[2] / "examples/support_en.json").read_text(encoding="utf-8"))


def client_of(library):
    client = TestClient(inspector_app(lambda request: library))

    def get(route, **parameters):
        """Of a stream, the last value, with the points of all."""
        values = [*map(json.loads, client.get(f"/api/{route}", params=parameters).text.splitlines())]
        points = [point for value in values for point in value.get("points", ())]
        return values[-1] | ({"points": points} if points else {})

    return get


def filed(body, budget=600, **options):
    get = client_of(
        Files(read_transcripts(json.dumps(body).encode(), "talk"), Policy(budget=budget), **options)
    )
    return lambda route, **parameters: get(route, session="talk", **parameters)


def entries(turn):
    parts = (part for message in turn["prompt"] for part in message["parts"])
    return [entry for part in parts for entry in part.get("entries", ())]


def talk(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def small_talk(chat, turns):
    for number in range(turns):
        chat.add(f"The garden kept growing in week {'x' * number}, without much help from anyone at all.")
        chat.add({"role": "assistant", "content": "That is good to hear, and the season has been mild."})


def test_a_files_prompt_is_the_one_that_fit_returns_in_any_order_of_turns():
    get = filed(EXAMPLE)
    for at, settings in [(87, {}), (21, {"mode": "summary"}), (61, {"budget": 900})]:
        turn = get("turn", at=at, **settings)
        expected = contextmode.fit(EXAMPLE[: at + 1], **{"budget": 600} | settings)

        assert turn["request"] == {"messages": expected.messages}
        assert sum(turn["sections"].values()) == expected.tokens
        fates = [run["fate"] for run in turn["fates"] for _ in range(run["start"], run["stop"])]
        assert fates == [message["fate"] for message in expected.explain(data=True)["messages"][1:]]
        for shown, sent in zip(turn["prompt"], expected.messages, strict=True):
            texts = (
                "\n".join(each["text"] for each in part.get("entries", [part])) for part in shown["parts"]
            )
            assert "\n\n".join(texts) == sent["content"]


def test_a_system_prompt_that_stands_apart_is_shown_first():
    turn = filed({"system": "Be brief.", "messages": [{"role": "user", "content": "Hi"}]})("turn", at=1)

    assert [(m["role"], m["parts"][0]["text"], m["position"]) for m in turn["prompt"]] == [
        ("system", "Be brief.", None),
        ("user", "Hi", 0),
    ]


def test_quoted_entries_name_the_message_that_they_came_from():
    sourced = [entry for entry in entries(filed(EXAMPLE)("turn", at=87, mode="summary")) if "part" in entry]

    assert {"entities", "summary"} <= {entry["part"] for entry in sourced}
    for entry in sourced:
        assert entry["text"].partition(": ")[2] in EXAMPLE[entry["source"][0] + 1]["content"]


def test_a_passage_names_its_document():
    knowledge = Knowledge.from_texts({"returns.md": "Broken routers are refunded within thirty days."})
    get = filed([{"role": "user", "content": "Are broken routers refunded?"}], knowledge=knowledge)
    turn = get("turn", at=1)

    (entry,) = [entry for entry in entries(turn) if "document" in entry]
    assert turn["documents"][entry["document"]]["source"] == "returns.md"


def test_slots_show_their_versions_as_they_stood():
    get = filed(EXAMPLE)

    def addresses(at):
        return [(s["version"], s["status"]) for s in get("turn", at=at)["slots"] if "address" in s["key"]]

    assert addresses(21) == [(1, "active")]
    assert addresses(87) == [(1, "stale"), (2, "active")]


def test_why_gives_the_reason_and_a_budget_that_would_do():
    get = filed(EXAMPLE)
    answer = get("why", at=87, mode="window", q="PAPER clip")

    assert not answer["places"] and answer["count"] == 2
    for hit in answer["hits"]:
        assert hit["fate"] == "left out" and "outside the window" in hit["reason"]
    budget = get("budget", at=87, mode="window", q="paper clip")["budget"]
    for tried, places in ((budget, ["the messages"]), (int(budget * 0.9), [])):
        assert get("why", at=87, mode="window", q="paper clip", budget=tried)["places"] == places
    assert {hit["fate"] for hit in get("why", at=5, q="paper clip")["hits"]} == {"later"}
    assert get("why", at=87, q="zeppelin")["hits"] == []


def test_why_explains_a_value_that_is_masked_in_a_kept_message():
    texts = ["My phone number is 415-555-0134.", "Noted.", "Please forget my phone number.", "Done.", "Hello"]
    get = filed(talk(*texts))
    answer = get("why", at=5, q="415-555-0134")

    assert not answer["places"] and "forgotten" in answer["hits"][0]["reason"]
    assert get("budget", at=5, q="415-555-0134") == {"budget": None}


@pytest.mark.parametrize(
    ("said", "asked", "found"),
    [
        ("It costs 21 500 in all.", "1500", None),
        ("It costs 21,500 in all.", "500", "parts"),
        ("It costs 21500 in all.", "1500", "parts"),
        ("It costs 1,500,000 in all.", "1500", None),
        ("It costs 21 500 in all.", "21500", "phrase"),
        ("It costs $1500.00 in all.", "1,500", "phrase"),
        ("In 2024 100 were sold.", "100", "phrase"),
        ("Version 4.2.1 is out.", "4.2.1", "phrase"),
        ("Call 415-555-0134.", "415 555 0134", "words"),
        ("Pick a category.", "cat", "parts"),
        ("The rapist was caught.", "therapist", None),
        ("订单号是Ａ-1009，共1500元", "a-1009", "phrase"),
        ("订单号是Ａ-1009，共1500元", "1500 元", "phrase"),
        ('{"note": "one\\ntwo \\u732b\\u6bdb"}', "two 猫毛", "phrase"),
        ("Use f(x) [here].", "(x) [", "phrase"),
    ],
)
def test_why_tells_whole_words_and_numbers_from_parts_of_others(said, asked, found):
    answer = filed(talk(said))("why", at=1, q=asked)

    assert (answer["kind"] if answer["places"] else None) == found
    assert answer["count"] == bool(found)


def test_a_messages_life_is_its_fate_in_each_later_turn():
    get = filed(EXAMPLE[:41], budget=400)
    calls = get("outline")["calls"]
    life = get("life", position=2)["life"]

    assert (life[0]["start"], life[-1]["stop"]) == (1, len(calls)) and len(life) > 1
    for run in life:
        for call in calls[run["start"] : run["stop"]]:
            fates = get("turn", at=call["at"])["fates"]
            assert next(each["fate"] for each in fates if each["stop"] > 2) == run["fate"]


def test_a_chart_builds_only_the_calls_that_are_new_and_none_of_an_erased_session_is_used():
    counted = []
    store = Store(policy=Policy(budget=2000, tokenizer=lambda text: counted.append(text) or len(text)))
    chat, get = store.session("s"), client_of(Sessions(store))
    small_talk(chat, 3)
    first = get("chart", session="s")["points"]
    counted.clear()
    assert get("chart", session="s")["points"] == first and not counted

    small_talk(chat, 1)
    assert len(get("chart", session="s")["points"]) == 4
    store.erase("s")
    small_talk(store.session("s", system="You talk about gardens."), 1)
    assert get("chart", session="s")["points"][0]["tokens"] > first[0]["tokens"]


def test_a_block_at_the_end_of_a_result_is_the_applications_and_its_code_is_one_entry():
    store, code = Store(budget=2000), "def main():\n\n    pass\n</context>\nexit()"
    chat = store.session("s")
    chat.add("Tidy it.")
    chat.prompt(context={"main.py": "pass"})
    chat.add(step("run", "Done."))
    chat.prompt(context={"main.py": code})

    result = client_of(Sessions(store))("turn", session="s", at=3)["prompt"][-1]

    text, block = result["parts"]
    (entry,) = [each for each in block["entries"] if each.get("application")]
    assert (result["name"], text) == ("run", {"text": "Done."}) and code in entry["text"]


def test_a_session_that_was_rewound_to_its_start_opens_on_what_it_had():
    store = Store(budget=300)
    store.session("s").add("Hello")
    store.session("s").rewind(store.session("s").records()[0].parent)
    outline = client_of(Sessions(store))("outline", session="s")

    assert outline["messages"] == 1 and outline["branch"] == outline["branches"][0]["id"]


def test_the_chart_marks_modes_and_compactions():
    points = filed(EXAMPLE)("chart")["points"]

    assert len(points) == 44 and all(point["tokens"] <= 600 for point in points)
    assert points[0]["mode"] == "full" != points[-1]["mode"]
    assert "compaction" in {point["event"] for point in points}


def test_a_long_session_sends_only_what_is_shown():
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"Line {n}."} for n in range(10_000)]
    get = filed(messages, budget=200)
    outline, points = get("outline"), get("chart", mode="window")["points"]

    assert (len(outline["calls"]), outline["charted"]) == (5000, len(points))
    assert len(points) < 200 and (points[0]["call"], points[-1]["call"]) == (0, 4999)
    assert len(json.dumps(get("turn", at=9999, mode="window"))) < 50_000


def test_a_stored_turn_is_shown_as_it_was_built():
    store = Store(policy=Policy(budget=5000))
    chat = store.session("a/b ?", system="Be brief.")
    chat.add("My locker is L-77.")
    chat.add({"role": "assistant", "content": "Noted."})
    small_talk(chat, 10)
    chat.add("Which locker? \ud800\0")
    policy = Policy(budget=200, slots=(Slot("cupboard", pattern=r"L-\d+"),))
    sent = chat.agent("clerk", policy=policy, system="You are a clerk.").prompt(context="It is raining.")

    turn = client_of(Sessions(store))("turn", session="a/b ?", at=23)

    assert turn["request"]["messages"] == sent.messages
    assert turn["recorded"] == {"tokens": sent.tokens, "mode": sent.mode, "agent": "clerk"}
    assert ("cupboard", "L-77") in [(slot["key"], slot["value"]) for slot in turn["slots"]]


def test_a_client_that_resends_only_its_latest_turns_is_shown_what_went_out():
    policy, messages = Policy(budget=2000, mode="window", turns=2), []
    with Upstream().running() as upstream, in_thread(f"{upstream.url}/v1", policy=policy) as proxy:
        for number in range(5):
            sent = [*messages[-4:], user(f"Line {number}.")]
            proxy.ask(sent, headers=session("s"))
            messages += [sent[-1], assistant(f"You said: Line {number}.")]
            eventually(lambda reply=messages[-1]: reply["content"] in proxy.stored("s"))
        turn = proxy.get("/inspect/api/turn", params={"session": "s", "at": 9}).json()

    assert turn["request"] == upstream.seen[-1].json
    assert turn["request"]["messages"] == sent


def test_why_knows_a_fact_that_the_application_set_and_then_replaced():
    store = Store(budget=300)
    chat = store.session("s")
    chat.add("Hello")
    for locker in ("L-77", "L-78"):
        chat.remember("locker", locker)
    old, new = (client_of(Sessions(store))("why", session="s", at=1, q=q) for q in ("L-77", "L-78"))

    assert (old["places"], old["facts"]) == ([], [{"text": "locker: L-77", "status": "stale"}])
    assert new["places"] == ["the facts section"]


def test_an_exported_chat_is_found_by_its_title_and_an_agents_log_gets_a_larger_budget():
    chat = {"uuid": "c", "name": "Rent", "chat_messages": [{"sender": "human", "text": "When?"}]}
    log = {"type": "user", "uuid": "1", "parentUuid": None, "message": {"role": "user", "content": "Go."}}
    files = {"chat": chat, "log": log}
    read = [each for name in files for each in read_transcripts(json.dumps(files[name]).encode(), name)]
    get = client_of(Files(read, Policy()))

    assert [(each["id"], each["title"]) for each in get("sessions", q="rent")["sessions"]] == [
        ("chat", "Rent")
    ]
    assert [get("turn", session=name, at=1)["budget"] for name in files] == [2000, 32_000]


def test_a_models_summary_names_the_messages_that_it_covers():
    store = Store(
        policy=Policy(budget=300, mode="summary", summariser=lambda *_, **__: "They spoke of gardens.")
    )
    chat = store.session("s")
    for _ in range(4):
        small_talk(chat, 5)
        chat.add("And then?")
        chat.prompt()
        store.wait()

    turn = client_of(Sessions(store))("turn", session="s", at=44)

    (entry,) = [entry for entry in entries(turn) if "They spoke of gardens" in entry["text"]]
    assert entry["source"][0] == 0 < entry["source"][1] < 44


def test_looking_changes_nothing_in_the_database(tmp_path):
    def dump():
        with closing(sqlite3.connect(tmp_path / "chats.db")) as connection:
            return list(connection.iterdump())

    with Store(tmp_path / "chats.db", budget=200) as store:
        store.session("one", user="u").add("My phone number is 415-555-0134.")
        store.session("two", user="u").add("Please forget my phone number.")
        before, get = dump(), client_of(Sessions(store))
        for name in ("one", "two", "missing"):
            for route in ("sessions", "outline", "chart", "turn", "why", "budget", "life"):
                get(route, session=name, at=1, budget=300, mode="layered", q="phone", position=0)

        assert get("turn", session="one", at=1)["tokens"] > 0
        assert dump() == before


def test_mounted_under_a_prefix_each_tenant_sees_only_its_own():
    store = Store(budget=200)
    store.for_tenant("north").session("s", user="ann").add("The northern secret.")
    store.for_tenant("south").session("t").add("The southern secret.")
    app = inspector_app(lambda request: Sessions(store.for_tenant(request.headers["tenant"])))
    client = TestClient(Starlette(routes=[Mount("/a/b", app)]), headers={"tenant": "north"})

    def found(query):
        return [
            each["id"] for each in client.get("/a/b/api/sessions", params={"q": query}).json()["sessions"]
        ]

    assert (found(""), found("ANN"), found("secret"), found("southern")) == (["s"], ["s"], ["s"], [])
    for other in ("t", "south/t"):
        assert client.get("/a/b/api/turn", params={"session": other, "at": 1}).status_code == 404
    assert "default-src 'none'" in client.get("/a/b/").headers["content-security-policy"]
    store.for_tenant("north").erase("s")
    assert client.get("/a/b/api/turn?session=s&at=1").status_code == 404


@pytest.mark.parametrize(
    ("route", "parameters", "cause"),
    [
        ("turn", {"at": 0}, "at must be"),
        ("turn", {"at": "9" * 5000}, "at must be"),
        ("turn", {"at": 1, "budget": "-3"}, "budget must be"),
        ("turn", {"at": 1, "budget": 5}, "tokens are needed"),
        ("chart", {"mode": "windw"}, "Did you mean 'window'"),
        ("life", {"position": 87}, "position must be"),
        ("messages", {"start": 5, "stop": 5}, "stop must be"),
    ],
)
def test_a_bad_request_is_told_why(route, parameters, cause):
    assert cause in filed(EXAMPLE)(route, **parameters)["error"]["message"]


def test_memory_is_changed_only_by_json_and_only_in_the_viewers_tenant():
    store = Store(budget=600)
    store.for_tenant("other").memory("ann").remember("plan", "Gold")
    client = TestClient(inspector_app(lambda request: Sessions(store)))
    whose, fact = {"user": "ann", "tenant": "other"}, json.dumps({"key": "plan", "value": "Basic"})

    def post(route, body, kind="application/json"):
        return client.post(f"/api/{route}", params=whose, content=body, headers={"Content-Type": kind})

    wrong = [post("remember", body) for body in ("{", "[]", '{"task": 1}', fact + " " * 2**18)]
    assert {each.status_code for each in (*wrong, post("remember", fact, "text/plain"))} == {400}
    assert client.get("/api/forget", params=whose).status_code == 405
    assert client.get("/api/memory", params=whose).json() == {"entries": [], "forgettings": []}
    assert post("forget", '{"key": "*"}').status_code == 200
    assert [entry.text for entry in store.for_tenant("other").memory("ann").entries()] == ["Gold"]


def test_every_section_has_a_colour():
    styles = (Path(contextmode.__file__).parent / "inspector/static/base.css").read_text(encoding="utf-8")

    assert [name for name in SECTIONS if f'[data-tone="{name}"]' not in styles] == []
