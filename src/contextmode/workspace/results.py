"""Whether a result reports a failure, and in which words."""

import re
from typing import NamedTuple

from contextmode.text import cues
from contextmode.text.normalise import lowered
from contextmode.text.shorten.ids import loaded
from contextmode.text.shorten.lines import reports_failure, without_escapes
from contextmode.workspace.calls import Exchange
from contextmode.workspace.wrapping import EDGE, EXIT, Output

_TAIL, _SHORT_ERROR = 4000, 8
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception|Exit|Interrupt)\b")
_TALLY = re.compile(
    r"\b[1-9]\d{0,5} (?:tests? )?(?:fail(?:ed|ing|ures?)?|errors?)\b|^(?:--- )?FAIL(?:ED)?\b|BUILD FAIL",
    re.MULTILINE,
)
_PASSED = re.compile(
    r"\b[1-9]\d{0,5} (?:tests? )?pass(?:ed|ing)?\b|^(?:ok|OK|PASS)\b|BUILD SUCCESS", re.MULTILINE
)


class Outcome(NamedTuple):
    failed: bool = False
    summary: str = ""
    """In the result's own words: why it failed, or the tally of a run of tests."""


def outcome_of(exchange: Exchange, output: Output, *, is_check: bool, is_lookup: bool) -> Outcome:
    """A check's own tally outranks its exit code, which a pipe hides."""
    if not exchange.answered:
        return Outcome(True, "no result came")
    tail = without_escapes(output.text[-_TAIL:]) if is_check else ""
    tally = _last_line(_TALLY, tail)
    opening = output.note or output.text
    opens_badly = output.exit_code is None and not tally and _opens_on_error(opening)
    # What a lookup finds may have failed, though the lookup did not.
    by_status = output.has_failed and not is_lookup
    if not (tally or output.error or output.exit_code or exchange.flagged or opens_badly or by_status):
        status = output.status if output.has_failed or not is_lookup else ""
        return Outcome(False, "still running" if output.process else _last_line(_PASSED, tail) or status)
    reason = output.error or output.status * output.has_failed
    reason = reason or _reason(opening if opens_badly else output.text, first=opens_badly)
    code = f"exit code {output.exit_code}" * bool(output.exit_code)
    return Outcome(True, "; ".join(filter(None, (tally * (tally not in reason), reason))) or code)


def reports_tests(text: str) -> bool:
    """Whether it ends on a tally of passed tests, whatever ran them."""
    return bool(re.search(r"\b\d{1,6} (?:passed|passing)\b|^Ran \d+ tests? in ", text[-EDGE:], re.MULTILINE))


def refuses_edit(output: Output) -> bool:
    """By the first line alone, since the edited code or a linter's remarks may follow it."""
    if loaded(output.text) is not None:
        return False
    line = output.note or first_line(output.text)
    prose = " ".join(word for word in line.split() if not re.search(r"\w[./]\w", word))
    return not _opens_with("applied", prose) and cues.found("work", "not_applied", prose)


def is_partly_applied(output: Output) -> bool:
    """Whether an edit that failed says that some of its parts were made."""
    return cues.found("work", "partly_applied", f"{output.text[:EDGE]}\n{output.text[-EDGE:]}")


def first_line(text: str) -> str:
    return without_escapes(text[:EDGE]).strip().partition("\n")[0]


def _opens_on_error(text: str) -> bool:
    """A long result may be a file or a search about errors, so there it takes a plainer sign."""
    line = first_line(text)
    if line.startswith(("#", "//", "/*", "--", '"""', "{", '["', "[{")):
        return False
    is_short = text.count("\n") < _SHORT_ERROR
    return _opens_with("error_opening", line) or (is_short and _opens_with("short_error", line))


def _opens_with(cue: str, line: str) -> bool:
    low = lowered(line)
    return any(each.match(low) for each in cues.patterns("work", cue, low))


def _last_line(pattern: re.Pattern[str], text: str) -> str:
    lines = (line for line in reversed(text.split("\n")) if pattern.search(line))
    return next(lines, "").strip("= \t\r")


def _reason(text: str, *, first: bool) -> str:
    """The line that best says what went wrong. A traceback ends on it."""
    ends = text if len(text) <= 2 * _TAIL else f"{text[:_TAIL]}\n{text[-_TAIL:]}"
    lines = [
        line.strip() for line in without_escapes(ends).split("\n") if line.strip() and not EXIT.match(line)
    ]
    if any(line.startswith("Traceback (") for line in lines):
        return next(filter(_EXCEPTION.match, reversed(lines)), lines[-1])
    if first:
        return " ".join([line for line in lines if not re.fullmatch(r"</?\w+>", line)][:2])
    worded = (line for line in reversed(lines) if any(map(str.isalnum, line)))
    return next(filter(reports_failure, lines), "") or next(worded, "")
