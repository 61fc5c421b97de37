"""What a user's message states, clause by clause, by the `[rules]` of the cue tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from contextmode.text import cues
from contextmode.text.cues import languages
from contextmode.text.scanning import keys_in, narrowed
from contextmode.text.statements.grammar import cue, expanded, has, lowered

_GROUP = re.compile(r"\(\?P<(key|value|old)>")
_SENTENCE_END = re.compile(r"[。！？；!?\n]|\.(?!\S)(?<!\b(?:mr|ms|dr|st|no|rd)\.)|\Z")
_AROUND = " \t\r.,;:!?。，；：！？、~～…\"'“”「」"
_LONGEST = 200
_LONGEST_REQUEST = 120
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


def statements(text: str, grammar: str = "rules") -> list[Statement]:
    """The statements in a writer's own words, in order. Suppositions and reports of speech hold none."""
    low = lowered(text)
    keys = keys_in(narrowed(low))
    found = [
        _statement(text, low, match, act)
        for language in languages(low)
        for act, match in _matches(low, keys, language, grammar)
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


def _matches(low: str, keys: set[str], language: str, grammar: str) -> Iterator[tuple[str, re.Match[str]]]:
    by_key = _acts(language, grammar)
    acts = sorted({act for key in keys if key in by_key for act in by_key[key]})
    rules = [
        (act, _compiled(language, grammar, act).match)
        for _, act, also in acts
        if not also or not also.isdisjoint(keys)
    ]
    done = 0
    for start in _starts(low, language) if rules else ():
        for act, matched in rules if start >= done else ():
            if match := matched(low, start):
                yield act, match
                done = max(match.end(), start + 1)
                break


def _starts(low: str, language: str) -> Iterator[int]:
    """Where a rule may begin: after all the lead-in of a clause ("oh, and please"), or else after less."""
    lead = cue(language, "lead").match
    for boundary in cue(language, "boundary").finditer(f"\n{low}"):
        starts = [boundary.end() - 1]
        while len(starts) <= _MOST_LEADS and (word := lead(low, starts[-1])):
            starts.append(word.end())
        yield from reversed(starts)


@cache
def _acts(language: str, grammar: str) -> dict[str, list[tuple[int, str, frozenset[str]]]]:
    """For each word, the acts that need it: their place in the table, their name, and what they also need."""
    by_key: dict[str, list[tuple[int, str, frozenset[str]]]] = {}
    for place, (act, row) in enumerate(cues.table(language, "statements")[grammar].items()):
        also = frozenset(row.get("also", "").split())
        for key in row["needs"].split():
            by_key.setdefault(key, []).append((place, act, also))
    return by_key


@cache
def _compiled(language: str, grammar: str, act: str) -> re.Pattern[str]:
    """An act's rules as one pattern, with their groups numbered apart."""
    rules = cues.table(language, "statements")[grammar][act]["rules"]
    branches = [_GROUP.sub(rf"(?P<\g<1>{n}>", expanded(language, rule)) for n, rule in enumerate(rules)]
    return re.compile("|".join(branches), re.ASCII)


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
        sentence=text[start : min(_sentence_end(low, end), start + _LONGEST)].strip(_AROUND),
        start=start,
        value_start=spans.get("value", (0, 0))[0],
    )


def _sentence_end(low: str, index: int) -> int:
    found = _SENTENCE_END.search(low, index)
    return found.start() if found else len(low)


def is_stated(low: str, start: int, end: int) -> bool:
    """Whether some words of a message are said as so, or asked for; not supposed or asked about."""
    opens = _sentence_start(low, start)
    asked = has("asked_later", low[end : _sentence_end(low, end) + 1]) and not has("asking", low[opens:end])
    return not asked and not is_supposed(low, start)


def is_supposed(low: str, start: int) -> bool:
    return has("unreal", low[_sentence_start(low, start) : start])


def _sentence_start(low: str, index: int) -> int:
    floor = max(index - _LONGEST, 0)
    ends = (found.end() for found in _SENTENCE_END.finditer(low, floor, index + 1))
    return max((end for end in ends if end <= index), default=floor)


def _is_meant(act: str, low: str, start: int, end: int, language: str) -> bool:
    act, opens = act.partition(":")[0], _sentence_start(low, start)
    if cue(language, "unreal").search(low[opens:start]):
        # A condition may govern a request ("if it rains, book a taxi"), but states no fact.
        return act in ("request", "standing") and not cue(language, "report").search(low, opens, end)
    asked = cue(language, "asked").match(low, end)
    if act.startswith("forget"):
        return not asked or bool(cue(language, "polite").search(low, opens, end))
    return act not in _NEVER_ASKED or not (asked or cue(language, "unknown").search(low, start, end))
