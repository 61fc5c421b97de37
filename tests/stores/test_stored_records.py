"""Format 1b: the tables of format 1, with more sorts of record. Never write its fixtures again."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from contextmode import Knowledge, Store


@pytest.fixture(scope="module", params=["database", "export"])
def place(request, tmp_path_factory):
    place, fixture = tmp_path_factory.mktemp("stored") / "old.db", Path(__file__).with_name("format-1b.db")
    if request.param == "database":
        return shutil.copy(fixture, place)
    command = ["contextmode", "sessions", "import", fixture.with_suffix(".jsonl"), "--db", place]
    subprocess.run([sys.executable, "-m", *command], check=True)
    return place


@pytest.fixture
def store(place):
    with Store(place, budget=2000) as store:
        yield store


def test_a_replay_has_its_forgetting_its_late_system_message_and_its_context(store):
    messages = store.session("monday").prompt(at=7).messages
    assert messages[1]["content"] == "My address is [forgotten]."
    assert messages[5] == {"role": "system", "content": "Answer in French from now on."}
    assert "pay.py" in messages[-1]["content"] and "fee = 7" in messages[-1]["content"]


def test_a_users_memory_has_what_was_added_forgotten_and_restored(store):
    memory = store.memory("ann")
    texts = [entry.text for entry in memory.entries()]
    assert {"I'm allergic to peanuts.", "Gold"} <= {*texts}
    assert "Oak" not in str(texts) and "7730" not in str(texts)
    assert [(each.key, each.by) for each in memory.forgettings()] == [
        ("address", "user"),
        ("locker", "application"),
    ]


def test_the_newer_formats_keep_their_own_fields(store):
    assert store.session("gemini").prompt().messages[1]["parts"][0]["thoughtSignature"] == "c2ln"
    assert store.session("ollama").prompt().messages[1]["thinking"] == "Greet."


def test_a_forwarded_request_keeps_its_spelling(store):
    records = store.for_tenant("shop").session("proxied").records(everything=True)
    [spelled] = [record.metadata["value"] for record in records if record.role == "spelling"]
    assert spelled["content"] == [{"type": "text", "text": "You said: Hello"}]


def test_documents_keep_their_owners(place):
    with Knowledge(place, create=False) as knowledge:
        assert knowledge.sources() == {"returns.md": 1}
        assert knowledge.for_owner(user="ann").sources() == {"lease.md": 1}
