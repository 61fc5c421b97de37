"""Two small linear models over a message's words. `training/train.py` makes their weights."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from math import tanh

from contextmode.text import cues
from contextmode.text.languages import FOLDER, languages
from contextmode.text.requests import erasing_verbs
from contextmode.text.sentences import PHRASE_END, bounds
from contextmode.text.subjects import attributes_in, may_mention, subjects_in

LABELS = {
    "kinds": ("vital", "personal", "task", "change", "scripted"),
    "forgetting": ("request", "named", "last", "several", "all"),
}
"""Each label has a model of its own, so a text may have several."""
SCALE = 100
"""Weights are stored as whole numbers."""

SIGNS = ("told", "memory", "regret", "elsewhere")
_TOKEN = re.compile(r"[a-z]+|\d+|[^\s'，。,.]")
_DIGIT = re.compile(r"\d").search
_STEM, _MOST_KNOWN = 5, 2048
_known: dict[int, Sequence[float]] = {}
"""By hash, so that no text is kept. Memory and search both ask about a message."""


def features(model: str, low: str) -> set[str]:
    """Words or Chinese characters, their pairs, and the subjects that they speak of."""
    tokens = _tokens(low)
    found = {*tokens, *map(" ".join, pairwise(["^", *tokens, "$"]))}
    found.update([f"{token[:_STEM]}-" for token in tokens if len(token) >= _STEM and token.isalpha()])
    subjects = _subjects(low) if may_mention(low) else set()
    if model == "forgetting":  # "Delete" asks to forget beside some words, and not beside others.
        subjects |= {f"#{sign}" for sign in SIGNS if cues.found("forgetting", sign, low)}
        for start, end in erasing_verbs(low):
            first, last = bounds(low, start, end, PHRASE_END)
            verb, before, after = low[start:end][:4], _tokens(low[first:start]), _tokens(low[end:last])
            found.update(f"{verb}+{other}" for other in (*before, *after, *subjects))
            found.update(f"+{other}" for other in (*before, *after))
            found.update(f"+ {' '.join([*after, '$'][:count])}" for count in (1, 2))
            found.add(f"{' '.join(before[-1:])} +")
    return found | subjects


def _subjects(low: str) -> set[str]:
    found = {f"#{name.partition('.')[0]}" for name in subjects_in(low)}
    return found | {"#attribute" for _ in attributes_in(low)}


def _tokens(low: str) -> list[str]:
    tokens: list[str] = _TOKEN.findall(low.replace("'", ""))
    return ["0" * min(len(each), 5) if each.isdigit() else each for each in tokens] if _DIGIT(low) else tokens


def weight_of_each(count: int) -> float:
    """A long text has more features, so each counts for less."""
    return float(count**-0.4)


def probabilities(model: str, low: str) -> Sequence[float]:
    """Of each of the model's labels, for a text in lower case."""
    if (found := _known.get(key := hash((model, low)))) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        found = _known[key] = _probabilities(model, low)
    return found


def _probabilities(model: str, low: str) -> Sequence[float]:
    weights, found = _weights(languages(low)[0], model), features(model, low)
    if not weights:
        return [0.0] * len(LABELS[model])
    rows: Iterable[list[int]] = filter(None, map(weights.get, found))
    totals = map(sum, zip(*rows, [0] * len(LABELS[model]), strict=True))
    each = weight_of_each(len(found))
    # The logistic function, in a form that cannot overflow.
    return [
        0.5 + 0.5 * tanh((bias + total * each) / (2 * SCALE))
        for bias, total in zip(weights[""], totals, strict=True)
    ]


@cache
def _weights(language: str, model: str) -> dict[str, list[int]]:
    """By feature. The empty one has the biases."""
    path = FOLDER / language / f"{model}.json"
    return json.loads(path.read_bytes()) if path.is_file() else {}
