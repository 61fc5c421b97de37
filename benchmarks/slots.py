"""How often the rules catch a real overwrite, and how often they retire a value that is still in force.

    python benchmarks/slots.py --data DIR [--show]

The labels are the dialogue states of SGD and CrossWOZ. A case is a slot's value that the user typed. It is
in force until the labels give that slot another value, which is an overwrite.
"""

import argparse
import json
import re
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path

from contextmode import Policy
from contextmode.formats.view import View
from contextmode.memory import Slots
from contextmode.records import Record
from contextmode.text.normalise import squashed

State = dict[Hashable, list[str]]
"""Each slot's value, in all its spellings."""
Dialogue = tuple[list[str], list[State]]
"""The messages, starting with the user's, and the state after each of the user's."""


@dataclass
class Case:
    typed: str
    position: int
    spellings: set[str]
    overwritten: int | None = None
    """The position of the message that overwrote it."""


def sgd(data: Path) -> Iterator[Dialogue]:
    for path in sorted((data / "sgd").glob("*.json")):
        for dialogue in json.loads(path.read_text(encoding="utf-8")):
            states = [
                {
                    (frame["service"], slot): spellings
                    for frame in turn["frames"]
                    for slot, spellings in frame["state"]["slot_values"].items()
                }
                for turn in dialogue["turns"][::2]
            ]
            yield [turn["utterance"] for turn in dialogue["turns"]], states


def crosswoz(data: Path) -> Iterator[Dialogue]:
    for dialogue in json.loads((data / "crosswoz/dialogues.json").read_text(encoding="utf-8")).values():
        states = [
            {
                (goal, slot): value if isinstance(value, list) else [value]
                for goal, _, slot, value, told in turn["user_state"]
                if told and value
            }
            for turn in dialogue["messages"][::2]
        ]
        yield [turn["content"] for turn in dialogue["messages"]], states


def cases(texts: list[str], states: list[State]) -> list[Case]:
    found: list[Case] = []
    held: dict[Hashable, Case] = {}
    for position, state in zip(range(0, len(texts), 2), states, strict=True):
        for slot, value in state.items():
            spellings = set(map(squashed, value)) - {""}
            if slot in held and held[slot].spellings & spellings:
                held[slot].spellings |= spellings
                continue
            if slot in held:
                held.pop(slot).overwritten = position
            if typed := sorted(each for each in spellings if each in squashed(texts[position])):
                held[slot] = Case(typed[0], position, spellings)
                found.append(held[slot])
    return found


def read(texts: list[str]) -> Slots:
    slots = Slots(Policy())
    for position, text in enumerate(texts):
        record = Record(id=str(position), parent="", kind="original")
        slots.observe(position, record, View("assistant" if position % 2 else "user", text))
    return slots


def statuses(slots: Slots, case: Case, at: int) -> set[str]:
    """Of the items that the case's message gave for its value."""
    holds = re.compile(rf"(?<!\d){re.escape(case.typed)}(?!\d)").search
    return {
        item.status
        for item in slots.versions(at)
        if item.position == case.position
        and item.key not in ("goal", "constraint", "confirmed")
        and (holds(squashed(item.value)) or squashed(item.value) in case.spellings)
    }


def measure(name: str, dialogues: list[Dialogue], show: bool) -> None:
    tally: Counter[str] = Counter()
    for texts, states in dialogues:
        slots = read(texts)
        for case in cases(texts, states):
            before = statuses(slots, case, case.overwritten or len(texts))
            wrong = bool(before) and "active" not in before
            caught = bool(case.overwritten) and "stale" in statuses(slots, case, case.overwritten + 1)
            tally.update(
                values=1, held=bool(before), wrong=wrong, overwrites=bool(case.overwritten), caught=caught
            )
            if show and (wrong or (case.overwritten and not caught)):
                ends = (at for at in range(len(texts)) if statuses(slots, case, at + 1) - {"active"})
                last = next(ends) if wrong else case.overwritten or 0
                print(
                    "WRONG" if wrong else "MISSED",
                    case.typed,
                    texts[case.position],
                    texts[last - 1 : last + 1],
                )
    for part, whole, words in (
        ("caught", "overwrites", "overwrites caught"),
        ("wrong", "values", "values wrongly retired"),
        ("wrong", "held", "values held as an item, wrongly retired"),
    ):
        print(f"{name}: {tally[part]} of {tally[whole]} {words} ({tally[part] / max(tally[whole], 1):.1%})")
    start = time.process_time()
    turns = sum(len(states) for texts, states in dialogues if read(texts))
    print(f"{name}: {(time.process_time() - start) / turns * 1e6:.0f} µs for a turn")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--show", action="store_true", help="print each mistake")
    arguments = parser.parse_args()
    measure("SGD", list(sgd(arguments.data)), arguments.show)
    measure("CrossWOZ", list(crosswoz(arguments.data)), arguments.show)


if __name__ == "__main__":
    main()
