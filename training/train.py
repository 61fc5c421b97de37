"""Train the two classifiers of `text/classifier.py` on the sentences here, and write their weights.

    python training/train.py [--check]

With --check nothing is written: each fifth of the sentences is judged by models trained on the rest.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import expit

from contextmode.text.classifier import LABELS, SCALE, features, weight_of_each
from contextmode.text.normalise import lowered
from contextmode.text.requests import asks_to_erase

HERE = Path(__file__).parent
WEIGHTS = HERE.parent / "src/contextmode/text/languages"
SHRINKAGE = {"kinds": 0.04, "forgetting": 0.02}
SMALLEST = 0.25
"""A feature whose weights are all below this is left out."""
FOLDS = 5


def examples(path: Path) -> list[tuple[str, set[str]]]:
    """Each line, with the labels of the `[group]` that it stands under."""
    found, labels = {}, set()
    for line in path.read_text(encoding="utf-8").splitlines():
        if (
            line.startswith("[")
            and line.endswith("]")
            and line[1:-1].replace(" ", "").isalpha()
            and line.isascii()
        ):
            labels = set(line[1:-1].split()) - {"none"}
            labels |= {"request"} if labels and path.stem == "forgetting" else set()
        elif line.strip() and not line.startswith("# "):
            found[lowered(line.replace("\\n", "\n"))] = labels
    return [*found.items()]


def matrix(rows: list[set[str]], columns: dict[str, int]) -> csr_matrix:
    cells = [
        (i, columns[name], weight_of_each(len(row)))
        for i, row in enumerate(rows)
        for name in row
        if name in columns
    ]
    across, down, values = zip(*cells, strict=True)
    return csr_matrix((values, (across, down)), shape=(len(rows), len(columns)))


def regression(x: csr_matrix, y: np.ndarray, shrinkage: float) -> np.ndarray:
    """Logistic regression's weights, with the bias last."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = x @ weights[:-1] + weights[-1]
        errors = expit(scores) - y
        value = (np.logaddexp(0, scores) - y * scores).sum() + shrinkage / 2 * weights[:-1] @ weights[:-1]
        return value, np.append(x.T @ errors + shrinkage * weights[:-1], errors.sum())

    return minimize(loss, np.zeros(x.shape[1] + 1), jac=True, method="L-BFGS-B").x


def trained(model: str, rows: list[set[str]], wanted: np.ndarray) -> tuple[dict[str, int], np.ndarray]:
    counts = Counter(name for row in rows for name in row)
    # A pair that was seen once is chance. A word that was seen once may be the name of an illness.
    names = sorted(name for name, count in counts.items() if count > 1 or not {" ", "+"} & set(name))
    columns = {name: column for column, name in enumerate(names)}
    x = matrix(rows, columns)
    weights = []
    for column in range(wanted.shape[1]):
        # What a request is for is learnt from requests alone.
        among = wanted[:, 0] > 0 if model == "forgetting" and column else np.ones(len(rows), bool)
        weights.append(regression(x[among], wanted[among, column], SHRINKAGE[model]))
    return columns, np.array(weights).T


def check(path: Path, texts: list[str], rows: list[set[str]], wanted: np.ndarray) -> np.ndarray:
    found, folds = np.zeros_like(wanted), np.arange(len(rows)) % FOLDS
    for fold in range(FOLDS):
        seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        columns, weights = trained(path.stem, [rows[i] for i in seen], wanted[seen])
        found[unseen] = expit(matrix([rows[i] for i in unseen], columns) @ weights[:-1] + weights[-1])
    if path.stem == "forgetting":
        found[:, 1:] *= wanted[:, :1]
    for label, said, true in zip(LABELS[path.stem], found.T >= 0.5, wanted.T > 0, strict=True):
        right = (said & true).sum()
        precision, recall = right / max(1, said.sum()), right / true.sum()
        print(f"{path.parent.name} {label:9} precision {precision:.2f}  recall {recall:.2f}")
    return found


def write(path: Path, columns: dict[str, int], weights: np.ndarray) -> None:
    kept = {
        name: weights[column] for name, column in columns.items() if abs(weights[column]).max() >= SMALLEST
    }
    rows = (
        (name, np.rint(SCALE * row).astype(int).tolist()) for name, row in ({"": weights[-1]} | kept).items()
    )
    lines = (
        f"{json.dumps(name, ensure_ascii=False)}:{json.dumps(row, separators=(',', ':'))}"
        for name, row in rows
    )
    (WEIGHTS / path.parent.name / f"{path.stem}.json").write_text(
        "{" + ",\n".join(lines) + "}\n", encoding="utf-8"
    )


def read(path: Path) -> tuple[list[str], list[set[str]], np.ndarray]:
    found = examples(path)
    if path.stem == "forgetting":  # It judges only what has the grammar of a request.
        others = [(text, set()) for text, _ in examples(path.with_stem("kinds"))]
        requests = [text for text, labels in found if labels]
        print(f"{path.parent.name} requests in that grammar {np.mean([*map(asks_to_erase, requests)]):.2f}")
        found = [(text, labels) for text, labels in found + others if asks_to_erase(text)]
    texts, labels = zip(*found, strict=True)
    wanted = np.array([[label in own for label in LABELS[path.stem]] for own in labels], float)
    return [*texts], [features(path.stem, text) for text in texts], wanted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    checks = parser.parse_args().check
    for path in sorted(HERE.glob("*/*.txt")):
        texts, rows, wanted = read(path)
        if checks:
            check(path, texts, rows, wanted)
        else:
            write(path, *trained(path.stem, rows, wanted))


if __name__ == "__main__":
    main()
