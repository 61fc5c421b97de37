"""What a user's message states, clause by clause, by the `[rules]` of the cue tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import count, groupby
from typing import NamedTuple

from contextmode.memory.statements.grammar import cue, expanded, has, languages
from contextmode.text.gates import Gate, keys_in
from contextmode.text.languages import LANGUAGES, cue_table
from contextmode.text.normalise import lowered
from contextmode.text.sentences import CLAUSE_END, bounds

_GROUP = re.compile(r"\(\?P<(?:key|value|old)")
_ENDING = re.compile(r"(\{(?:tail|rest|value)\})$")
_CLAUSE_END = re.compile(rf"{CLAUSE_END.pattern}| (?:and|but|so) |(?<=[^ -~]) (?=[^ -~])", CLAUSE_END.flags)
_AROUND = " \t\r.,;:!?。，；：！？、~～…\"'“”「」"
_LONGEST = 200
_LONGEST_REQUEST = 120
_ANYWHERE = 10**9
_MOST_LEADS = 4
# Only these may be put as a question: "could you change it to Friday?"
_NEVER_ASKED = ("fact", "fact_name", "note", "progress", "finish", "confirm", "swap")


@dataclass(frozen=True, slots=True)
class Statement:
    act: str
    """The name of the rule's list in the tables."""
    key: str
    value: str
    old: str
    words: str
    """The clause, verbatim."""
    sentence: str
    """The rest of the sentence, from the clause on."""
    start: int
    value_start: int


class _Act(NamedTuple):
    name: str
    holds: str
    within: int


def statements(text: str, grammar: str = "rules") -> list[Statement]:
    """The statements in a writer's own words, in order. Suppositions and reports of speech hold none."""
    low = lowered(text)
    found = [
        _statement(text, low, match, act)
        for language in languages(low)
        for act, match in _matches(low, language, grammar)
        if grammar != "rules" or _is_meant(act, low, *match.span(), language)
    ]
    if not found:
        return found
    found.sort(key=lambda statement: statement.start)
    starts = [each.start for each in found[1:]] + [len(text)]
    return [
        _run_on(each, stop) if each.act == "request" else each
        for each, stop in zip(found, starts, strict=False)
    ]


def _run_on(request: Statement, stop: int) -> Statement:
    """A request takes in the clauses after it, up to the next statement: they say what is wanted."""
    words = request.sentence[: stop - request.start]
    if len(words) < len(request.sentence):
        low = lowered(words)
        cuts = (cue(language, "lead_in").search(low, len(request.words)) for language in languages(low))
        words = words[: min((cut.start() for cut in cuts if cut), default=None)].strip(_AROUND)
    return replace(request, words=words) if len(request.words) < len(words) < _LONGEST_REQUEST else request


def needs_met(name: str, low: str) -> bool:
    """Whether the text has a word of one of the lists under `[needs]`. It is far cheaper than a pattern."""
    return not _keys(low).isdisjoint(_needs(name))


@cache
def _needs(name: str) -> frozenset[str]:
    tables = (cue_table(language, "statements") for language in LANGUAGES)
    return frozenset(word for table in tables for word in table["needs"][name].split())


@lru_cache(maxsize=1)
def _keys(low: str) -> set[str]:
    return keys_in(low)


@lru_cache(maxsize=1)
def holds(part: str, low: str) -> bool:
    """`has`, for a part that is asked for several times in a row."""
    return has(part, low)


def _matches(low: str, language: str, grammar: str) -> Iterator[tuple[str, re.Match[str]]]:
    rules = [
        (name, within, _compiled(language, grammar, name).match)
        for name, part, within in _acts(language, grammar).rules_for(_keys(low))
        if not part or holds(part, low)
    ]
    if not rules:
        return
    done, last = 0, max(within for _, within, _ in rules)
    for start in _starts(low, language, last):
        while start >= done:
            for act, within, matched in rules:
                if start <= within and (match := matched(low, start)):
                    yield act, match
                    done = max(match.end(), start + 1)
                    break
            else:
                break
            if low.startswith(" ", done):  # The next statement may follow with no punctuation.
                start = done + 1


