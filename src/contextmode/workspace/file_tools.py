"""What a tool does to a file, told from the shape of its arguments and result.

An argument is known by the words in its name, so `old_str`, `oldText` and `OldString` are one.
A tool's name only settles what the shape leaves open.
"""

import re
from collections.abc import Iterator
from typing import Any

from contextmode.text.shorten.ids import Number, loaded
from contextmode.workspace import listings
from contextmode.workspace.actions import Action, Delete, Move, Overwrite, Read, Replace, Span, Splice, Write
from contextmode.workspace.calls import Exchange, is_path, vocabulary, words
from contextmode.workspace.patches import patched

Arguments = dict[str, Any]

_FILE = vocabulary("path file filename filepath pathname uri")
_FOLDER = vocabulary("dir directory folder cwd workdir root")
_OLD = vocabulary("old search find before original target from existing match needle")
_NEW = vocabulary("new replace replacement after updated to with")
_CONTENT = vocabulary("content contents text code body data source string str")
_QUERY = vocabulary("pattern query regex glob search q symbol question prompt")
_REMARK = vocabulary(
    "description explanation instruction instructions reason thought summary title why risk progress"
)
_MODE = vocabulary("command action operation op mode type")
_FIRST = vocabulary("start offset from begin first range lines line")
_LAST = vocabulary("end to last stop")
_READS = vocabulary("read view open cat show load")
_WRITES = vocabulary("write create save put overwrite")
_EDITS = vocabulary("edit replace patch modify update insert append apply undo rewrite")
_OTHER = vocabulary(
    "list ls glob find search grep run exec execute test tests lint diff status stat info upload send "
    "download diagnostics errors check log blame outline symbols summarize summarise fetch"
)
_FINAL = re.compile(r"^<((?:final|updated)_file\w{0,20})[^<>\n]{0,500}>\n", re.MULTILINE)


def changes(exchange: Exchange) -> list[Action]:
    """What the call does to files, if it succeeds."""
    arguments = exchange.arguments
    if any(value is True and "dry" in words(key) for key, value in arguments.items()):
        return []
    return [*_changes(arguments, words(exchange.call.name), "", depth=2)]


def as_reported(edits: list[Action], output: str) -> list[Action]:
    """The edits, and what their result shows of the file, which a formatter may have changed further."""
    if len(paths := {each.path for each in edits}) != 1 or isinstance(edits[-1], Move | Delete):
        return edits
    path = paths.pop()
    final = _FINAL.search(output)
    if final and path in final[0] and (end := output.rfind(f"\n</{final[1]}>")) > final.end():
        return [*edits, Write(path, output[final.end() : end])]
    if isinstance(edits[-1], Overwrite):
        return [*patched(output, path)] or edits
    # A linter's remarks have numbers too, so a listing must show a line that the edit wrote.
    new = {line.strip() for each in edits if isinstance(each, Replace) for line in each.new.split("\n")}
    spans = listings.numbered(output) if new else []
    shown = [span for span in spans if any(line.strip() in new for line in span.lines if line.strip())]
    return [*edits, Read(path, shown, searched=True)] if shown else edits


def reads(exchange: Exchange, output: str) -> list[Action]:
    """The lines of files that its result shows."""
    arguments = exchange.arguments
    path, verbs = _path(arguments), _verbs(arguments, words(exchange.call.name))
    texts = _texts(arguments, path)
    if any(words(key) & _QUERY for key in texts):
        found = listings.matches(output, path if is_path(path) and "." in path.rpartition("/")[2] else "")
        return [Read(name, spans, searched=True) for name, spans in found.items()]
    if not path or any(not re.fullmatch(r"[\d\s,:-]+|utf.?8", text) for text in texts.values()):
        return []
    numbers = _numbers(arguments)
    if spans := listings.numbered(output):
        return [Read(path, spans, whole=not numbers and _is_whole(spans))]
    is_named = "." in path.rpartition("/")[2] or "file" in verbs
    if not is_named or (verbs & _OTHER and not verbs & _READS):
        return []
    if not verbs & _READS and (loaded(output) is not None or output.count("\n") < 2):
        return []
    first = next((number for key, number in numbers if words(key) & _FIRST and not words(key) & _LAST), 1)
    spans, complete = listings.plain(output, max(1, first) if first >= 0 else None)
    return [Read(path, spans, whole=complete and not numbers and _is_whole(spans))]


