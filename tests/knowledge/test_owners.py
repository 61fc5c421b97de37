"""A source of a tenant, a user or a session is searched only for them, and erased with them."""

import json
import sys
from datetime import timedelta

import pytest
from servers import pgvector_url, postgres_url  # noqa: F401

from contextmode import ContextModeError, Knowledge, Store
from contextmode.cli import main

OWNERS = {
    "acme": {"tenant": "acme"},
    "ann": {"tenant": "acme", "user": "ann"},
    "bob": {"tenant": "acme", "user": "bob"},
    "chat": {"tenant": "acme", "session": "s1"},
    "other-ann": {"tenant": "other", "user": "ann"},
}
QUESTION = "When is the refund paid?"


def filled(knowledge):
    knowledge.add_texts({"shared": "The refund is paid on Monday."})
    for name, owner in OWNERS.items():
        knowledge.for_owner(**owner).add_texts({name: f"The refund is paid by {name}."})
    return knowledge


def found(passages):
    return {passage.source for passage in passages}


def left(knowledge):
    return {source for owner in OWNERS.values() for source in knowledge.for_owner(**owner).sources()}


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    return tmp_path / "a.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def knowledge(place):
    with Knowledge(place) as knowledge:
        yield filled(knowledge)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["contextmode", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == 0, err
        return out

    return run


def test_an_owner_finds_its_own_sources_and_the_wider_ones(knowledge):
    acme = knowledge.for_owner(tenant="acme")
    for view, sources in [
        (knowledge, {"shared"}),
        (acme, {"shared", "acme"}),
        (acme.for_owner(user="ann"), {"shared", "acme", "ann"}),
        (acme.for_owner(user="ann", session="s1"), {"shared", "acme", "ann", "chat"}),
        (knowledge.for_owner(tenant="other", user="ann"), {"shared", "other-ann"}),
        (knowledge.for_owner(user="ann", session="s1"), {"shared"}),
    ]:
        assert found(view.search(QUESTION, 10)) == sources


def test_a_session_searches_as_its_tenant_its_user_and_itself(knowledge):
    with Store(budget=2000, mode="retrieval", knowledge=knowledge, tenant="acme") as store:
        for name, user, sources in [
            ("s1", "ann", {"ann", "chat"}),
            ("s2", "bob", {"bob"}),
            ("s3", None, set()),
        ]:
            store.session(name, user=user).add([{"role": "user", "content": QUESTION}])
            chat = store.session(name)
            assert found(chat.prompt(at=1).sources) == {"shared", "acme", *sources}
            assert found(chat.prompt().sources) == {"shared", "acme", *sources}


def test_others_documents_change_no_result_and_no_score(knowledge):
    ann = knowledge.for_owner(**OWNERS["ann"])
    before = ann.search(QUESTION, 10)
    knowledge.for_owner(**OWNERS["bob"]).add_texts(
        {f"{n}.md": "The refund is paid late." for n in range(300)}
    )
    assert ann.search(QUESTION, 10) == before


def test_a_name_stands_for_the_narrowest_owners_source(knowledge):
    ann, bob = (knowledge.for_owner(**OWNERS[name]) for name in ("ann", "bob"))
    for view, fee in ((knowledge, "five"), (ann, "two")):
        view.add_texts({"terms.md": f"# Chapter 4\n\nThe fee is {fee} euros."})
    for question in ("What is the fee?", "Summarise chapter 4"):
        assert [passage.text for passage in ann.search(question)] == ["The fee is two euros."]
        assert [passage.text for passage in bob.search(question)] == ["The fee is five euros."]
    assert (bob.remove("terms.md"), ann.remove("terms.md")) == (0, 1)
    assert ann.search("What is the fee?")[0].text == "The fee is five euros."


def test_the_document_is_the_sessions_own(knowledge):
    assert found(knowledge.for_owner(**OWNERS["chat"]).search("Summarise the document")) == {"chat"}


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_vectors_are_compared_only_with_what_the_owner_sees(database, request, tmp_path):
    def embedder(texts):
        return [["refund" in text or "money" in text, "late" in text, 0.1] for text in texts]

    place = tmp_path / "a.db" if database == "sqlite" else request.getfixturevalue("pgvector_url")
    with Knowledge(place, embedder=embedder) as knowledge:
        knowledge.for_owner(user="bob").add_texts({f"{n}": "A refund." for n in range(60)})
        knowledge.for_owner(user="ann").add_texts({"own": "A refund is never late."})
        assert knowledge.wait()
        assert found(knowledge.for_owner(user="ann").search("Where is my money?")) == {"own"}
        assert knowledge.search("Where is my money?") == []


def talk(store):
    for name, user in (("s1", "ann"), ("s2", "bob")):
        store.session(name, user=user).add([{"role": "user", "content": "Hello."}])


@pytest.mark.parametrize("is_in_the_stores_database", [False, True])
@pytest.mark.parametrize(
    ("erase", "gone"),
    [
        (lambda store: store.erase("s1"), {"chat"}),
        (lambda store: store.erase(user="ann"), {"ann", "chat"}),
        (lambda store: store.prune(timedelta()), {"chat"}),
        (lambda store: store.for_tenant("third").erase(user="ann"), set()),
    ],
)
def test_sources_are_erased_with_their_owner(knowledge, place, erase, gone, is_in_the_stores_database):
    where = {"location": place} if is_in_the_stores_database else {"knowledge": knowledge}
    with Store(tenant="acme", **where) as store:
        talk(store)
        erase(store)
    assert left(knowledge) == OWNERS.keys() - gone


def test_the_session_commands_export_and_erase_the_owners_sources(knowledge, place, run):
    def exported(*choice):
        lines = map(json.loads, run("sessions", "export", "--db", place, *choice).splitlines())
        return {line.get("name") or line["source"] for line in lines if "passages" in line}

    with Store(place, tenant="acme") as store:
        talk(store)
    assert exported("--tenant", "acme") == {"acme", "ann", "bob", "chat"}
    assert exported("--tenant", "acme", "--user", "ann") == {"ann", "chat"}
    assert exported("s2") == set()
    run("sessions", "erase", "--db", place, "--tenant", "acme", "--user", "bob")
    run("sessions", "prune", "--db", place, "--older-than", "0m")
    assert left(knowledge) == {"acme", "ann", "other-ann"}


def test_erasing_a_tenant_takes_its_users_and_sessions_sources(knowledge):
    assert knowledge.for_owner(tenant="acme").erase() == 4
    assert (left(knowledge), [*knowledge.sources()]) == ({"other-ann"}, ["shared"])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda knowledge: knowledge.for_owner(user=None),
        lambda knowledge: knowledge.for_owner(user=""),
        lambda knowledge: knowledge.for_owner(session=7),
        lambda knowledge: knowledge.erase(),
    ],
)
def test_a_missing_owner_is_an_error_and_never_everyone(mistake):
    with pytest.raises(ContextModeError, match=r"Give|must be a name|Say whose"):
        mistake(Knowledge())


