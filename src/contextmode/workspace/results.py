"""What a result holds inside its tool's wrapping, and whether it reports a failure."""

import re
from typing import Any, NamedTuple

from contextmode.text import cues
from contextmode.text.normalise import lowered
from contextmode.text.shorten.ids import Number, loaded
from contextmode.text.shorten.lines import reports_failure, without_escapes
from contextmode.workspace.calls import Exchange, vocabulary, words

_EDGE = 400
"""The characters at each end of a result in which its wrapping is looked for."""
_TAIL, _SHORT_ERROR = 4000, 8
_EXIT = re.compile(
    r"^\W{0,3}(?:[a-z]+ ){0,4}?(?:exit(?:ed)?(?: with)?(?: exit)?|return)[ _]?(?:code|status)"
    r"[:> ]{1,2}(-?\d{1,3})(?:</\w+>|[\].)]{0,2}$| \()",
    re.IGNORECASE | re.MULTILINE,
)
_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n)??(?:[A-Z][\w ]{2,40}(?:: .*|\d)\n){1,7}?(?:Output|Stdout):[ \n]?"
)
_FOOTER = re.compile(r"(?:\n(?:Error|Stderr|Exit Code|Signal|[\w ]{0,20} PG?IDs?): .{0,40})+\s*\Z")
_RUNNING = re.compile(r"^(?:\w+ ){0,2}running (?:\w+ ){0,4}ID:? ([\w-]+)", re.MULTILINE)
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception|Exit|Interrupt)\b")
_TAGGED = re.compile(r"<((?:file_)?(?:output|stdout|content))(?: [^<>\n]{0,80})?>\n?")
_BODY = vocabulary("output stdout content contents text result data")
_STATUS = vocabulary("status state result outcome")
_FAILED = vocabulary("failed failure fail error errored declined denied rejected refused timeout")
_SUCCESS = vocabulary("ok success succeeded")
_REASON = vocabulary("reason message detail error failure decline")
_TALLY = re.compile(
    r"\b[1-9]\d{0,5} (?:tests? )?(?:fail(?:ed|ing|ures?)?|errors?)\b|^(?:--- )?FAIL(?:ED)?\b|BUILD FAIL",
    re.MULTILINE,
)
_PASSED = re.compile(
    r"\b[1-9]\d{0,5} (?:tests? )?pass(?:ed|ing)?\b|^(?:ok|OK|PASS)\b|BUILD SUCCESS", re.MULTILINE
)


class Output(NamedTuple):
    text: str
    exit_code: int | None = None
    process: str = ""
    """The id of a command that it says is still running."""
    error: str = ""
    """The fields in which a JSON result reports an error."""
    status: str = ""
    """Its field for a status, with those for the reason if that is a failure."""
    has_failed: bool = False


class Outcome(NamedTuple):
    failed: bool = False
    summary: str = ""
    """In the result's own words: why it failed, or the tally of a run of tests."""


def unwrapped(result: str) -> Output:
    if isinstance(value := loaded(result), dict):
        return _from_json(value, result)
    header = _HEADER.match(result[:_TAIL]) if "\nOutput:" in result or "\nStdout:" in result else None
    head = result[: header.end() if header else _EDGE]
    running = _RUNNING.search(head)
    code = _EXIT.search(head) or _EXIT.search(result[-_EDGE:].partition("\n")[2])
    text = result[header.end() :] if header else result
    if header and (footer := _FOOTER.search(text, max(0, len(text) - _EDGE))):
        text = text[: footer.start()]
    tag = _TAGGED.search(text[:_EDGE])
    is_wrapping = tag and (text.startswith("<") or not tag.start())
    if tag and is_wrapping and (end := text.rfind(f"</{tag[1]}>")) >= max(tag.end(), len(text) - _EDGE):
        text = text[tag.end() : end]
    return Output(text, int(code[1]) if code else None, running[1] if running else "")


