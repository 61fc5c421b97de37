"""A user's memory across sessions: what it costs a turn, and how much of what is asked for it finds.

python benchmarks/sessions.py --data DATA user|recall
"""

import argparse
import statistics
import tempfile
import time
from itertools import cycle, groupby, islice
from pathlib import Path

import judge
import suites

import contextmode
from contextmode import engine

BUDGET, TURNS = 2000, 100


def talk(data: Path) -> list[str]:
    """What is said in the LoCoMo conversations."""
    histories = {case.messages[1]["content"]: case.messages[1:-1] for case in suites.locomo(data)}
    return [message["content"] for history in histories.values() for message in history]


def timed(chat: contextmode.Session, texts: list[str]) -> str:
    """The median processor time of add plus prompt, and of the part of it outside the builder."""
    build, building, times = engine.build, [], []

    def timed_build(*arguments):
        start = time.process_time()
        prompt = build(*arguments)
        building.append(time.process_time() - start)
        return prompt

    engine.build = timed_build
    for question, answer in zip(texts[: 2 * TURNS : 2], texts[1 : 2 * TURNS : 2], strict=True):
        start = time.process_time()
        chat.add(question)
        chat.prompt()
        times.append(time.process_time() - start)
        chat.add({"role": "assistant", "content": answer})
    engine.build = build
    outside = [whole - part for whole, part in zip(times, building, strict=True)]
    return (
        f"{1e3 * statistics.median(times):.1f} ms, {1e3 * statistics.median(outside):.1f} outside the builder"
    )


def user(store: contextmode.Store, data: Path) -> None:
    texts = talk(data)
    source = cycle(texts)
    for count in (10, 200, 1000):
        for number in range(count):
            store.session(f"{count}/{number}", user=str(count)).add(
                suites.alternate(list(islice(source, 20)))
            )
        chat = store.session(str(count), user=str(count))
        print(f"{count:,} earlier sessions of 20 messages: {timed(chat, texts[-2 * TURNS :])}", flush=True)


def recall(store: contextmode.Store, data: Path) -> None:
    """Each sitting of a conversation is a session of one user, and each question opens a new one."""
    held, users = [], set()
    for case in suites.locomo(data):
        *history, question = case.messages[1:]
        if (name := history[0]["content"]) not in users:
            users.add(name)
            for day, sitting in groupby(history, key=lambda message: message["created_at"]):
                store.session(name + day, user=name).add(list(sitting))
        prompt = store.session("new", user=name)._draft([question]).prompt()
        shown = judge.squash(" ".join(map(judge.text_of, prompt.messages)))
        held.append((statistics.mean(judge.squash(text) in shown for text in case.needed), prompt.tokens))
    share, tokens = map(statistics.mean, zip(*held, strict=True))
    print(f"{len(held)} questions: {share:.3f} of the evidence held, in {tokens:.0f} tokens")


if __name__ == "__main__":
    measures = {"user": user, "recall": recall}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("measure", choices=measures)
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextmode.Store(f"{folder}/chats.db", budget=BUDGET) as store,
    ):
        measures[given.measure](store, given.data)