@pytest.mark.parametrize("owner", [None, "quentin"])
def test_no_word_of_what_is_removed_stays_on_disk(tmp_path, owner):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.iterdir())

    with Knowledge(tmp_path / "a.db") as knowledge:
        view = knowledge.for_owner(user=owner) if owner else knowledge
        knowledge.add_texts({"other.md": "We open at nine."})
        view.add_texts({"payslip.md": "# Bonus\n\nThe password is zyxwvut."})
        view.add_texts({"payslip.md": "# Bonus\n\nThe password is qponmlk."})
        assert b"qponmlk" in on_disk()
        view.remove("payslip.md")
        assert not [
            word for word in (b"yxwvut", b"ponmlk", b"payslip", b"Bonus", b"quentin") if word in on_disk()
        ]
        assert found(knowledge.search("When do you open?")) == {"other.md"}


def test_an_export_keeps_the_owners(knowledge, place, run, tmp_path):
    (tmp_path / "all.jsonl").write_text(run("sessions", "export", "--db", place))
    run("sessions", "import", tmp_path / "all.jsonl", "--db", tmp_path / "b.db")
    with Knowledge(tmp_path / "b.db") as copy:
        assert [*copy.sources()] == ["shared"]
        assert [[*copy.for_owner(**owner).sources()] for owner in OWNERS.values()] == [[n] for n in OWNERS]


def test_the_commands_take_an_owner(run, tmp_path):
    (tmp_path / "cv.md").write_text("Ann speaks Basque.")
    db, ann = ("--db", tmp_path / "a.db"), ("--user", "ann")
    run("knowledge", "add", tmp_path / "cv.md", *db, *ann)
    for command in (["list"], ["search", "Who speaks Basque?"]):
        assert "cv.md" in run("knowledge", *command, *db, *ann)
        assert "cv.md" not in run("knowledge", *command, *db)
    assert run("knowledge", "remove", "cv.md", *db, *ann) == "Sources removed: 1.\n"
    run("knowledge", "add", tmp_path / "cv.md", *db, *ann)
    assert run("knowledge", "erase", *db, *ann) == "Sources removed: 1.\n"
