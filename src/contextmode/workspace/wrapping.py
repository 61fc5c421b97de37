"""What a result holds inside its tool's wrapping, and what the wrapping says of how the call went."""

import re
from typing import Any, NamedTuple

from contextmode.text.shorten.ids import Number, loaded
from contextmode.workspace.calls import vocabulary, words

EDGE = 400
"""The characters at each end of a result in which its wrapping is looked for."""
_LONGEST_HEADER, _MOST_NOTICES = 4000, 4
EXIT = re.compile(
    r"^\W{0,3}(?:[a-z]+ ){0,4}?(?:exit(?:ed)?(?: with)?(?: exit)?|return)[ _]?(?:code|status)"
    r"[:> ]{1,2}(-?\d{1,3})(?:</\w+>|[\].)>]{0,2}$| \()",
    re.IGNORECASE | re.MULTILINE,
)
LABEL = (
    r"\[[^\n]{1,300}?\] Result:"
    r"|(?:Observation|OBSERVATION|EXECUTION RESULT|Execution logs|Tool (?:result|output))\b[^\n:]{0,60}:"
)
"""How a program announces a result that it sends as a user's message."""
_LEAD = re.compile(rf"(?:{LABEL})[ \n]?|<system>(.{{0,300}}?)</system>\n?")
_NOTICE = re.compile(r"</((?:system|environment)[-_]\w+|\w+_metadata)>\s*\Z")
_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n)??(?:[A-Z][\w ]{2,40}(?:: .*|[\d.])\n\n?){1,7}?"
    r"(?:(?:Command o|O)utput|Stdout):[ \n]?"
)
_FOOTER = re.compile(r"(?:\n(?:Error|Stderr|Exit Code|Signal|[\w ]{0,20} PG?IDs?): .{0,40})+\s*\Z")
_BRACKETED = re.compile(r"(?:\n(?:\[[A-Z].{0,200}\]|<exited .{0,40}>))+\s*\Z")
_RUNNING = re.compile(r"^(?:\w+ ){0,2}running (?:\w+ ){0,4}ID:? ([\w-]+)", re.MULTILINE)
_TAGGED = re.compile(r"<((?:file_)?(?:output|stdout|content))(?: [^<>\n]{0,80})?>\n?")
_BODY = vocabulary("output stdout content contents text result data")
_STATUS = vocabulary("status state result outcome")
_FAILED = vocabulary("failed failure fail error errored declined denied rejected refused timeout")
_SUCCESS = vocabulary("ok success succeeded")
_REASON = vocabulary("reason message detail error failure decline")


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
    note: str = ""
    """A remark of the tool's own in front of the output."""
    notices: str = ""
    """What the agent's program added after it."""


def unwrapped(result: str) -> Output:
    if not isinstance(value := loaded(result), dict):
        return _from_text(result)
    output = _from_json(value, result)
    if output.text is result or output.exit_code is not None:
        return output
    inner = _from_text(output.text)
    return inner._replace(error=output.error, status=output.status, has_failed=output.has_failed)


def _from_text(result: str) -> Output:
    lead = _LEAD.match(result[:EDGE])
    text, notices = _without_notices(result[lead.end() :] if lead else result)
    start = text[:_LONGEST_HEADER]
    header = _HEADER.match(start) if "utput:" in start or "Stdout:" in start else None
    head = text[: header.end() if header else EDGE]
    running = _RUNNING.search(head)
    code = EXIT.search(head) or EXIT.search(text[-EDGE:].partition("\n")[2])
    edge = max(0, len(text) - EDGE)
    footer = (
        _FOOTER.search(text, edge) if header or "PGID: " in text[edge:] else _BRACKETED.search(text, edge)
    )
    if footer and (footer.re is _FOOTER or EXIT.search(footer[0])):
        text = text[: footer.start()]
    if header:
        text = _unfenced(text[header.end() :]) if header[0].endswith("output:\n") else text[header.end() :]
    elif footer and footer.re is _FOOTER:
        text = text.removeprefix("Output: ")
    return Output(
        _untagged(text),
        int(code[1]) if code else None,
        running[1] if running else "",
        note=(lead and lead[1]) or "",
        notices=notices,
    )


def _without_notices(text: str) -> tuple[str, str]:
    end = len(text)
    for _ in range(_MOST_NOTICES):
        closing = _NOTICE.search(text, max(0, end - 100), end)
        if not closing or (opening := text.rfind(f"\n<{closing[1]}>", 0, end)) < 0:
            break
        end = opening
    return text[:end], text[end:]


def _unfenced(text: str) -> str:
    end = text.rfind("\n```", max(0, len(text) - 2 * EDGE))
    return text[len("\n```\n") : end] if text.startswith("\n```\n") and end > 0 else text


def _untagged(text: str) -> str:
    tag = _TAGGED.search(text[:EDGE])
    is_wrapping = tag and (text.startswith("<") or not tag.start())
    if tag and is_wrapping and (end := text.rfind(f"</{tag[1]}>")) >= max(tag.end(), len(text) - EDGE):
        return text[tag.end() : end]
    return text


def _from_json(value: dict[str, Any], result: str) -> Output:
    nested = (pair for each in value.values() if isinstance(each, dict) for pair in each.items())
    fields = [*value.items(), *nested]
    codes = (each for key, each in fields if {"exit", "code"} <= words(key) or "returncode" in words(key))
    code = next((int(each) for each in codes if re.fullmatch(r"-?\d{1,3}", str(each))), None)
    bodies = [each for key, each in fields if type(each) is str and words(key) & _BODY]
    body = max(bodies, key=len, default=None)
    is_wrapping = body is not None and (
        code is not None or 2 * len(body) > len(result) or [*value] == ["output"]
    )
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
