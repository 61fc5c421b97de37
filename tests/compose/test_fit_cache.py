"""`fit` reads a message once, however many conversations there are and however alike they open."""

import pytest
from talks import said, small_talk

import contextmode
from contextmode import fitting
from contextmode.state.cache import FoldCache
from contextmode.state.fold import Fold

GREETING = [said("user", "Hi"), said("assistant", "Hello! How can I help?")]


@pytest.fixture
def folded(monkeypatch):
    """The messages that have been read, from an empty cache on."""
    seen, place = [], Fold._place
    monkeypatch.setattr(fitting, "_folds", FoldCache(2**28))
    monkeypatch.setattr(Fold, "_place", lambda fold, *given: seen.append(given) or place(fold, *given))
    return seen


def take_turns(histories, rounds):
    for round in range(rounds):
        for history in histories:
            history.append(said("user", f"Question {round}?"))
            assert contextmode.fit(history, budget=100_000).messages == history
            history.append(said("assistant", "OK"))


@pytest.mark.parametrize("opening", [GREETING, small_talk(15)], ids=["greeting", "examples"])
def test_conversations_that_open_alike_each_keep_their_fold(folded, opening):
    histories = [[*opening, said("user", f"I am number {n}."), said("assistant", "OK")] for n in range(30)]
    take_turns(histories, 12)
    assert len(folded) <= 2 * sum(map(len, histories))
    folded.clear()
    take_turns(histories, 2)
    assert len(folded) == 30 * 4


def test_the_right_one_is_found_without_comparing_them_all(folded, monkeypatch):
    histories = [[*GREETING, *small_talk(2, first=n)] for n in range(128)]
    take_turns(histories, 1)
    compared, shared = [], fitting.CachedFold.shared
    monkeypatch.setattr(fitting.CachedFold, "shared", lambda *given: compared.append(1) or shared(*given))
    folded.clear()
    take_turns(histories[40:41], 1)
    assert len(folded) == 2 and len(compared) < 20


def test_an_edit_or_another_last_question_reads_only_what_is_new(folded):
    history = small_talk(40)
    contextmode.fit(history, budget=100_000)
    folded.clear()
    for number in range(100):
        contextmode.fit([*history[:60], said("user", f"Question {number}?")], budget=100_000)
    assert len(folded) == 100