def _starts(low: str, language: str, last: int) -> Iterator[int]:
    """Where a rule may begin: after all the lead-in of a clause ("oh, and please"), or else after less."""
    lead = cue(language, "lead").match
    for boundary in cue(language, "boundary").finditer(f"\n{low}", 0, last + 1):
        starts = [boundary.end() - 1]
        while len(starts) <= _MOST_LEADS and (word := lead(low, starts[-1])):
            starts.append(word.end())
        yield from reversed(starts)


@cache
def _acts(language: str, grammar: str) -> Gate[_Act]:
    table = cue_table(language, "statements")
    return Gate(
        {
            _Act(name, row.get("holds", ""), row.get("within", _ANYWHERE)): [
                frozenset(row[key].format_map(table["needs"]).split())
                for key in ("needs", "also")
                if key in row
            ]
            for name, row in table[grammar].items()
        }
    )


@cache
def _compiled(language: str, grammar: str, act: str) -> re.Pattern[str]:
    """An act's rules as one pattern, with their groups numbered apart."""
    rules = cue_table(language, "statements")[grammar][act]["rules"]
    branches = []
    # Compiling takes time by the character, so neighbours share their common ending.
    for ending, group in groupby(map(_ENDING.split, rules), key=lambda pieces: "".join(pieces[1:])):
        branches.append(f"(?:{'|'.join(pieces[0] for pieces in group)}){ending}")
    numbers = count()
    pattern = _GROUP.sub(lambda group: f"{group[0]}{next(numbers)}", expanded(language, "|".join(branches)))
    return re.compile(pattern, re.ASCII)


def _statement(text: str, low: str, match: re.Match[str], act: str) -> Statement:
    act, _, key = act.partition(":")
    spans = {name.rstrip("0123456789"): match.span(name) for name, got in match.groupdict().items() if got}
    said = {name: text[start:end].strip(_AROUND) for name, (start, end) in spans.items()}
    start, end = match.span()
    return Statement(
        act=act,
        key=key or said.get("key", ""),
        value=said.get("value", ""),
        old=said.get("old", ""),
        words=text[start:end].strip(_AROUND),
        sentence=text[start : min(bounds(low, end, end)[1], start + _LONGEST)].strip(_AROUND),
        start=start,
        value_start=spans.get("value", (0, 0))[0],
    )


def is_stated(low: str, start: int, end: int) -> bool:
    """Whether some words of a message are said as so, or asked for; not supposed or asked about."""
    opens = bounds(low, start, start)[0]
    asked = has("asked_later", low[end : bounds(low, end, end)[1] + 1]) and not has("asking", low[opens:end])
    return not asked and not is_supposed(low, start)


def clause_around(low: str, start: int, end: int) -> tuple[str, str]:
    """The rest of the clause that some words stand in: before them, and after."""
    before, after = low[max(start - _LONGEST, 0) : start], low[end : end + _LONGEST]
    return _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after, maxsplit=1)[0]


def is_supposed(low: str, start: int) -> bool:
    return has("unreal", low[bounds(low, start, start)[0] : start])


def _is_meant(act: str, low: str, start: int, end: int, language: str) -> bool:
    act, opens = act.partition(":")[0], bounds(low, start, start)[0]
    if cue(language, "unreal").search(low[opens:start]):
        # A condition may govern a request ("if it rains, book a taxi"), but states no fact.
        return act in ("request", "standing") and not cue(language, "report").search(low, opens, end)
    asked = cue(language, "asked").match(low, end)
    if act.startswith("forget"):
        return not asked or bool(cue(language, "polite").search(low, opens, end))
    return act not in _NEVER_ASKED or not (asked or cue(language, "unknown").search(low, start, end))
