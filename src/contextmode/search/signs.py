"""The signs that a message answers a question. Each is a number, mostly from 0 to 1, for each candidate."""

from collections.abc import Iterable, Mapping
from itertools import islice, repeat
from math import sqrt
from operator import mul

from contextmode.search.history import STRETCH
from contextmode.search.matches import AROUND, Matches, by_score
from contextmode.search.time_signs import TimeSigns
from contextmode.text import cues

Signs = dict[str, list[float]]

_MATCHES, _OTHERS, _DATED, _QUICK = 110, 40, 120, 8
"""How many candidates come from the matches, from each other source, from a date, and in a quick search."""


def candidates(matches: Matches, close: Mapping[int, float], *, thorough: bool) -> tuple[list[int], Signs]:
    """The candidates' positions, and each sign's value for each of them.

    `close` is each message's nearness to the question by an embedder, if there is one.
    """
    direct, ranked = matches.direct, matches.ranked
    if not thorough:
        positions = sorted({*ranked[:_QUICK], *_best(close, _QUICK)})
        signs = _of_words(matches, positions)
        return positions, signs | _of_messages(matches, positions, signs, close)

    hop, kin, stretches = matches.second_hop(), matches.kindred(), matches.stretches()
    timing = TimeSigns(matches)
    found = {*ranked[:_MATCHES], *islice(filter(matches.favours, ranked), _MATCHES), *timing.during[:_DATED]}
    found.update(*(_best(scores, _OTHERS) for scores in (hop, kin)), _best(close, _MATCHES))
    found.update(position + offset for position in ranked[:_OTHERS] for offset, _ in AROUND)
    found.update(*(range(start, start + STRETCH // 2) for start in _best(stretches, 2)))
    positions = sorted(position for position in found if 0 <= position < matches.at)

    signs = _of_words(matches, positions) | timing.signs(positions)
    signs["match_around"] = _of(matches.covered(), positions)
    signs["stretch"] = _of(stretches, map(matches.history.stretches.__getitem__, positions))
    signs["nearby"] = [*map(max, *(_of(direct, positions, offset) for offset in (-4, -3, 3, 4)))]
    signs["kin"] = _of(kin, positions)
    signs["hop"] = _of(hop, positions)
    signs["hop_and_match"] = _times(signs["hop"], signs["any_match"])
    return positions, signs | _of_messages(matches, positions, signs, close)


def _of_words(matches: Matches, positions: list[int]) -> Signs:
    direct, traits = matches.direct, matches.history.traits
    own = _of(direct, positions)
    return {
        "match": own,
        "any_match": [*map(sqrt, own)],
        "answers_match": [direct[p - 1] * traits(p - 1).asks if p - 1 in direct else 0.0 for p in positions],
        "follows_match": _of(direct, positions, -2),
        "leads_to_match": _of(direct, positions, 1),
    }


def _of_messages(matches: Matches, positions: list[int], known: Signs, close: Mapping[int, float]) -> Signs:
    history = matches.history
    traits = [*map(history.traits, positions)]
    signs: Signs = {
        "new_words": [*map(history.index.novelty.__getitem__, positions)],
        "asks": [t.asks for t in traits],
        "personal": [t.personal for t in traits],
        "lasting": [t.lasting for t in traits],
        "long": [t.length for t in traits],
    }
    if close:
        signs |= {"meaning": _of(close, positions), "meaning_before": _of(close, positions, -1)}
    if len(matches.named) == 1:
        signs["named"] = [*map(matches.favours, positions)]
    elif not matches.among_people:
        signs |= _of_roles(matches, positions, known)
    return signs


def _of_roles(matches: Matches, positions: list[int], known: Signs) -> Signs:
    """Between a user and an assistant, a question often says whose words it is after."""
    entries = matches.history.entries
    users = [1.0 if entries[p].view.role == "user" else 0.0 for p in positions]
    own = _times(users, known["match"])
    best = max(own, default=0) or 1
    signs: Signs = {
        "user_match": [score / best for score in own],
        "question_of_match": _times(users, known["leads_to_match"]),
    }
    if "hop" in known:
        signs["user_hop"] = _times(users, known["hop"])
    if cues.found("questions", "asks_assistant", matches.query.text):
        either = map(max, known["match"], _of(matches.direct, positions, -1))
        return signs | {"reply_asked_for": _times((1 - is_user for is_user in users), either)}
    if cues.found("voice", "first_person", matches.query.text):
        return signs | {"user_asked_for": users}
    return signs


def _of(scores: Mapping[int, float], positions: Iterable[int], offset: int = 0) -> list[float]:
    """The score of the message at an offset from each position."""
    return [*map(scores.get, [p + offset for p in positions] if offset else positions, repeat(0.0))]


def _times(some: Iterable[float], others: Iterable[float]) -> list[float]:
    return [*map(mul, some, others)]


def _best(scores: Mapping[int, float], count: int) -> list[int]:
    return by_score(scores)[:count]
