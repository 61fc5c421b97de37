"""A file's own lines, taken out of a tool's listing of them."""

import re
from collections import Counter
from itertools import islice

from contextmode.workspace.actions import Span

_NUMBERED = re.compile(r" {0,8}L?(\d{1,7})(→|\t| ?[|│] ?|: ?|\.(?: |$))")
_MATCH = re.compile(r"(?:([^\s:]{1,300}?\.\w{1,8})([:-]))?(\d{1,7})([:-])")
_ELISION = re.compile(
    r"(?:…|\.\.\.|[\[(<]|^)\W{0,4}(?:\w+ ){0,4}(?:truncated|omitted|elided|clipped)\b"
    r"|^\W{1,5}(?:showing |\d+ more )lines\b|^</?\w+_(?:head|tail)>",
    re.IGNORECASE,
)
_HINT = re.compile(r"truncated|omitted|elided|clipped|howing lines|more lines|_head>|_tail>|TRUNCATED")
_PREFACE = re.compile(
    r"(?:.{0,300}\n){0,2}?[\w\[: ]{0,40}[Ss]howing lines (\d{1,7})-\d+ of \d.{0,200}\n"
    r"(?:(?:.{0,300}\n){0,2}?--- .{1,60} ---\n|\n---\n\n)?"
)
_TITLED = re.compile(r"[A-Z].{0,300}\blines? (\d{1,7})-\d+.{0,60}:\n(`{3,})\w*\n")
_FENCED = re.compile(r"(?:.{0,300}\n){0,2}?(`{3,})\w*\n")
_WITH_CONTEXT, _MOST_FILES = 3, 100
_MOST_FRAMING = 12
"""How many lines of a numbered listing may be the tool's own."""


def numbered(text: str) -> list[Span]:
    """The lines of a listing that numbers them. Nothing, if it is not one."""
    rows = split(text)
    if not any(map(_NUMBERED.match, rows[:_MOST_FRAMING])):
        return []
    matches = [match for row in rows if (match := _NUMBERED.match(row))]
    # The separator's last space is the tool's only if every line that has any text has it.
    mark = Counter(match[2].strip(" ") for match in matches).most_common(1)[0][0]
    matches = [match for match in matches if match[2].strip(" ") == mark]
    # A list is numbered so too, but it has no empty or indented entries.
    if mark == "." and all(match.string[match.end() :][:1].strip() for match in matches):
        return []
    spaced = all(match[2].endswith(" ") for match in matches if match.string[match.end() :])
    spans = _spans([(int(m[1]), m.string[m.end() - (m[2].endswith(" ") and not spaced) :]) for m in matches])
    others = sum(bool(row.strip()) for row in rows) - len(matches)
    in_order = 2 * len(spans) <= len(matches) or (len(matches) == 1 and spans[0].start == 1)
    return spans if in_order and others <= min(_MOST_FRAMING, 4 + len(matches) // 2) else []


def plain(text: str, start: int | None) -> tuple[list[Span], bool]:
    """The lines of a listing without numbers, and whether none was left out."""
    if (preface := _PREFACE.match(text)) and preface.end() < len(text):
        text, start = text[preface.end() :], int(preface[1])
    if (title := _TITLED.match(text)) and (end := text.rfind(f"\n{title[2]}\n")) >= title.end():
        return [Span(int(title[1]), split(text[title.end() : end + 1]))], False
    fence = _FENCED.match(text)
    if (
        fence
        and text.rstrip().endswith(f"\n{fence[1]}")
        and text.count(f"\n{fence[1]}") <= 2
        and text[0] != "#"
    ):
        text = text[fence.end() : text.rindex(fence[1])]
    rows = split(text)
    cuts = (
        [i for i, row in enumerate(rows) if _HINT.search(row) and _is_elision(row)]
        if _HINT.search(text)
        else []
    )
    if not cuts:
        return [Span(start, rows)], not preface
    # The lines beside a cut may be cut themselves.
    pairs = zip([-2, *cuts], [*cuts, len(rows) + 1], strict=True)
    parts = [Span(None if a >= 0 else start, rows[a + 2 : max(0, b - 1)]) for a, b in pairs]
    return [part for part in parts if len(part.lines) > 2], False


def matches(text: str, path: str) -> dict[str, list[Span]]:
    """The runs of lines that a search shows, by file. `path` is the file, if it searched one."""
    found: dict[str, list[tuple[int, str]]] = {}
    for row in split(text):
        match = _MATCH.match(row)
        if match and (match[1] or path) and match[2] in (None, match[4]) and not _is_elision(row):
            found.setdefault(match[1] or path, []).append((int(match[3]), row[match.end() :]))
    spans = {
        name: [span for span in _spans(rows) if len(span.lines) >= _WITH_CONTEXT]
        for name, rows in found.items()
    }
    return {name: each for name, each in islice(spans.items(), _MOST_FILES) if each}


def split(text: str) -> list[str]:
    """A file's last line break ends its last line, and starts no other."""
    return text.removesuffix("\n").split("\n") if text else []


def _is_elision(row: str) -> bool:
    return bool(_ELISION.search(row[:2000])) and bool(re.search(r"\d|^[\[<]|^\w+:", row))


def _spans(rows: list[tuple[int, str]]) -> list[Span]:
    spans: list[Span] = []
    expected = None
    for number, line in rows:
        if "truncated" in line and _is_elision(line):
            continue
        if number != expected:
            spans.append(Span(number, []))
        spans[-1].lines.append(line)
        expected = number + 1
    return spans
