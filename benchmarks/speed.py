"""Time and memory at any length of history. Each measure runs in a process of its own."""

import argparse
import json
import multiprocessing
import resource
import subprocess
import sys
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from timeit import repeat

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import toktok
from judge import Message
from readers import PIECES, READERS
from suites import SUITES, SYSTEM, small_talk_en, small_talk_zh

import contextmode

TURNS = 200
NOTED = {"role": "assistant", "content": "Noted."}


def milliseconds(job: Callable[[], object]) -> float:
    start = perf_counter()
    job()
    return 1000 * (perf_counter() - start)


def megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def importing(_: Path) -> None:
    script = "import time; t = time.perf_counter(); import contextmode; print(time.perf_counter() - t)"
    times = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(9)]
    print(f"import contextmode: {1000 * median(times):.0f} ms")


def first_fit(data: Path) -> None:
    """The tokenizer and the patterns are loaded beforehand, for the count as for the fit."""
    wordy = {case.messages[1]["content"]: case.messages[1:-1] for case in SUITES["beam"].cases(data)}
    histories = {f"wordy assistant {number}": chat for number, chat in enumerate(wordy.values(), 1)}
    histories |= {"English chat": small_talk_en(data), "Chinese chat": small_talk_zh(data)}
    for suite in ("tau", "coding", "sgd", "crosswoz"):
        *_, case = islice(SUITES[suite].cases(data), 200)
        contextmode.fit([*case.messages, "When did we talk about work?"], budget=4000)
    for name, history in histories.items():
        for tokens in (130_000, 1_300_000):
            messages = [SYSTEM, f"Hello {tokens}", *repeated(history, tokens), "When did I start work?"]
            texts = [message["content"] for message in messages[2:-1]]
            counting = milliseconds(lambda texts=texts: toktok.batch_count(texts, "o200k_base", threads=1))
            fitting = milliseconds(lambda messages=messages: contextmode.fit(messages, budget=4000))
            print(
                f"first fit, {name}, {len(messages):,} messages of {tokens:,} tokens: {fitting:,.0f} ms "
                f"(counting alone {counting:.0f} ms)"
            )


def repeated(history: list[Message], tokens: int) -> list[Message]:
    """The history from its first reply on, and then again, up to about so many tokens."""
    sizes = toktok.batch_count([message["content"] for message in history], "o200k_base")
    return [*islice(cycle(history), 1, round(tokens * len(history) / sum(sizes)))]


def stored(data: Path) -> None:
    """A session of real talk. Each message is a copy, as it would be, and no turn repeats a recent one."""
    talk = map(json.loads, cycle([json.dumps(message) for message in small_talk_en(data)]))
    questions = [case.messages[-1]["content"] for case in islice(SUITES["locomo"].cases(data), TURNS)]
    with TemporaryDirectory() as folder, contextmode.Store(f"{folder}/chats.db", budget=2000) as store:
        chat, length = store.session("long", system=SYSTEM["content"]), 0
        for target in (1000, 100_000):
            while length < target:
                chat.add([*islice(talk, 500)])
                length += 500
            turn(chat, "What did I say about work?", NOTED)
            going_on = [turn(chat, next(talk), next(talk)) for _ in range(TURNS)]
            asking = [turn(chat, question, NOTED) for question in questions]
            trimming = [turn(chat, next(talk), next(talk), "window") for _ in range(TURNS)]
            print(
                f"add and prompt at {target:,} messages: {median(going_on):.1f} ms as the talk goes on, "
                f"{median(asking):.1f} ms for a question about the past, "
                f"{median(trimming):.1f} ms in mode window"
            )
        print(f"peak memory: {megabytes():.0f} MB")


def turn(chat: contextmode.Session, asked: object, reply: object, mode: str = "auto") -> float:
    """Milliseconds to add a user's message and build its prompt."""
    taken = milliseconds(lambda: (chat.add(asked), chat.prompt(mode=mode)))
    chat.add(reply)
    return taken


def tool_run(_: Path) -> None:
    chat, times, most = contextmode.Store(budget=8000).session("run"), [], 0
    chat.add("Fix every file.")
    for number in range(2000):
        call = {"id": "c", "function": {"name": "read", "arguments": f'{{"path": "f{number}.py"}}'}}
        result = {"role": "tool", "tool_call_id": "c", "content": f"def f{number}(): return {number}\n" * 10}
        start = perf_counter()
        chat.add([{"role": "assistant", "tool_calls": [call | {"type": "function"}]}, result])
        most = max(most, chat.prompt().tokens)
        times.append(1000 * (perf_counter() - start))
    early, late = median(times[100:300]), median(times[-200:])
    print(f"2,000 tool steps: {early:.1f} ms early, {late:.1f} ms late, at most {most:,} of 8,000 tokens")


def many_sessions(_: Path) -> None:
    with TemporaryDirectory() as folder, contextmode.Store(f"{folder}/chats.db", budget=2000) as store:
        for number in range(1, 100_001):
            chat = store.session(f"ticket-{number}")
            chat.add(f"Where is my order A-{number}?")
            chat.prompt()
            if number % 25_000 == 0:
                print(f"peak memory after {number:,} sessions: {megabytes():.0f} MB")


def hostile(_: Path) -> None:
    """Ten times the text should take about ten times as long. A quadratic reader takes a hundred."""
    for name, read in READERS.items():
        times = {piece: [reading(read, piece, size) for size in (2000, 20_000)] for piece in PIECES}
        # Under a tenth of a millisecond the ratio is noise.
        growth, steepest = max((long / max(short, 0.1), piece) for piece, (short, long) in times.items())
        most, slowest = max((long, piece) for piece, (_, long) in times.items())
        print(
            f"{name}: ten times the text takes at most {growth:.0f} times as long ({steepest!a}); "
            f"20,000 characters at most {most:.0f} ms ({slowest!a})"
        )


def reading(read: Callable[[str], object], piece: str, size: int) -> float:
    """Milliseconds of processor time. The two runs differ in length, so that no cache serves the second."""
    texts = (piece * (size // len(piece) + run) for run in range(2))
    return 1000 * min(repeat(lambda: read(next(texts)), timer=process_time, number=1, repeat=2))


MEASURES = {job.__name__: job for job in (importing, first_fit, stored, tool_run, many_sessions, hostile)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"default: {' '.join(MEASURES)}")
    parser.add_argument("--data", type=Path, required=True)
    args = parser.parse_args()
    for name in args.measures or MEASURES:
        process = multiprocessing.get_context("spawn").Process(target=MEASURES[name], args=[args.data])
        process.start()
        process.join()


if __name__ == "__main__":
    main()