def _changes(arguments: Arguments, verbs: frozenset[str], path: str, depth: int) -> Iterator[Action]:
    path, verbs = _path(arguments) or path, _verbs(arguments, verbs)
    texts = _texts(arguments, path)
    old = next((key for key in texts if words(key) & _OLD and not words(key) & (_NEW | _FILE)), None)
    new = next((key for key in texts if words(key) & _NEW and key != old and not words(key) & _FILE), None)
    contents = [
        text for key, text in texts.items() if words(key) & _CONTENT and not words(key) & _EDITS - {"insert"}
    ]
    parts = [part for value in arguments.values() for part in (value if isinstance(value, list) else [value])]
    nested = (part for part in parts if isinstance(part, dict) and depth)
    if path and old and new:
        everywhere = any(
            value is True and words(key) & {"all", "multiple", "global"} for key, value in arguments.items()
        )
        many = any(
            number > 1 and words(key) & {"replacements", "count"} for key, number in _numbers(arguments)
        )
        if any(value is True and "regex" in words(key) for key, value in arguments.items()):
            yield Overwrite(path)
        else:
            yield (
                Replace(path, texts[old], texts[new], everywhere or many)
                if texts[old]
                else Write(path, texts[new])
            )
    elif patch := [
        action
        for key, text in texts.items()
        if not (path and words(key) & _CONTENT)
        for action in patched(text, path)
    ]:
        is_new = path and verbs & _WRITES and isinstance(patch[0], Splice)
        yield from [Write(path, patch[0].text)] if is_new and isinstance(patch[0], Splice) else patch
    elif inner := [action for part in nested for action in _changes(part, verbs, path, depth - 1)]:
        yield from inner
    elif (
        verbs & {"move", "rename", "mv"}
        and len(names := [t for t in arguments.values() if _may_be_path(t) and is_path(t)]) == 2
    ):
        yield Move(*names)
    elif not path or (verbs & (_OTHER | _READS) and not verbs & (_WRITES | _EDITS)):
        return
    elif verbs & {"delete", "remove", "rm", "unlink"} and not texts and not _numbers(arguments):
        yield Delete(path)
    elif new or len(contents) == 1:
        yield _placed(path, texts[new] if new else contents[0], arguments, verbs)
    elif len(texts) == 2 and not any(words(key) & _QUERY for key in texts):
        before, after = texts.values()
        yield Replace(path, before, after)
    elif verbs & (_EDITS | _WRITES) and (texts or "undo" in verbs or len(arguments) > 1):
        yield Overwrite(path)


def _placed(path: str, text: str, arguments: Arguments, verbs: frozenset[str]) -> Action:
    """One text for a file: for some of its lines, its end, or the whole of it."""
    numbers = [(words(key), number) for key, number in _numbers(arguments)]
    first = next((number for named, number in numbers if named & _FIRST and not named & _LAST), None)
    last = next((number for named, number in numbers if named & _LAST), None)
    if first is not None and last is not None and 0 < first <= last:
        return Splice(path, first, last - first + 1, text)
    if first is not None and any(named & {"insert", "after"} for named, _ in numbers):
        return Splice(path, first + 1, 0, text)
    if "append" in verbs or arguments.get("append") is True:
        return Splice(path, None, 0, text)
    return (
        Overwrite(path)
        if first is not None or (verbs & _EDITS and not verbs & _WRITES)
        else Write(path, text)
    )


def _path(arguments: Arguments) -> str:
    texts = [(words(key), value) for key, value in arguments.items() if _may_be_path(value)]
    named = (text for key, text in texts if key & _FILE and not key & (_CONTENT | _FOLDER))
    shaped = (
        text
        for key, text in texts
        if is_path(text) and not key & (_CONTENT | _FOLDER | _QUERY | _NEW | _MODE)
    )
    files = (
        text for text in shaped if "://" not in text and "@" not in text and "." in text.rpartition("/")[2]
    )
    return next(named, "") or next(files, "")


def _may_be_path(value: Any) -> bool:
    return type(value) is str and 0 < len(value) <= 400 and "\n" not in value


def _verbs(arguments: Arguments, verbs: frozenset[str]) -> frozenset[str]:
    """A tool that does several things names one in an argument."""
    modes = (value for key, value in arguments.items() if words(key) <= _MODE and _is_word(value))
    named = frozenset().union(*map(words, modes))
    return named | (verbs & {"file"}) if named & (_READS | _WRITES | _EDITS | {"delete"}) else verbs


def _is_word(value: Any) -> bool:
    return type(value) is str and len(value) < 30 and value.isidentifier()


def _texts(arguments: Arguments, path: str) -> dict[str, str]:
    """The arguments that are text for the file, or about it."""
    return {
        key: value
        for key, value in arguments.items()
        if type(value) is str and value is not path and not words(key) & (_REMARK | _FOLDER)
        if not (words(key) & _MODE and _is_word(value)) and "encoding" not in words(key)
    }


def _numbers(arguments: Arguments) -> list[tuple[str, int]]:
    found = []
    for key, value in arguments.items():
        first = value[0] if isinstance(value, list) and value else value
        is_range = type(first) is str and words(key) & _FIRST
        if (isinstance(first, Number) or is_range) and (number := re.match(r"-?\d{1,9}\b", first)):
            found.append((key, int(number[0])))
    return found


def _is_whole(spans: list[Span]) -> bool:
    """A round number of lines is likely to be the tool's limit."""
    return len(spans) == 1 and spans[0].start == 1 and bool(len(spans[0].lines) % 50)