def outcome_of(exchange: Exchange, output: Output, *, is_check: bool, is_lookup: bool) -> Outcome:
    """A check's own tally outranks its exit code, which a pipe hides."""
    if not exchange.answered:
        return Outcome(True, "no result came")
    tail = without_escapes(output.text[-_TAIL:]) if is_check else ""
    tally = _last_line(_TALLY, tail)
    opens_badly = output.exit_code is None and _opens_on_error(output.text)
    # What a lookup finds may have failed, though the lookup did not.
    by_status = output.has_failed and not is_lookup
    if not (tally or output.error or output.exit_code or exchange.flagged or opens_badly or by_status):
        status = output.status if output.has_failed or not is_lookup else ""
        return Outcome(False, "still running" if output.process else _last_line(_PASSED, tail) or status)
    reason = output.error or output.status * output.has_failed or _reason(output.text, first=opens_badly)
    code = f"exit code {output.exit_code}" * bool(output.exit_code)
    return Outcome(True, "; ".join(filter(None, (tally * (tally not in reason), reason))) or code)


def reports_tests(text: str) -> bool:
    """Whether it ends on a tally of passed tests, whatever ran them."""
    return bool(re.search(r"\b\d{1,6} (?:passed|passing)\b|^Ran \d+ tests? in ", text[-_EDGE:], re.MULTILINE))


def refuses_edit(output: Output) -> bool:
    """By the first line alone, since the edited code or a linter's remarks may follow it."""
    if loaded(output.text) is not None:
        return False
    prose = " ".join(word for word in first_line(output.text).split() if not re.search(r"\w[./]\w", word))
    return not _opens_with("applied", prose) and cues.found("work", "not_applied", prose)


def first_line(text: str) -> str:
    return without_escapes(text[:_EDGE]).strip().partition("\n")[0]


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
        line.strip() for line in without_escapes(ends).split("\n") if line.strip() and not _EXIT.match(line)
    ]
    if any(line.startswith("Traceback (") for line in lines):
        return next(filter(_EXCEPTION.match, reversed(lines)), lines[-1])
    if first:
        return " ".join(lines[:2])
    return next(filter(reports_failure, lines), lines[-1] if lines else "")


def _from_json(value: dict[str, Any], result: str) -> Output:
    nested = (pair for each in value.values() if isinstance(each, dict) for pair in each.items())
    fields = [*value.items(), *nested]
    codes = (each for key, each in fields if {"exit", "code"} <= words(key) or "returncode" in words(key))
    code = next((int(each) for each in codes if re.fullmatch(r"-?\d{1,3}", str(each))), None)
    bodies = [each for key, each in fields if type(each) is str and words(key) & _BODY]
    body = max(bodies, key=len, default=None)
    is_wrapping = body is not None and (code is not None or 2 * len(body) > len(result))
    errors = [each for key, each in value.items() if key == "stderr" and type(each) is str]
    text = "\n".join(filter(None, (body, *errors))) if is_wrapping else result
    return _with_signs(Output(text, code), value)


def _with_signs(output: Output, value: dict[str, Any]) -> Output:
    """Only the top level speaks for the call: a failed item in a list is data."""
    errors, reasons, status, has_failed = [], [], "", False
    for key, each in value.items():
        named = words(key) - {"is"}
        if named in ({"error"}, {"errors"}):
            errors += [f"{key}: {_message(each)}"] if each and not isinstance(each, Number) else []
        elif named and named <= _SUCCESS and each is False:
            errors.append(f"{key}: false")
        elif named & _STATUS and isinstance(each, str) and re.fullmatch(r"\w{1,30}", each) and not has_failed:
            has_failed = each.lower() in _FAILED or bool(
                re.fullmatch(r"[45]\d\d", each) and "result" not in named
            )
            status = f"{key}: {each}" if has_failed or named == {"status"} else status
        elif named & _REASON and type(each) is str and each:
            reasons.append(f"{key}: {each}")
    said = "; ".join(filter(None, (status, *errors, *reasons)))
    return output._replace(
        error=said * bool(errors), status=said if has_failed else status, has_failed=has_failed
    )


def _message(error: Any) -> object:
    error = error[0] if isinstance(error, list) else error
    if isinstance(error, dict):
        return error.get("message") or error.get("code") or error
    return "true" if error is True else error
