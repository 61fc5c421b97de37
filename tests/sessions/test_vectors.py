import pytest
from talks import TOPICS, small_talk

from contextmode import Policy, Store
from contextmode.models import message_vectors

pytest.importorskip("numpy")


def test_vectors_are_kept_with_the_session_and_go_with_it(tmp_path):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[0.1, *(float(topic in text) for topic in TOPICS)] for text in texts]

    policy = Policy(budget=300, embedder=embed)
    chat = Store(tmp_path / "chats.db", policy=policy).session("a")
    chat.add([*small_talk(20), "What did you say about chess?"])
    texts = {record.id: record.content for record in chat.records()}
    message_vectors.similarities(embed, list(texts.items()), "chess", wait=True)
    chat.prompt()

    message_vectors.forget(texts)  # As in a new process.
    embedded.clear()
    store = Store(tmp_path / "chats.db", policy=policy)
    store.session("a").prompt()
    assert len(message_vectors.saved(embed, texts)) == len(texts)
    assert not any("enjoyed" in text for text in embedded)

    store.erase("a")
    assert message_vectors.saved(embed, texts) == {}
