"""The workspace: what an agent's steps have made of its files and its plan, as of some length."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import chain
from typing import NamedTuple

from contextmode.text import cues
from contextmode.text.sentences import sentences
from contextmode.workspace import files
from contextmode.workspace.actions import Action, Delete, Move, Read, Replace, Run, Splice, Touch, Write
from contextmode.workspace.calls import Exchange, words
from contextmode.workspace.files import Doubt, File
from contextmode.workspace.listings import split
from contextmode.workspace.plans import Plan, planned, planned_beside
from contextmode.workspace.steps import Step, step_of

_MOST_VISITS, _MOST_REPLACEMENTS, _MOST_FILES = 30, 400, 2000
_MOST_HEARD, _REMARK = 4000, 300
_TELLING = 16
"""A line of fewer characters may well stand elsewhere, so it does not show that a text is out of date."""
_SPACING = re.compile(r"\\+[nt]|[\s\\]")


class Replacement(NamedTuple):
    path: str
    position: int
    gone: tuple[str, ...]
    """The lines that it took out of the file, without their spacing."""
    new: str


class Workspace:
    def __init__(self) -> None:
        self.files: dict[str, File] = {}
        """By path, the one used longest ago first."""
        self.steps: list[Step] = []
        self.plan = Plan()
        self._processes: dict[str, str] = {}  # The commands that were left running, by id.
        self.dead_ends: list[tuple[int, str]] = []
        """The assistant's sentences that rule something out, each with its position."""
        self.replacements: list[Replacement] = []

    def copy(self) -> "Workspace":
        other = copy(self)
        other.files, other.steps, other.replacements = {**self.files}, [*self.steps], [*self.replacements]
        other.dead_ends = [*self.dead_ends]
        return other

    def hear(self, position: int, text: str) -> None:
        """Read what the assistant says."""
        prose = text[:_MOST_HEARD].partition("```")[0]
        if cues.found("work", "dead_end", prose):
            found = (each for each in sentences(prose) if cues.found("work", "dead_end", each))
            said = (
                [prose.strip()] if len(prose) <= _REMARK else [each for each in found if len(each) <= _REMARK]
            )
            self.dead_ends += [(position, each) for each in said[:2]]

    def add(self, exchange: Exchange, *, keeps_result: bool = True) -> None:
        step = step_of(exchange, self._polled(exchange))
        if step.command and step.process:
            self._processes = {**self._processes, step.process: step.command}
        if step.command or step.actions or step.edits:
            self.plan = planned_beside(self.plan, exchange)
        elif plan := planned(self.plan, exchange):
            if not step.outcome.failed:
                self.plan = plan
            step = step if step.kind == "answer" else step._replace(kind="plan")
        for action in step.actions:
            if keeps_result or not isinstance(action, Read):
                self._apply(action, step)
        self.steps.append(step._replace(actions=()))

    def outdating(self, text: str, position: int) -> Iterator[Replacement]:
        """The later edits that took out a line which a message's text shows, and those that followed them."""
        later = [each for each in self.replacements[-_MOST_REPLACEMENTS:] if each.position > position]
        shown = _SPACING.sub("", text) if later else ""
        for replacement in later:
            if any(line in shown for line in replacement.gone):
                shown += _SPACING.sub("", replacement.new)
                yield replacement

    def _polled(self, exchange: Exchange) -> str:
        """The running command whose output a call asks for, if any."""
        ids = (
            value
            for key, value in exchange.arguments.items()
            if "id" in words(key) and isinstance(value, str)
        )
        return next((self._processes[id] for id in ids if id in self._processes), "")

    def _apply(self, action: Action, step: Step) -> None:
        position = step.position
        if isinstance(action, Touch | Run):
            self._touch(action, step)
        elif isinstance(action, Delete):
            self._delete(action.path, position)
        elif isinstance(action, Move):
            before, target = self._find(action.path), self._find(action.to)
            self._delete(action.path, position)
            self._put(before._replace(path=target.path, changed=position), position)
        elif isinstance(action, Read):
            self._read(self._find(action.path), action, position)
        else:
            self._change(self._find(action.path), action, position)

    def _read(self, before: File, read: Read, position: int) -> None:
        if files.is_notice(before, read):
            self._put(before._replace(asked_again=position), position)
        elif read.searched:
            self.files[before.path] = files.with_read(before, read, position)
        else:
            self._put(files.with_read(before, read, position), position)

    def _delete(self, path: str, position: int) -> None:
        """A file, or all that a folder holds."""
        folders = (f"{path}/", f"{posixpath.join(self._root(), path)}/")
        inside = [file for file in self.files.values() if file.path.startswith(folders)]
        named = self._find(path)
        is_file = named.path in self.files or "." in posixpath.basename(path)[1:]
        for file in inside or [named] * is_file:
            self._put(File(file.path, changed=position, created=file.created, deleted=True), position)

    def _change(self, before: File, action: Action, position: int) -> None:
        after, old, new = before._replace(excerpts=(), whole=False), before.texts, ""
        if isinstance(action, Replace) and action.old:
            after, new = files.with_replacement(before, action, position), action.new
            old.update(line.strip() for line in split(action.old) if line.strip() not in new)
        elif isinstance(action, Splice):
            after, new = files.with_splice(before, action, position), action.text
        elif isinstance(action, Write):
            after = files.written(before, action.text, position)
            after = after._replace(created=before.created or before.path not in self.files)
            new = "\n".join(line for line in split(action.text) if line.strip() not in old)
        gone = (
            {_SPACING.sub("", line) for line in old - after.texts}
            if new or isinstance(action, Replace)
            else set()
        )
        kept = _SPACING.sub("", new)
        if telling := tuple(sorted(line for line in gone if len(line) >= _TELLING and line not in kept)):
            self.replacements.append(Replacement(before.path, position, telling, new))
        self._put(after._replace(changed=position, deleted=False), position)

    def _touch(self, action: Touch | Run, step: Step) -> None:
        doubt = Doubt(step.position, step.command or step.exchange.call.name)
        file = self._find(action.path)
        touched = [file.path] if action.path else [*self.files]
        if isinstance(action, Run):
            text = "\n".join(file.texts)
            touched = [path for path in self.files if path != file.path and posixpath.basename(path) in text]
        elif action.surely:
            after = files.without_lines(file, action.lines_with, step.position)
            self._put(after._replace(changed=step.position), step.position)
        for path in self.files.keys() & touched:
            self.files[path] = self.files[path]._replace(doubt=doubt)

    def _put(self, file: File, position: int) -> None:
        self.files.pop(file.path, None)
        visits = (*(visit for visit in file.visits[1 - _MOST_VISITS :] if visit != position), position)
        self.files[file.path] = file._replace(visits=visits)
        if len(self.files) > _MOST_FILES:
            unchanged = (path for path, each in self.files.items() if each.changed is None)
            del self.files[next(chain(unchanged, self.files))]

    def _find(self, path: str) -> File:
        """The file, also if it is named by both a relative and an absolute path. It keeps the latter."""
        if path in self.files:
            return self.files[path]
        if not path.startswith("/"):
            found = [known for known in self.files if self._is_same(known, path)]
            return self.files[min(found, key=len)] if found else File(path)
        relative = max((known for known in self.files if self._is_same(path, known)), key=len, default=None)
        if relative is not None:
            self.files[path] = self.files.pop(relative)._replace(path=path)
        return self.files.get(path) or File(path)

    def _is_same(self, absolute: str, relative: str) -> bool:
        """A bare name such as `README.md` may stand in many folders: it means the one that holds the work."""
        if not (absolute.endswith(f"/{relative}") and absolute.startswith("/")):
            return False
        root = self._root()
        return "/" in relative or not root or f"{root}/".startswith(absolute.removesuffix(relative))

    def _root(self) -> str:
        return shared_folder(self.files)


def shared_folder(paths: Iterable[str]) -> str:
    """The deepest folder that holds most of the absolute paths."""
    absolute = sorted(path for path in paths if path.startswith("/"))
    folder = posixpath.dirname(absolute[len(absolute) // 2]) if absolute else ""
    while folder.strip("/") and 4 * sum(path.startswith(f"{folder}/") for path in absolute) < 3 * len(
        absolute
    ):
        folder = posixpath.dirname(folder)
    return folder.rstrip("/")
