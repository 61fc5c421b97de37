"""Patches as actions: unified diffs, `*** Begin Patch` envelopes, and SEARCH/REPLACE blocks."""

import re

from contextmode.workspace.actions import Action, Delete, Move, Replace, Splice, Write

_FILE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")
_RANGES = re.compile(r"@@ -\d[\d,]* \+\d[\d,]* @@")
_SEARCH, _DIVIDER, _REPLACE = map(
    re.compile, (r"[<-]{5,9} SEARCH>?\s*", r"={5,9}\s*", r"[>+]{5,9} REPLACE\s*")
)
_LINE_HINT = re.compile(r":(?:start|end)_line:\s*\d+|-{7}")
_OPENING = re.compile(r"^(?:\*\*\* \w+ File: |--- .+\n\+\+\+ |[<-]{5,9} SEARCH|@@)", re.MULTILINE)
_NOWHERE = "/dev/null"


def patched(text: str, path: str = "") -> list[Action]:
    """Nothing, unless the text is a patch. `path` is for a patch that does not name its file."""
    opening = _OPENING.search(text)
    if not opening:
        return []
    rows = text.removesuffix("\n").split("\n")
    return _blocks(rows, path) if opening[0].endswith("SEARCH") else _diff(rows, path)


def _diff(rows: list[str], path: str) -> list[Action]:
    sections: list[tuple[str, str, str, list[str]]] = [("Update File", path, "", [])]
    for index, row in enumerate(rows):
        before, after = rows[index - 1] if index else "", rows[index + 1] if index + 1 < len(rows) else ""
        if header := _FILE.fullmatch(row):
            if header[1] == "Move to":
                sections[-1] = (*sections[-1][:2], header[2].strip(), sections[-1][3])
            else:
                sections.append((header[1], header[2].strip(), "", []))
        elif row.startswith("--- ") and after.startswith("+++ "):
            old, new = _diff_path(row, "a/"), _diff_path(after, "b/")
            kind = "Add File" if old == _NOWHERE else "Delete File" if new == _NOWHERE else "Update File"
            sections.append((kind, path or (old if new == _NOWHERE else new), "", []))
        elif not (row.startswith("+++ ") and before.startswith("--- ")):
            sections[-1][3].append(row)
    actions: list[Action] = []
    for kind, name, moved, body in (section for section in sections if section[1]):
        if kind == "Add File":
            actions.append(Write(name, "".join(f"{row[1:]}\n" for row in body if row.startswith("+"))))
        else:
            actions += [Delete(name)] if kind == "Delete File" else _hunks(name, body)
        actions += [Move(name, moved)] * bool(moved)
    return actions


def _diff_path(row: str, prefix: str) -> str:
    return row[4:].partition("\t")[0].strip().removeprefix(prefix)


def _hunks(path: str, rows: list[str]) -> list[Action]:
    hunks: list[tuple[str, list[str]]] = [("", [])]
    for row in rows:
        if row.startswith("@@"):
            hunks.append(("" if _RANGES.match(row) else row[2:].strip(), []))
        elif row[:1] in " +-":
            hunks[-1][1].append(row)
    actions: list[Action] = []
    for after, body in hunks:
        old, new = ([row[1:] for row in body if row[:1] != sign] for sign in "+-")
        if old and old != new:
            actions.append(Replace(path, _text(old), _text(new), by_line=True, after=after))
        elif not old and new:
            actions.append(Splice(path, None, 0, _text(new)))
    return actions


def _blocks(rows: list[str], path: str) -> list[Action]:
    """A block with no file of its own is for the one named on a line above it."""
    actions: list[Action] = []
    parts: list[list[str]] = []
    name = path
    for row in rows:
        if _SEARCH.fullmatch(row):
            parts = [[]]
        elif len(parts) == 1 and _DIVIDER.fullmatch(row):
            parts.append([])
        elif len(parts) == 2 and _REPLACE.fullmatch(row):
            old, new = map(_text, parts)
            if name:
                actions.append(Replace(name, old, new, by_line=True) if old else Splice(name, None, 0, new))
            parts = []
        elif parts and (parts != [[]] or not _LINE_HINT.fullmatch(row)):
            parts[-1].append(row)
        elif not (parts or path) and re.fullmatch(r"[\w./-]{1,300}\.\w{1,8}", row.strip()):
            name = row.strip()
    return actions


def _text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
