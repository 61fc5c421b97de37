"""A full cache holds about as much memory as its bound, whatever the conversations are made of."""

import gc
import json
import random
import tracemalloc
from base64 import b64encode

import pytest
from agent_runs import reads, step
from generated import Generator
from talks import said, small_talk

import contextmode
from contextmode import fitting
from contextmode.state.cache import FoldCache

BOUND = 1_500_000


def ids(seed):
    chance = random.Random(seed)
    pages = [
        [{"id": f"{chance.getrandbits(96):x}", "n": chance.randrange(10**6)} for _ in range(20)]
        for _ in range(5)
    ]
    return ["List the orders.", *(m for page in pages for m in step("orders", page)), "Which order was late?"]


def talk(seed, language):
    generator = Generator(seed, tools=False)
    generator.language = language
    return [*generator.conversation(40), said("assistant", "OK"), "What did I say about the lantern?"]


def picture(seed):
    url = "data:image/png;base64," + b64encode(random.Random(seed).randbytes(60_000)).decode()
    return [said("user", [{"type": "image_url", "image_url": {"url": url, "detail": "low"}}])]


KINDS = {
    "short chats": (lambda seed: [*small_talk(1, seed), "Thanks"], 110),
    "ids": (ids, 20),
    "English": (lambda seed: talk(seed, "en"), 7),
    "Chinese": (lambda seed: talk(seed, "zh"), 7),
    "code": (lambda seed: [f"Fix bug {seed}.", *reads(10)], 12),
    "pictures": (picture, 20),
}


def freed(fill, empty):
    """What `empty` lets go of. That leaves out the process's tables, which are there whatever is cached."""
    tracemalloc.start()
    try:
        fill()
        gc.collect()
        full = tracemalloc.get_traced_memory()[0]
        empty()
        gc.collect()
        return full - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", KINDS)
def test_the_cache_of_fit(kind, monkeypatch):
    make, count = KINDS[kind]
    requests = [json.dumps(make(seed)) for seed in range(count)]
    contextmode.fit(json.loads(requests[0]), budget=1200)
    monkeypatch.setattr(fitting, "_folds", FoldCache(BOUND))

    def fill():
        for request in requests:
            contextmode.fit(json.loads(request), budget=1200)

    assert 0.5 < freed(fill, lambda: fitting._folds.__init__(0)) / BOUND < 1.25


@pytest.mark.parametrize("kind", ["ids", "English", "pictures"])
def test_the_cache_of_a_store(kind):
    make, count = KINDS[kind]
    requests = [json.dumps(make(seed)) for seed in range(count)]
    store = contextmode.Store(budget=1200, cache_bytes=BOUND)

    def fill():
        for number, request in enumerate(requests):
            store.session(str(number)).add(json.loads(request))
            store.session(str(number)).prompt()

    assert 0.5 < freed(fill, store.close) / BOUND < 1.25


def test_a_session_from_a_snapshot_counts_for_what_has_been_decoded(tmp_path):
    with contextmode.Store(tmp_path / "chats.db", budget=500) as store:
        store.session("long").add([*small_talk(1500), "What of chess?"])
        store.session("long").prompt()
    for read in (contextmode.Session.slots, lambda chat: (chat.prompt(), chat.messages())):
        store, counted = contextmode.Store(tmp_path / "chats.db", budget=500), []

        def fill(store=store, read=read, counted=counted):
            read(store.session("long"))
            counted.append(store._resources.registry._bytes)

        assert 0.5 < freed(fill, store.close) / counted[0] < 1.25
