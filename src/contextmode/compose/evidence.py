"""The signs that a message answers a question. Each is a number, mostly from 0 to 1, for each candidate."""

from collections.abc import Iterable, Mapping
from heapq import nlargest
from itertools import islice
from math import sqrt

from contextmode.compose.matches import AROUND, Matches, Scores
from contextmode.compose.timing import Timing
from contextmode.state.fold import STRETCH
from contextmode.text import cues

Signs = dict[str, list[float]]

_MATCHES, _OTHERS, _DATED, _GLANCE = 110, 40, 120, 8
"""How many candidates come from the matches, from each other source, from a date, and in a mere glance."""


def evidence(matches: Matches, close: Mapping[int, float], *, thorough: bool) -> tuple[list[int], Signs]:
    """The candidates' positions, and each sign's value for each of them.

    `close` is each message's nearness to the question by an embedder, if there is one.
    """
    direct = matches.direct
    ranked = sorted(direct, key=direct.__getitem__, reverse=True)
    if not thorough:
        positions = sorted({*ranked[:_GLANCE], *_best(close, _GLANCE)})
        return positions, _of_words(matches, positions) | _of_messages(matches, positions, {}, close)

    hop, kin, stretches, timing = (
        matches.second_hop(),
        matches.kindred(),
        matches.stretches(),
        Timing(matches),
    )
    found = {*ranked[:_MATCHES], *islice(filter(matches.favours, ranked), _MATCHES), *timing.during[:_DATED]}
    found.update(*(_best(scores, _OTHERS) for scores in (hop, kin)), _best(close, _MATCHES))
    found.update(position + offset for position in ranked[:_OTHERS] for offset, _ in AROUND)
    found.update(*(range(start, start + STRETCH // 2) for start in _best(stretches, 2)))
    positions = sorted(position for position in found if 0 <= position < matches.at)

    signs = (
        _of_words(matches, positions) | _of_messages(matches, positions, hop, close) | timing.signs(positions)
    )
    get, starts = direct.get, matches.fold.stretches
    signs["match_around"] = _of(matches.covered(), positions)
    signs["stretch"] = _of(stretches, (starts[p] for p in positions))
    signs["nearby"] = [max(get(p - 4, 0), get(p - 3, 0), get(p + 3, 0), get(p + 4, 0)) for p in positions]
    signs["kin"] = _of(kin, positions)
    signs["hop"] = _of(hop, positions)
    signs["hop_and_match"] = [h * root for h, root in zip(signs["hop"], signs["any_match"], strict=True)]
    return positions, signs


def _of_words(matches: Matches, positions: list[int]) -> Signs:
    get, traits = matches.direct.get, matches.fold.traits
    own = _of(matches.direct, positions)
    return {
        "match": own,
        "any_match": [*map(sqrt, own)],
        "answers_match": [(score := get(p - 1, 0)) and score * traits(p - 1).asks for p in positions],
        "follows_match": [get(p - 2, 0) for p in positions],
        "leads_to_match": [get(p + 1, 0) for p in positions],
    }


def _of_messages(matches: Matches, positions: list[int], hop: Scores, close: Mapping[int, float]) -> Signs:
    fold = matches.fold
    traits = [*map(fold.traits, positions)]
    signs: Signs = {
        "new_words": [*map(fold.index.novelty, positions)],
        "asks": [t.asks for t in traits],
        "personal": [t.personal for t in traits],
        "lasting": [t.lasting for t in traits],
        "long": [t.length for t in traits],
    }
    if close:
        signs |= {"meaning": _of(close, positions), "meaning_before": _of(close, (p - 1 for p in positions))}
    if len(matches.named) == 1:
        signs["named"] = [*map(matches.favours, positions)]
    elif not matches.among_people:
        signs |= _of_roles(matches, positions, hop)
    return signs


def _of_roles(matches: Matches, positions: list[int], hop: Scores) -> Signs:
    """Between a user and an assistant, a question often says whose words it is after."""
    get, entries = matches.direct.get, matches.fold.entries
    rows = [(p, entries[p].view.role == "user") for p in positions]
    own = [is_user * get(p, 0) for p, is_user in rows]
    best = max(own, default=0) or 1
    signs: Signs = {
        "user_match": [score / best for score in own],
        "user_hop": [is_user * hop.get(p, 0) for p, is_user in rows],
        "question_of_match": [is_user * get(p + 1, 0) for p, is_user in rows],
    }
    if cues.pattern("recall", "asks_assistant").search(matches.query.text):
        return signs | {
            "reply_asked_for": [(not is_user) * max(get(p, 0), get(p - 1, 0)) for p, is_user in rows]
        }
    if cues.pattern("recall", "first_person").search(matches.query.text):
        return signs | {"user_asked_for": [is_user for _, is_user in rows]}
    return signs


def _of(scores: Mapping[int, float], positions: Iterable[int]) -> list[float]:
    return [scores.get(position, 0) for position in positions]


def _best(scores: Mapping[int, float], count: int) -> list[int]:
    return nlargest(count, scores, key=scores.__getitem__)
