"""Fit the weights of recall's signs to the evidence labels of three suites, and print them.

The model is a softmax over each question's candidates. `--half` fits on every other conversation and
reports the rest, which shows how much of the result is owed to the fitting.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from suites import SUITES

from contextmode.fitting import fold_of
from contextmode.formats import format_named
from contextmode.policy import Policy
from contextmode.search.matches import Matches
from contextmode.search.query import read_query
from contextmode.search.signs import candidates

EMPHASIS = {"locomo": 1.0, "beam": 0.7, "memdaily": 0.5, "locomo nameless": 0.15}
"""Without its speakers' names, locomo is a chat in which the assistant's words matter as much."""
ROOM = 0.8  # About what is left of a budget for recalled text.
THRIFT, SHRINKAGE = 0.7, 0.002


@dataclass
class Question:
    conversation: int
    signs: dict[str, list[float]]
    tokens: np.ndarray
    needed: list[int]
    count: int


def questions(suite: str, data: Path) -> list[Question]:
    found, conversations = [], {}
    for case in SUITES[suite.split()[0]].cases(data):
        dropped = "name" if suite.endswith("nameless") else ""
        messages = [{key: value for key, value in m.items() if key != dropped} for m in case.messages]
        with fold_of(messages, format_named("chat"), Policy()) as (fold, _):
            at = len(fold.entries) - 1
            matches = Matches(fold.history, read_query(fold.entries[at].text), at, thorough=True)
            positions, signs = candidates(matches, {}, thorough=True)
            entries = [fold.entries[position] for position in positions]
            conversation = conversations.setdefault(fold.entries[at - 1].record.id, len(conversations))
        texts = [entry.text for entry in entries]
        needed = [texts.index(text) for text in case.needed if text in texts]
        tokens = np.array([entry.tokens - 3 for entry in entries])
        found.append(Question(conversation, signs, tokens, needed, len(case.needed)))
    return found


def matrix(question: Question, names: list[str]) -> np.ndarray:
    return np.array([question.signs.get(name, [0] * len(question.tokens)) for name in names], float).T


def fitted(suites: dict[str, list[Question]], names: list[str]) -> np.ndarray:
    parts = []
    for suite, asked in suites.items():
        asked = [question for question in asked if question.needed]
        rows = [matrix(question, names) for question in asked]
        wanted = sum(signs[q.needed].mean(0) for signs, q in zip(rows, asked, strict=True))
        starts = np.cumsum([0, *map(len, rows)])
        parts.append((np.concatenate(rows), starts, wanted, EMPHASIS[suite] / len(asked)))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = SHRINKAGE * weights @ weights, 2 * SHRINKAGE * weights
        for signs, starts, wanted, emphasis in parts:
            odds = np.exp(signs @ weights)
            totals = np.add.reduceat(odds, starts[:-1])
            value += emphasis * (np.log(totals).sum() - wanted @ weights)
            slope += emphasis * (odds / np.repeat(totals, np.diff(starts)) @ signs - wanted)
        return value, slope

    return minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x


def held(question: Question, names: list[str], weights: np.ndarray, room: float) -> float:
    taken = set()
    for place in np.argsort(THRIFT * np.log(question.tokens) - matrix(question, names) @ weights):
        if question.tokens[place] <= room:
            room -= question.tokens[place]
            taken.add(place)
    return sum(place in taken for place in question.needed) / question.count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--half", action="store_true")
    args = parser.parse_args()
    suites = {suite: questions(suite, args.data) for suite in EMPHASIS}
    names = list(dict.fromkeys(name for asked in suites.values() for q in asked for name in q.signs))
    weights = fitted(suites, names)
    print({name: round(float(weight), 1) for name, weight in zip(names, weights, strict=True)})
    by_half = [
        fitted({s: [q for q in asked if q.conversation % 2 != half] for s, asked in suites.items()}, names)
        for half in (0, 1)
        if args.half
    ]
    for suite, asked in suites.items():
        room = ROOM * SUITES[suite.split()[0]].budget
        figures = {
            "among the candidates": [len(q.needed) / q.count for q in asked],
            "held": [held(q, names, weights, room) for q in asked],
            "held when unseen": [held(q, names, by_half[q.conversation % 2], room) for q in asked if by_half],
        }
        print(
            suite, *(f"{name} {np.mean(values):.3f}" for name, values in figures.items() if values), sep="  "
        )


if __name__ == "__main__":
    main()
