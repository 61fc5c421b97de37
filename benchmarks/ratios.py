"""Processor time and memory of this source tree, as ratios to another tree's in the same run.

git worktree add OTHER 4df2399
python benchmarks/ratios.py OTHER/src [MEASURE ...] --data DATA

Each measure runs in new processes, the two trees by turns. The time is that of all of a process's threads.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

Texts = dict[str, list[Any]]
Figures = dict[str, float]

HERE = Path(__file__).parents[1] / "src"
SYSTEM = {"role": "system", "content": "You are a helpful assistant."}
NOTED = {"role": "assistant", "content": "Noted."}
ASKED = {"English": "What did I say about work?", "Chinese": "我之前说过喜欢哪部电影？"}
BUDGET, WARM_LENGTH, TURNS = 2000, 2000, 150
LATE_TURNS = 50


def milliseconds(job: Callable[[], object]) -> float:
    start = process_time()
    job()
    return 1000 * (process_time() - start)


def megabytes() -> float:
    """The peak of this process alone: on Linux, `getrusage` starts from that of its parent."""
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def copies(messages: list[Any]) -> Any:
    """The messages over and over, each a new object, as it would be."""
    return map(json.loads, cycle([json.dumps(message) for message in messages]))


def warm_up(texts: Texts, language: str = "English") -> None:
    """The process has built a prompt, but for another conversation."""
    import contextmode

    contextmode.fit([*texts[language][-300:], ASKED[language]], budget=BUDGET)


def first_prompt(texts: Texts, _: Path, language: str) -> Figures:
    def job() -> None:
        import contextmode

        contextmode.fit([SYSTEM, *texts[language][:100], ASKED[language]], budget=1000)

    return {f"Import and a process's first prompt, {language}, ms": milliseconds(job)}


def first_fit(texts: Texts, _: Path, language: str) -> Figures:
    import contextmode

    warm_up(texts, language)
    messages = [SYSTEM, *texts[language][:-300], ASKED[language]]
    taken = milliseconds(lambda: contextmode.fit(messages, budget=4000))
    return {f"A first fit of {language} chat, {len(messages):,} messages, ms": taken}


def warm_turns(texts: Texts, where: str, turn: Callable[[Any, Any], float]) -> Figures:
    talk = texts["English"][WARM_LENGTH : WARM_LENGTH + 2 * TURNS]
    turn(ASKED["English"], NOTED)
    going_on = [turn(*pair) for pair in zip(talk[::2], talk[1::2], strict=True)]
    asking = [turn(question, NOTED) for question in texts["questions"]]
    return {
        f"A warm turn in {where}, the talk going on, ms": median(going_on),
        f"A warm turn in {where}, a question about the past, ms": median(asking),
    }


def warm_fit(texts: Texts, _: Path) -> Figures:
    import contextmode

    messages = [SYSTEM, *texts["English"][:WARM_LENGTH]]

    def turn(asked: Any, reply: Any) -> float:
        messages.append(asked)
        taken = milliseconds(lambda: contextmode.fit(messages, budget=BUDGET))
        messages.append(reply)
        return taken

    return warm_turns(texts, "fit", turn)


def session_turn(chat: Any, asked: Any, reply: Any) -> float:
    return milliseconds(lambda: (chat.add(asked), chat.prompt(), chat.add(reply)))


def warm_session(texts: Texts, folder: Path) -> Figures:
    import contextmode

    with contextmode.Store(folder / "chats.db", budget=BUDGET) as store:
        chat = store.session("long", system=SYSTEM["content"])
        chat.add(texts["English"][:WARM_LENGTH])
        return warm_turns(texts, "a session", partial(session_turn, chat))


def old_worker(texts: Texts, folder: Path, length: int) -> Figures:
    """It stores the history, serves some more turns, and dies without closing the store."""
    import contextmode

    warm_up(texts)
    store, talk = contextmode.Store(folder / "chats.db", budget=BUDGET), copies(texts["English"])
    chat = store.session("long", system=SYSTEM["content"])
    for _ in range(length // 500):
        chat.add([*islice(talk, 500)])
    taken = milliseconds(lambda: (session_turn(chat, ASKED["English"], NOTED), store.wait()))
    for _ in range(LATE_TURNS):
        session_turn(chat, next(talk), next(talk))
    store.wait()  # A real worker has seconds between turns for its background work.
    return {
        f"The first question of all at {length:,} messages, with background work, ms": taken,
        f"Peak memory of that worker at {length:,} messages, MB": megabytes(),
    }


def new_worker(texts: Texts, folder: Path, length: int) -> Figures:
    import contextmode

    def job() -> None:
        chat.add(texts["questions"][0])
        chat.prompt()
        store.wait()

    warm_up(texts)
    store = contextmode.Store(folder / "chats.db", budget=BUDGET)
    chat = store.session("long")
    taken = milliseconds(job)
    chat.add(NOTED)
    later = sum(session_turn(chat, question, NOTED) for question in texts["questions"][1:21])
    return {
        f"A new worker's first question at {length:,} messages, ms": taken,
        f"Its next 20 questions at {length:,} messages, ms": later,
        f"Peak memory of the new worker at {length:,} messages, MB": megabytes(),
    }


# Each measure's processes, which run in order and share a folder.
MEASURES: dict[str, list[Callable[[Texts, Path], Figures]]] = {
    "worker-20000": [partial(old_worker, length=20_000), partial(new_worker, length=20_000)],
    "worker-100000": [partial(old_worker, length=100_000), partial(new_worker, length=100_000)],
    "fit-english": [partial(first_fit, language="English")],
    "fit-chinese": [partial(first_fit, language="Chinese")],
    "warm-fit": [warm_fit],
    "warm-session": [warm_session],
    "loading": [partial(first_prompt, language=language) for language in ASKED],
}


def run_step(name: str, step: str, texts: str, folder: str) -> None:
    figures = MEASURES[name][int(step)](json.loads(Path(texts).read_text()), Path(folder))
    source = Path(sys.modules["contextmode"].__file__ or "").parents[1]
    if source != Path(os.environ["PYTHONPATH"]):
        raise SystemExit(f"contextmode was imported from {source}, not from the tree to be measured.")
    print(json.dumps(figures), flush=True)
    os._exit(0)


def measured(name: str, tree: Path, texts: Path) -> Figures:
    figures: Figures = {}
    with TemporaryDirectory() as folder:
        for step in range(len(MEASURES[name])):
            command = [sys.executable, __file__, "--step", name, str(step), texts, folder]
            figures |= json.loads(
                subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tree)})
            )
    return figures


def texts_in(data: Path) -> Texts:
    import suites

    questions = [case.messages[-1]["content"] for case in islice(suites.locomo(data), TURNS)]
    return {
        "English": suites.small_talk_en(data),
        "Chinese": suites.small_talk_zh(data),
        "questions": questions,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, help="the folder that holds the other tree's contextmode")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"default: {' '.join(MEASURES)}")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=1, help="how many runs to take the median of")
    given = parser.parse_intermixed_args()
    if unknown := [name for name in given.measures if name not in MEASURES]:
        parser.error(f"unknown measure {unknown[0]!r}: choose from {', '.join(MEASURES)}")
    if not (given.other / "contextmode").is_dir():
        parser.error(f"{given.other} has no folder called contextmode")
    trees = HERE.resolve(), given.other.resolve()
    for tree in trees:  # Or the first process would pay for compiling.
        subprocess.run([sys.executable, "-m", "compileall", "-q", tree], check=True)
    with TemporaryDirectory() as folder:
        texts = Path(folder, "texts.json")
        texts.write_text(json.dumps(texts_in(given.data)))
        print(f"{'':76}{'this':>9}{'other':>10}{'ratio':>7}")
        for name in given.measures or MEASURES:
            runs = [[measured(name, tree, texts) for tree in trees] for _ in range(given.runs)]
            for row in runs[0][0]:
                this, other = (median(run[side][row] for run in runs) for side in (0, 1))
                ratio = median(ours[row] / theirs[row] for ours, theirs in runs)
                print(f"{row:76}{this:9,.1f}{other:10,.1f}{ratio:7.2f}", flush=True)


if __name__ == "__main__":
    run_step(*sys.argv[2:]) if sys.argv[1:2] == ["--step"] else main()
