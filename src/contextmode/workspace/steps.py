"""One exchange, read: what kind of step it was, how it ended, and what it did to files."""

import re
import shlex
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from contextmode.policy import Policy, rule_for
from contextmode.text import cues
from contextmode.workspace import file_tools, shell
from contextmode.workspace.actions import Action, Overwrite, Read, Run, Touch
from contextmode.workspace.calls import Exchange, vocabulary, words, words_in_order
from contextmode.workspace.results import (
    Outcome,
    first_line,
    is_partly_applied,
    outcome_of,
    refuses_edit,
    reports_tests,
)
from contextmode.workspace.wrapping import EDGE, unwrapped

Kind = Literal["read", "lookup", "edit", "check", "effect", "plan", "answer", "skill"]
"""A read shows a file, and a lookup anything else. An effect is any step that may have changed the world."""

_SCRIPT = vocabulary("command cmd script commands commandline")
_MODES = vocabulary("plan view list create update add")
"""As a whole command, these choose what a tool does, and name no program."""
_FOLDER = vocabulary("cwd workdir directory dir")
_LOOKUPS = vocabulary(
    "get list ls read view open show cat search find glob grep lookup look query fetch retrieve describe "
    "inspect check count calculate compute think browse wait status recall"
)
_EFFECTS = vocabulary("send create update delete cancel book post set add remove write submit pay refund")
_PEOPLE = vocabulary("user human followup clarification clarify")
_MOST_ACTIONS = 300
"""Of a larger patch, only the names of its files are kept."""
_SHORT_ANSWER, _MOST_REPORT, _MOST_NAMED = 2000, 20_000, 50
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]{1,300}\.[A-Za-z]\w{0,7}\b")


class Step(NamedTuple):
    exchange: Exchange
    kind: Kind
    outcome: Outcome
    output: str
    """The result without its tool's wrapping."""
    command: str = ""
    actions: tuple[Action, ...] = ()
    exit_code: int | None = None
    edits: bool = False
    """Whether it set out to edit files."""
    verb: str = ""
    """The tool, or what a shell ran, such as `git commit`."""
    process: str = ""
    """The id of a command that is still running."""
    said: str = ""
    """A message from the user that came while the call ran, and was added to its result."""

    @property
    def key(self) -> str:
        """The same for a step that is taken again."""
        return self.command or f"{self.exchange.call.name} {self.exchange.call.arguments}"

    @property
    def delegates(self) -> bool:
        return _delegates(self.exchange)

    @property
    def position(self) -> int:
        return self.exchange.position


def step_of(exchange: Exchange, polled: str) -> Step:
    """`polled` is the running command whose output the call asks for, if any."""
    exchange = _as_tool(exchange)
    output, script = unwrapped(exchange.result), _script(exchange)
    edits = [] if script else file_tools.changes(exchange)
    commands = shell.commands(script or polled)
    only_reads = all(each.only_reads for each in commands) if commands else _looks_up(exchange.call.name)
    named_check = not commands and words(exchange.call.name) & shell.CHECKS - {"check", "make"}
    checks = any(each.checks for each in commands) or (not only_reads and reports_tests(output.text))
    checks = not edits and bool(checks or named_check)

    outcome = outcome_of(exchange, output, is_check=checks, is_lookup=only_reads)
    if edits and not outcome.failed and refuses_edit(output):
        outcome = Outcome(True, output.note or first_line(output.text))
    if script and only_reads and output.exit_code == 1 and not output.text.strip():
        outcome = Outcome()  # As from a search that found nothing.

    actions: list[Action] = []
    if script:
        actions = shell.actions(commands, output.text, _folder(exchange), failed=outcome.failed)
    elif edits and not exchange.answered:
        actions = [Touch(each.path) for each in edits]
    elif edits and outcome.failed and len(edits) > 1 and is_partly_applied(output):
        actions = [Overwrite(path) for path in dict.fromkeys(each.path for each in edits)]
    elif not edits and _delegates(exchange):
        named = dict.fromkeys(_FILE_NAME.findall(output.text[:_MOST_REPORT]))
        actions = [*map(Touch, islice(named, _MOST_NAMED))]
    elif not outcome.failed:
        found = file_tools.as_reported(edits, output.text)
        found = found or ([] if checks else file_tools.reads(exchange, output.text))
        actions = [shell.within(_folder(exchange), each) for each in found]

    kind: Kind = "check" if checks else "lookup" if only_reads else "effect"
    writes = bool(script and actions) and all("patch" in each.program or each.heredoc for each in commands)
    if any(isinstance(each, Read) and not each.searched for each in actions):
        kind = "read"
    elif not (script or outcome.failed or edits) and _loads_skill(exchange):
        kind = "skill"
    elif not commands and _is_answer(exchange, output.text, is_refusal=outcome.failed):
        kind = "answer"
    elif edits or writes:
        kind = "edit"
    return Step(
        exchange=exchange,
        kind=kind,
        outcome=outcome,
        output=output.text,
        command=script or polled,
        actions=_bounded(actions),
        exit_code=output.exit_code,
        edits=bool(edits) or writes,
        verb=_verb(commands) or exchange.call.name,
        process=output.process,
        said=output.notices.strip() * cues.found("work", "user_speaks", output.notices[:EDGE]),
    )


