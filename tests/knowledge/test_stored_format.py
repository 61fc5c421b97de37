"""A knowledge base that a release wrote opens in every later one. Never write a `format-N.db` again."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from servers import postgres_url  # noqa: F401

from contextmode import Knowledge
from contextmode.stores.database import Schema


def copied(name, folder):
    return shutil.copy(Path(__file__).with_name(name), folder)


def in_postgres(file, url):
    """The same rows, in the tables that the first release made there."""
    from contextmode.knowledge.postgres import _VERSION_1
    from contextmode.stores.postgres_database import PostgresDatabase

    with (
        closing(PostgresDatabase(url, Schema("knowledge", [_VERSION_1]))) as new,
        closing(sqlite3.connect(file)) as old,
    ):
        new.query("DELETE FROM contextmode_index")
        for table in ("index", "sources", "passages", "keys"):
            for row in old.execute(f"SELECT * FROM contextmode_{table}"):
                new.query(f"INSERT INTO contextmode_{table} VALUES ({','.join('?' * len(row))})", row)
    return url


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_the_first_format_opens_whole_stays_shared_and_takes_more(database, request, tmp_path):
    place = copied("format-1.db", tmp_path)
    if database == "postgres":
        place = in_postgres(place, request.getfixturevalue("postgres_url"))
    with Knowledge(place, create=False) as knowledge:
        knowledge.add_texts({"hours.md": "We open at nine."})
        ann = knowledge.for_owner(tenant="acme", user="ann")
        ann.add_texts({"cv.md": "Ann speaks Basque."})
        for view in (knowledge, ann):
            found = view.search("Are broken goods replaced?")[0]
            assert (found.text, found.headings) == ("Broken goods are replaced free of charge.", ("Returns",))
            assert view.search("偏远地区要几天？")[0].source == "配送.md"
        assert ann.erase() == 1
        assert knowledge.sources() == {"hours.md": 1, "returns.md": 1, "配送.md": 1}


@pytest.mark.parametrize("is_indexed_anew", [False, True])
def test_the_second_format_keeps_owners_pages_summaries_and_vectors(tmp_path, is_indexed_anew):
    asked = []

    def embedder(texts):
        asked.extend(texts)
        return [["replace" in text or "swap" in text, "deposit" in text, 0.1] for text in texts]

    embedder.model = "fixture"
    place = copied("format-2.db", tmp_path)
    if is_indexed_anew:
        with closing(sqlite3.connect(place)) as connection, connection:
            connection.execute("UPDATE contextmode_index SET version = 'other terms'")
    with Knowledge(place, create=False, embedder=embedder, summariser=asked.append) as knowledge:
        acme = knowledge.for_owner(tenant="acme")
        acme.add_texts({"rules.md": RULES})
        assert knowledge.wait()
        assert not [text for text in asked if "Rule 1" in text or "Broken goods" in text]
        assert knowledge.search("Can I swap it?")[0].source == "returns.md"
        assert acme.for_owner(user="ann").search("Where is my deposit?")[0].page == 2
        assert knowledge.for_owner(session="s1").search("偏远地区要几天？")[0].source == "配送.md"
        assert "配送.md" not in {passage.source for passage in acme.search("偏远地区要几天？")}


RULES = "# Chapter 1\n\n" + "".join(f"Rule {n} keeps the house quiet at night.\n\n" for n in range(60))
