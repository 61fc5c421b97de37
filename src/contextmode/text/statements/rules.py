"""What a user's message states, clause by clause, by the `[rules]` of the cue tables."""

import re
from dataclasses import dataclass
from functools import cache

from contextmode.text import cues
from contextmode.text.statements.grammar import cue, expanded, has, languages, lowered

_GROUP = re.compile(r"\(\?P<(key|value|old)>")
_SENTENCE_END = re.compile(r"[。！？；!?\n]|\.(?!\S)(?<!\b(?:mr|ms|dr|st|no|rd)\.)|\Z")
_CLAUSE_END = re.compile(r"[,，;]\s*")
_AROUND = " \t\r.,;:!?。，；：！？、~～…\"'“”「」"
_LONGEST = 200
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
    found = []
    for language in languages(low):
        pattern, acts = _compiled(language, grammar)
        for match in pattern.finditer(f"\n{low}"):
            statement = _statement(text, low, match, acts)
            if grammar != "rules" or _is_meant(statement, low, language):
                found.append(statement)
    return sorted(found, key=lambda statement: statement.start) if len(found) > 1 else found


@cache
def _compiled(language: str, grammar: str) -> tuple[re.Pattern[str], list[str]]:
    """All rules as one pattern, tried only where a clause starts. An empty group tells which matched."""
    rules = [(act, rule) for act, listed in cues.table(language, "slots")[grammar].items() for rule in listed]
    branches = [
        _GROUP.sub(rf"(?P<\g<1>{number}>", expanded(language, rule)) + f"(?P<rule{number}>)"
        for number, (_, rule) in enumerate(rules)
    ]
    opening = expanded(language, "{boundary}{lead}{0,4}")
    return re.compile(f"{opening}(?P<clause>{'|'.join(branches)})", re.ASCII), [act for act, _ in rules]


def _statement(text: str, low: str, match: re.Match[str], acts: list[str]) -> Statement:
    number = next(n for n in range(len(acts)) if match.start(f"rule{n}") >= 0)
    act, _, key = acts[number].partition(":")

    def span(name: str) -> tuple[int, int]:
        """The pattern saw a line break in front of the text."""
        start, end = match.span(name) if name in match.re.groupindex else (-1, -1)
        return max(start - 1, 0), max(end - 1, 0)

    def group(name: str) -> str:
        return text[slice(*span(name))].strip(_AROUND)

    start, end = span("clause")
    sentence = text[start : min(_sentence_end(low, end), start + _LONGEST)].strip(_AROUND)
    value, old = group(f"value{number}"), group(f"old{number}")
    key = key or group(f"key{number}")
    return Statement(act, key, value, old, group("clause"), sentence, start, span(f"value{number}")[0])


def _sentence_end(low: str, index: int) -> int:
    found = _SENTENCE_END.search(low, index)
    return found.start() if found else len(low)


def is_stated(low: str, start: int, end: int) -> bool:
    """Whether some words of a message are said as so, or asked for; not supposed or asked about."""
    opens = _sentence_start(low, start)
    asked = has("asked_later", low[end : _sentence_end(low, end) + 1]) and not has("asking", low[opens:end])
    return not asked and not has("unreal", low[opens:start])


def _sentence_start(low: str, index: int) -> int:
    floor = max(index - _LONGEST, 0)
    ends = (found.end() for found in _SENTENCE_END.finditer(low, floor, index + 1))
    return max((end for end in ends if end <= index), default=floor)


def _is_meant(statement: Statement, low: str, language: str) -> bool:
    act, start = statement.act, statement.start
    opens, end = _sentence_start(low, start), low.find(lowered(statement.words), start) + len(statement.words)
    if cue(language, "unreal").search(low[opens:start]):
        # A condition may govern a request ("if it rains, book a taxi"), but states no fact.
        return act in ("request", "standing") and not cue(language, "report").search(low, opens, end)
    asked = cue(language, "asked").match(low, end) or cue(language, "unknown").search(low, start, end)
    if act.startswith("forget"):
        return not asked or bool(cue(language, "polite").search(low, opens, end))
    return not asked or act not in _NEVER_ASKED
