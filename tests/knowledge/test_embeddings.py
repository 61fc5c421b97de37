"""Vectors find what words miss, and their failure costs nothing else."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from servers import pgvector_url  # noqa: F401

from contextmode import ContextModeError, Endpoint, Knowledge, Policy, fit
from contextmode.models import message_vectors

pytest.importorskip("numpy")

TEXTS = {"a": "Refunds take a week.", "b": "Parcels go by rail."}
MEANINGS = [("refund", "money back"), ("parcel", "delivery")]


class Model:
    model = "fake"

    def __init__(self):
        self.seen = []
        self.broken = False
        self.awake = threading.Event()
        self.awake.set()

    def __call__(self, texts):
        self.awake.wait()
        if self.broken:
            raise RuntimeError(texts)
        self.seen += texts
        return [[*(any(word in text.lower() for word in words) for words in MEANINGS), 0.1] for text in texts]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_vectors_find_other_words_and_are_stored(database, request, tmp_path):
    place = tmp_path / "k.db" if database == "sqlite" else request.getfixturevalue("pgvector_url")
    with Knowledge(place, embedder=Model()) as knowledge:
        knowledge.add_texts(TEXTS)
        assert knowledge.wait()
    with Knowledge(place, embedder=(model := Model())) as knowledge:
        knowledge.add_texts(TEXTS)
        assert knowledge.wait()
        assert [passage.source for passage in knowledge.search("Can I have my money back?")] == ["a"]
        assert knowledge.search("Who won the match?") == []
        assert TEXTS["a"] not in model.seen
        knowledge.remove("a")
        assert knowledge.search("Can I have my money back?") == []


def test_two_policies_with_their_own_embedders_share_one_knowledge():
    knowledge, first, second = Knowledge.from_texts(TEXTS), Model(), Model()
    second.model = "another"

    def found(model):
        question = [{"role": "user", "content": "Can I have my money back?"}]
        prompt = fit(question, knowledge=knowledge, policy=Policy(budget=500, embedder=model))
        return [passage.source for passage in prompt.sources]

    found(first), found(second)
    assert knowledge.wait()
    assert found(first) == found(second) == ["a"]


def test_words_serve_until_the_vectors_are_there(caplog):
    model = Model()
    model.awake.clear()
    knowledge = Knowledge.from_texts(TEXTS, embedder=model)
    assert not knowledge.wait(0)
    assert knowledge.search("refund")[0].source == "a"
    assert "not ready" in caplog.text
    model.awake.set()
    assert knowledge.wait()


def test_a_failure_falls_back_to_words_and_quotes_no_text(caplog):
    knowledge = Knowledge.from_texts(TEXTS, embedder=(model := Model()))
    knowledge.wait()
    model.broken = True
    assert knowledge.search("refund")[0].source == "a"
    assert "fake failed" in caplog.text
    assert "refund" not in caplog.text
    knowledge.add_texts({"c": "More."})
    with pytest.raises(ContextModeError, match="RuntimeError"):
        knowledge.wait()


class Reversing(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        data = [{"index": n, "embedding": vector} for n, vector in enumerate(Model()(body["input"]))]
        self.send_response(200 if (self.path, body["model"]) == ("/v1/embeddings", "remote") else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[::-1]}).encode())


def test_an_endpoint_may_answer_in_any_order():
    with HTTPServer(("127.0.0.1", 0), Reversing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = Endpoint(f"http://127.0.0.1:{server.server_port}/v1", "remote")
        try:
            knowledge = Knowledge.from_texts(TEXTS, embedder=endpoint)
            knowledge.wait()
            assert knowledge.search("delivery")[0].source == "b"
        finally:
            server.shutdown()


def test_the_vectors_of_history_are_saved_loaded_and_forgotten():
    first, second, texts = Model(), Model(), list(TEXTS.items())
    cosines = message_vectors.similarities(first, texts, "money back", wait=True)
    assert cosines == pytest.approx({"a": 1, "b": 0}, abs=0.02)
    message_vectors.load(second, message_vectors.saved(first, TEXTS))
    assert message_vectors.similarities(second, texts, "money back", wait=True) == cosines
    assert TEXTS["a"] not in second.seen
    message_vectors.forget(["a"])
    assert list(message_vectors.saved(first, TEXTS)) == ["b"]