def kept_steps(steps: list[Step], policy: Policy) -> list[Step]:
    """Without those that the policy's rules by tool leave out."""
    if not policy.keep_results:
        return steps
    latest = {step.exchange.call.name: step for step in steps}
    rules = {tool: rule_for(policy, tool) for tool in latest}
    return [
        step
        for step in steps
        if (rule := rules[tool := step.exchange.call.name]) != "never"
        and (rule != "latest" or step is latest[tool])
    ]


def _bounded(actions: list[Action]) -> tuple[Action, ...]:
    if len(actions) <= _MOST_ACTIONS:
        return tuple(actions)
    return tuple(dict.fromkeys(Overwrite(a.path) for a in actions if not isinstance(a, Read | Touch | Run)))


def _verb(commands: list[shell.Command]) -> str:
    acting = next((each for each in reversed(commands) if not each.only_reads), None)
    return " ".join(acting.argv[: 2 if acting.program in ("git", "gh") else 1]) if acting else ""


def _looks_up(tool: str) -> bool:
    """The first verb decides: `get_refund` changes nothing, and `update_status` does."""
    return next((word for word in words_in_order(tool) if word in _LOOKUPS | _EFFECTS), "") in _LOOKUPS


def _as_tool(exchange: Exchange) -> Exchange:
    """An editor that is run as a command, as in `editor create a.py --text x`, is read like any other."""
    script = _script(exchange)
    commands = shell.commands(script) if "editor" in words(script[:40].partition(" ")[0]) else []
    if len(commands) != 1 or len(argv := commands[0].argv) < 3:
        return exchange
    named = {key[2:]: value for key, value in pairwise(argv[3:]) if re.fullmatch(r"--\w+", key)}
    return exchange._replace(arguments={"command": argv[1], "path": argv[2], **named}, subject=argv[2])


def _script(exchange: Exchange) -> str:
    """The shell's text. An editor's `command` is one word beside a path."""
    arguments = exchange.arguments
    nested = (pair for each in arguments.values() if isinstance(each, dict) for pair in each.items())
    for key, value in (*arguments.items(), *nested):
        if not words(key) & _SCRIPT or "id" in words(key):
            continue
        if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
            return "\n".join(value) if "commands" in words(key) else shlex.join(value)
        has_file = any(words(other) & {"path", "file"} and not words(other) & _FOLDER for other in arguments)
        if (
            type(value) is str
            and value.strip()
            and value not in _MODES
            and not (value.isidentifier() and has_file)
        ):
            return value
    return ""


def _folder(exchange: Exchange) -> str:
    folders = (value for key, value in exchange.arguments.items() if words(key) & _FOLDER)
    return next((each for each in folders if isinstance(each, str)), "")


def _delegates(exchange: Exchange) -> bool:
    """Whether it hands work to another agent, whose edits the log does not show."""
    keys = frozenset().union(*map(words, exchange.arguments))
    is_agent = (keys | words(exchange.call.name)) & {"agent", "subagent", "delegate"}
    return bool(is_agent and keys & {"prompt", "task", "message", "instructions"})


def _loads_skill(exchange: Exchange) -> bool:
    names = words(exchange.call.name).union(*map(words, exchange.arguments))
    is_named = names & {"skill", "rules", "instructions"} and "instructions" not in map(
        str.lower, exchange.arguments
    )
    return bool(is_named and not names & (_EFFECTS | {"list"})) or bool(
        re.match(r"\s*<skill", exchange.result)
    )


def _is_answer(exchange: Exchange, output: str, *, is_refusal: bool) -> bool:
    """Whether the result is the user's own words, as when a question is put or a call is turned down."""
    name = words(exchange.call.name)
    asks = bool(name & {"ask", "question", "clarify"}) or any(
        words(key) & {"question", "questions"} for key in exchange.arguments
    )
    if name & _PEOPLE and (asks or name & {"input", "confirm", "prompt", "approval"}):
        return True
    if asks and not name & _LOOKUPS:
        return len(output) <= _SHORT_ANSWER
    return (
        (is_refusal or not name & _LOOKUPS)
        and len(output) <= _SHORT_ANSWER
        and cues.found("work", "user_speaks", output[:400])
    )
