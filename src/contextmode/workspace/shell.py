"""What a shell command reads and changes, as far as its words tell."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from contextmode.workspace import listings
from contextmode.workspace.actions import Action, Delete, Move, Overwrite, Read, Run, Splice, Touch, Write
from contextmode.workspace.calls import is_path, vocabulary, words
from contextmode.workspace.patches import patched

_TOKEN = re.compile(
    r"""(?P<heredoc><<-?[ \t]*(?P<quote>['"\\]?)(?P<end>\w+)['"]?)|(?P<operator>&&|\|\||[|;\n])"""
    r"""|(?P<stream>\d?>&\d|\d?<)|(?P<redirect>[\d&]?>>?)"""
    r"""|(?P<word>(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|[^\s'"\\|;&<>()])++)""",
    re.DOTALL,
)
_RANGE = re.compile(r"(\d{1,7})(?:,(?:\d+|\$))?p")
_SUBSTITUTION = re.compile(r"s([/#@,])((?:\\.|(?!\1)[^\\])++)\1(?:\\.|(?!\1)[^\\])*+\1g?")
_QUOTING = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|\\\n|\\(.)""", re.DOTALL)
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl")
_QUOTED_FILE = re.compile(r"""['"]([\w./-]{1,300}\.\w{1,8})['"]""")
_MOST_TOKENS = 2000
_SHELLS = vocabulary("sh bash zsh dash")
_PREFIXES = vocabulary("sudo env time timeout nohup exec command xargs do then")
_SEARCHERS = vocabulary("grep egrep rg ag ack")
_READERS = _SEARCHERS | vocabulary(
    "cat nl head tail sed awk less more bat ls tree find fd wc sort uniq cut tr diff cmp stat file du df pwd "
    "which type echo printf true test [ sleep date ps jq basename dirname realpath cd for done if fi export"
)
_LOOKUPS = vocabulary("view list ls get show status describe logs ps info version")
_GIT_READS = vocabulary(
    "status diff log show grep blame branch remote rev-parse rev-list ls-files ls-tree fetch"
)
_GIT_REWRITES = vocabulary(
    "checkout switch restore stash pull merge rebase cherry-pick revert apply am clean"
)
_FORMATS = vocabulary("fmt format fix write gofmt goimports rustfmt black isort prettier codemod")
CHECKS = vocabulary(
    "test tests pytest unittest runtests jest vitest mocha rspec phpunit tox nox ctest build compile make "
    "tsc check lint vet clippy mypy pyright eslint typecheck mvn gradle gradlew"
)


class Command(NamedTuple):
    """One program of a script."""

    argv: list[str]
    targets: list[tuple[str, str]]
    """Its redirections: `>` or `>>`, and the file."""
    heredoc: list[str]
    piped: bool
    """Whether the one before feeds it."""

    @property
    def program(self) -> str:
        return posixpath.basename(self.argv[0]) if self.argv else ""

    @property
    def operands(self) -> list[str]:
        return [word for word in self.argv[1:] if not word.startswith("-")]

    @property
    def in_place(self) -> bool:
        flags = (re.fullmatch(r"-[a-zA-Z]{0,3}i.{0,8}|--in-place.*", word) for word in self.argv)
        return self.program in ("sed", "perl") and any(flags)

    @property
    def only_reads(self) -> bool:
        if self.program == "git":
            return not self.targets and not _GIT_READS.isdisjoint(self.operands[:2])
        acts = (
            self.in_place
            or self.targets
            or "-delete" in self.argv
            or ("-exec" in self.argv and "-i" in self.argv)
        )
        asks = not (
            self.checks or _LOOKUPS.isdisjoint(self.operands[:2]) or self.program in ("go", "rm", "mkdir")
        )
        return not acts and (not self.argv or self.program in _READERS or asks)

    @property
    def verbs(self) -> frozenset[str]:
        """The words that say what it does: not those of its files or messages."""
        leading = [word for word in self.operands[:3] if " " not in word and not is_path(word)]
        script = [posixpath.basename(word) for word in self.operands[:1] if word.endswith((".sh", ".py"))]
        return words(" ".join([self.program, *leading, *script]))

    @property
    def checks(self) -> bool:
        """Whether it runs tests, a build or a linter."""
        others = self.program in ("git", "gh", "mkdir", "rm", "mv", "cp", "touch") or "install" in self.argv
        return not (others or self.program in _READERS) and bool(self.verbs & CHECKS)


def commands(script: str) -> list[Command]:
    found, place, redirect = [Command([], [], [], False)], 0, ""
    waiting: list[tuple[Command, re.Match[str]]] = []
    for _ in range(_MOST_TOKENS):
        if not (token := _TOKEN.search(script, place)):
            break
        place, current = token.end(), found[-1]
        if token["heredoc"]:
            waiting.append((current, token))
        elif token["operator"]:
            while token[0] == "\n" and waiting:
                place = _read_heredoc(script, place, *waiting.pop(0))
            found.append(Command([], [], [], token[0] == "|"))
        elif token["redirect"]:
            redirect = token[0].lstrip("012&")
        elif token["word"] and (word := _unquoted(token[0])).strip():
            if redirect and not word.startswith("/dev/"):
                current.targets.append((redirect, word))
            elif not redirect and (current.argv or not (word in _PREFIXES or re.match(r"\w+=|[\d-]", word))):
                current.argv.append(word)
            redirect = ""
    found = [command for command in found if command.argv or command.targets]
    if (
        len(found) == 1
        and found[0].program in _SHELLS
        and re.fullmatch(r"-l?c", "".join(found[0].argv[1:-1]))
    ):
        return commands(found[0].argv[-1])
    return found


def actions(script: list[Command], output: str, folder: str, *, failed: bool) -> list[Action]:
    """Of a script that failed, nothing says how far it got, but its first command did run."""
    found: list[Action] = []
    printing = [command for command in script if command.program != "cd"]
    for command in script:
        if command.program == "cd":
            folder = posixpath.join(folder, "".join(command.operands[:1]))
            continue
        made = [] if command.only_reads else _changes(command)
        if failed and not (command is printing[0] and command.program == "cat" and len(printing) > 1):
            made = [Touch(each.path) for each in made if "patch" not in command.program]
        if not failed and command is printing[0] and all(each.piped for each in printing[1:]):
            made += _reads(printing, output)
        found += [within(folder, each) for each in made]
    return found


def within(folder: str, action: Action) -> Action:
    """The action with its paths as seen from outside a folder."""
    if isinstance(action, Move):
        action = action._replace(to=posixpath.normpath(posixpath.join(folder, action.to)))
    return (
        action._replace(path=posixpath.normpath(posixpath.join(folder, action.path)))
        if action.path
        else action
    )


def _unquoted(word: str) -> str:
    """`shlex` takes quadratic time over a long word."""
    return _QUOTING.sub(lambda m: m[1] or m[3] or re.sub(r'\\([\\"$`])', r"\1", m[2] or ""), word)


def _read_heredoc(script: str, start: int, command: Command, opening: re.Match[str]) -> int:
    """Give the command its text, unless the shell would expand it, and return where the script goes on."""
    end = re.compile(rf"^\t*{opening['end']}$", re.MULTILINE).search(script, start)
    if not end:
        return len(script)
    text = script[start : end.start()]
    if opening["quote"] or not re.search(r"[$`\\]", text):
        command.heredoc.append(text)
    return end.end()


def _changes(command: Command) -> list[Action]:
    if "patch" in command.program or command.argv[:2] == ["git", "apply"]:
        return patched("".join(command.heredoc or command.argv[1:2])) or [Touch("")]
    names = [word for word in command.operands if not re.search(r"[\s$*?]", word)]
    return [
        *_redirected(command, names),
        *(_by_git if command.program == "git" else _by_program)(command, names),
    ]


def _redirected(command: Command, names: list[str]) -> Iterator[Action]:
    tees = [(">>" if "-a" in command.argv else ">", name) for name in names if command.program == "tee"]
    for sign, target in (*command.targets, *tees):
        if command.heredoc and (tees or command.argv == ["cat"]):
            text = "".join(command.heredoc)
            yield Write(target, text) if sign == ">" else Splice(target, None, 0, text)
        elif "$" not in target:
            yield Overwrite(target) if sign == ">" else Touch(target, surely=True)


def _by_git(command: Command, names: list[str]) -> list[Action]:
    verb, flags = "".join(names[:1]), set(command.argv)
    if verb in ("rm", "mv") and "--cached" not in flags:
        return _by_program(command._replace(argv=[verb]), names[1:])
    if not (verb in _GIT_REWRITES or "--hard" in flags) or flags & {
        "-b",
        "-c",
        "list",
        "drop",
        "show",
        "--staged",
    }:
        return []
    files = [name for name in names if is_path(name) and "." in posixpath.basename(name)]
    return [Touch(name, surely=True) for name in files if verb in ("checkout", "restore")] or [Touch("")]


def _by_program(command: Command, names: list[str]) -> list[Action]:
    program, files = command.program, [name for name in names if is_path(name)]
    if program == "rm":
        return [*map(Delete, names)]
    if program in ("mv", "cp") and len(names) == 2:
        target = names[1] if is_path(names[1]) else posixpath.join(names[1], posixpath.basename(names[0]))
        return [Move(names[0], target) if program == "mv" else Overwrite(target)]
    if command.in_place:
        edited = [name for name in files if not re.match(r"\d*[sy]\W|/.*/[a-z]$", name)]
        return [Touch(name, surely=True, lines_with=_matched(command)) for name in edited] or [Touch("")]
    flags = {word.lstrip("-") for word in command.argv if word.startswith("--")}
    if (command.verbs | flags) & _FORMATS and "check" not in flags and program not in _READERS:
        return [Touch(name) for name in files or [""]]
    if program in _READERS or program in ("tee", "gh", "mkdir", "chmod", "touch") or command.checks:
        return []
    # A program that is given inline may write to any file that it names.
    inline = _QUOTED_FILE.findall(" ".join([*command.argv, *command.heredoc]))
    script = [name for name in names[:1] if name.endswith(_SCRIPTS)]
    return [*map(Run, script), *(Touch(name) for name in (*files, *inline) if name not in script)]


def _matched(command: Command) -> str:
    """A plain piece of the pattern, if the command is one substitution."""
    script = _SUBSTITUTION.fullmatch(command.operands[0]) if command.argv.count("-e") < 2 else None
    if not script or re.search(r"[|?{[]", script[2]):
        return ""
    return max(re.split(r"\\.\*?|.\*|[.^$+()]", script[2]), key=len)


def _reads(pipeline: list[Command], output: str) -> list[Action]:
    first = pipeline[0]
    files = [word for word in first.operands if is_path(word) or first.program in ("cat", "nl")]
    if not all(command.only_reads for command in pipeline) or any(
        re.search(r"[$*?]", name) for name in files
    ):
        return []
    if any(command.program not in ("sed", "head", "tail") for command in pipeline[1:]):
        return []
    if first.program in _SEARCHERS:
        flags = "".join(word for word in first.argv if re.fullmatch(r"-[a-zA-Z]+", word))
        only = files[-1] if files and len(first.operands) > 1 and "." in posixpath.basename(files[-1]) else ""
        found = listings.matches(output, only) if "n" in flags and "o" not in flags else {}
        return [Read(name, spans, searched=True) for name, spans in found.items()]
    starts = [_first_line(command) for command in pipeline if command.program not in ("cat", "nl")]
    if first.program not in ("cat", "nl", "sed", "head", "tail") or len(files) != 1 or 0 in starts:
        return []
    if first.program == "nl" or first.argv[:2] == ["cat", "-n"]:
        # Without `-ba`, `nl` gives blank lines no number.
        spans = listings.numbered(output) if first.program == "cat" or "-ba" in first.argv else []
        return [Read(files[0], spans, whole=not starts and len(spans) == 1)] * bool(spans)
    if first.program == "cat" and len(first.argv) > 2:
        return []
    start = None if None in starts else 1 + sum((each or 1) - 1 for each in starts)
    spans, complete = listings.plain(output, start)
    return [Read(files[0], spans, whole=complete and not starts)]


def _first_line(command: Command) -> int | None:
    """Of those that it passes on: None if that is not known, and 0 if they need not be consecutive."""
    if command.program == "sed":
        span = _RANGE.fullmatch("".join(command.operands[:1])) if "-n" in command.argv else None
        return int(span[1]) if span else 0
    if "-c" in command.argv:
        return 0
    if command.program == "tail":
        return next((int(word) for word in command.argv if re.fullmatch(r"\+\d{1,7}", word)), None)
    return 1
