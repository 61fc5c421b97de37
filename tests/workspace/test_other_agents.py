"""One piece of work, as each of several agents would send it. The prompt gives the same account of each."""

import json
from typing import NamedTuple

import providers
import pytest
from agent_runs import source, step
from generated import SYSTEM, text_of
from talks import said

from contextmode import fit

TASK = "Charge the fee in cents, and leave the tests alone."
PATH = "/repo/src/pay.py"
OLD, NEW = "    return amount * OLD_RATE_OF_FEES", "    cents = round(amount * 100)\n    return cents // 7"
BEFORE = f"import os\n\n\ndef fee(amount):\n{OLD}\n\n\ndef total(amount):\n    return amount\n"
AFTER = BEFORE.replace(OLD, NEW)
MISSING, NEVER = "    return amount + surcharge", "    return never_written(amount)"
TALLY = "1 failed, 41 passed in 0.52s"
TESTS = f"FAILED tests/test_pay.py::test_fee - assert 14 == 15\n{TALLY}"
DONE, OPEN = "Convert the fee", "Round half up"


class Agent(NamedTuple):
    """Each of the first three makes the messages of a step."""

    read: object
    edit: object
    run: object
    edited: str
    refused: str
    plan: list
    task: str = "{}"


def numbered(form, text):
    return "\n".join(form.format(n, line) for n, line in enumerate(text.splitlines(), 1))


def todos(title, done="completed", open="pending"):
    return [{"id": "1", title: DONE, "status": done}, {"id": "2", title: OPEN, "status": open}]


def blocks(old, new, opening="<<<<<<<", closing=">>>>>>>"):
    return f"{opening} SEARCH\n{old}\n=======\n{new}\n{closing} REPLACE"


SETTING = "<environment_details>\n# Open Tabs\nsrc/pay.py\n\n# Current Mode\nACT MODE\n</environment_details>"


def tagged(tool, result, /, **fields):
    body = "".join(f"<{key}>{value}</{key}>\n" for key, value in fields.items())
    subject = fields.get("path") or fields.get("command") or "it"
    parts = [f"[{tool} for '{subject}'] Result:", result, SETTING]
    return [
        said("assistant", f"<thinking>On we go.</thinking>\n\n<{tool}>\n{body}</{tool}>"),
        said("user", [{"type": "text", "text": part} for part in parts]),
    ]


def function(tool, result, **fields):
    body = "".join(f"<parameter={key}>{value}</parameter>\n" for key, value in fields.items())
    return [
        said("assistant", f"Next.\n\n<function={tool}>\n{body}</function>"),
        said("user", f"EXECUTION RESULT of [{tool}]:\n{result}"),
    ]


def openhands(call):
    view = "Here's the result of running `cat -n` on {}:\n{}\n"
    ending = (
        "\n[The command completed with exit code {0}.]\n[Current working directory: /repo]\n"
        "[Python interpreter: /usr/bin/python]\n[Command finished with exit code {0}]"
    )
    tasks = todos("title", "done", "todo")
    return Agent(
        lambda path, text: call(
            "str_replace_editor", view.format(path, numbered("{:6}\t{}", text)), command="view", path=path
        ),
        lambda old, new, result: call(
            "str_replace_editor",
            result,
            command="str_replace",
            path=PATH,
            old_str=old,
            new_str=new,
            security_risk="LOW",
        ),
        lambda command, output, code: call("execute_bash", output + ending.format(code), command=command),
        f"The file {PATH} has been edited. Review the changes and make sure they are as expected.",
        f"ERROR:\nNo replacement was performed, old_str `{MISSING}` did not appear verbatim in {PATH}.",
        call(
            "task_tracker", "Updated.", command="plan", task_list=tasks if call is step else json.dumps(tasks)
        ),
    )


CLINE = Agent(
    lambda path, text: tagged("read_file", text, path=path),
    lambda old, new, result: tagged(
        "replace_in_file", result, path=PATH, diff=f"\n{blocks(old, new, '-------', '+++++++')}\n"
    ),
    lambda command, output, _: tagged(
        "execute_command", f"Command executed.\nOutput:\n{output}", command=command, requires_approval="false"
    ),
    f'The content was successfully saved to {PATH}.\n\n<final_file_content path="{PATH}">\n{AFTER}'
    "</final_file_content>\n\nIMPORTANT: For any future changes, use the content shown above.",
    "The tool execution failed with the following error:\n<error>\nThe SEARCH block does not match.\n\n"
    f'<file_content path="{PATH}">\n{AFTER}</file_content>\n</error>',
    tagged(
        "write_to_file",
        "Saved.",
        path="/repo/z.md",
        content="Notes",
        task_progress=f"\n- [x] {DONE}\n- [ ] {OPEN}\n",
    ),
    f"<task>\n{{}}\n</task>\n{SETTING}",
)
AGENTS = {
    "gemini cli": Agent(
        lambda path, text: step("read_file", {"output": text}, absolute_path=path),
        lambda old, new, result: step(
            "replace", result, file_path=PATH, instruction="Use cents.", old_string=old, new_string=new
        ),
        lambda command, output, code: step(
            "run_shell_command",
            {
                "output": f"Command: {command}\nDirectory: (root)\nStdout: {output}\nStderr: (empty)\n"
                f"Error: (none)\nExit Code: {code}\nSignal: (none)\nBackground PIDs: (none)\n"
                "Process Group PGID: 4182"
            },
            command=command,
            description="Runs it.",
        ),
        {"output": f"Successfully modified file: {PATH} (1 replacements)."},
        {"error": f"Failed to edit, 0 occurrences found for old_string in {PATH}."},
        step("write_todos", {"output": "Updated."}, todos=todos("description")),
    ),
    "cline": CLINE,
    "roo": CLINE._replace(
        read=lambda path, text: tagged(
            "read_file",
            f'<files>\n<file><path>{path}</path>\n<content lines="1-{len(text.splitlines())}">\n'
            f"{numbered('{:2} | {}', text)}\n</content>\n</file>\n</files>",
            args=f"\n<file>\n<path>{path}</path>\n</file>\n",
        ),
        edit=lambda old, new, result: tagged(
            "apply_diff", result, path=PATH, diff=blocks(f":start_line:5\n-------\n{old}", new)
        ),
        edited=f"<file_write_result><path>{PATH}</path><operation>modified</operation></file_write_result>",
        refused="<error_details>\nNo sufficiently similar match found at line: 5\n</error_details>",
        plan=tagged("update_todo_list", "Updated.", todos=f"\n[x] {DONE}\n[-] {OPEN}\n"),
    ),
    "openhands": openhands(step),
    "openhands in text": openhands(function),
    "cursor": Agent(
        lambda path, text: step(
            "read_file",
            f"Contents of {path}, from line 1-{len(text.splitlines())} (entire file):\n```\n{text}```",
            target_file=path,
            should_read_entire_file=False,
            start_line_one_indexed=1,
            end_line_one_indexed_inclusive=200,
            explanation="To see it.",
        ),
        lambda old, new, result: step(
            "search_replace", result, file_path=PATH, old_string=old, new_string=new
        ),
        lambda command, output, code: step(
            "run_terminal_cmd",
            f"Exit code: {code}\n\nCommand output:\n\n```\n{output}\n```\n\nCommand completed.\n\n"
            "The previous shell command ended, so the next one starts in a new shell.",
            command=command,
            is_background=False,
        ),
        f"The file {PATH} has been updated.",
        "The string to replace was not found in the file.",
        step("todo_write", "Updated.", merge=False, todos=todos("content")),
        "<user_query>\n{}\n</user_query>",
    ),
    "copilot cli": Agent(
        lambda path, text: step("view", numbered("{}. {}", text), path=path),
        lambda old, new, result: step("edit", result, path=PATH, old_str=old, new_str=new),
        lambda command, output, code: step(
            "bash", f"{output}\n<exited with exit code {code}>", command=command, mode="sync"
        ),
        f"File {PATH} updated with changes.",
        "No match found",
        step("update_todo", "Updated.", todos=f"## Work\n- [x] {DONE}\n- [ ] {OPEN}"),
    ),
    "kimi": Agent(
        lambda path, text: step(
            "ReadFile", "<system>All lines read from file.</system>\n" + numbered("{:6}\t{}", text), path=path
        ),
        lambda old, new, result: step("StrReplaceFile", result, path=PATH, edit={"old": old, "new": new}),
        lambda command, output, code: step(
            "Shell",
            f"<system>{f'ERROR: Command failed with exit code: {code}' if code else 'Command executed'}."
            f"</system>\n{output}",
            command=command,
        ),
        "<system>File successfully edited.</system>",
        "<system>ERROR: No replacements were made.</system>",
        step("SetTodoList", "", todos=todos("title", "Done", "In Progress")),
    ),
    "swe-agent": Agent(
        lambda path, text: step(
            "bash", numbered("{:6}\t{}", text), command=f"str_replace_editor view {path}"
        ),
        lambda old, new, result: step(
            "bash",
            result,
            command=f"str_replace_editor str_replace {PATH} --old_str '{old}' --new_str '{new}'",
        ),
        lambda command, output, _: step("bash", output, command=command),
        f"The file {PATH} has been edited.",
        "No replacement was performed, old_str did not appear verbatim.",
        [],
    ),
}


def account(agent, *steps):
    """The prompt's first message, once the steps have left the window."""
    later = (
        agent.run(f"grep -r word{n} .", "one more module with nothing wrong\n" * 40, 0) for n in range(32)
    )
    messages = [SYSTEM, agent.task.format(TASK), *(m for each in (*steps, *later) for m in each)]
    prompt = fit(messages, budget=8000)
    providers.check("chat", prompt.messages)
    return text_of(prompt.messages[1])


@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
def test_the_account_is_true(agent):
    text = account(
        agent,
        agent.read(PATH, BEFORE),
        agent.edit(OLD, NEW, agent.edited),
        agent.edit(MISSING, NEVER, agent.refused),
        agent.run("python -m pytest", TESTS, 1),
        agent.plan,
    )
    assert TASK in text
    assert f"\n```\n{AFTER}```" in text
    assert "OLD_RATE" not in text and "never_written" not in text
    assert f"# Files changed\n- {PATH}\n" in text
    assert f"(python -m pytest) → FAILED: {TALLY}" in text
    assert not agent.plan or OPEN in text.partition("# Plan\n")[2]


@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
def test_a_file_that_a_command_prints_is_free_of_the_tool_s_own_words(agent):
    text = account(agent, agent.run(f"cat {PATH}", BEFORE.removesuffix("\n"), 0))
    assert f"all of it:\n```\n{BEFORE}```" in text


def by_aider(old, new, report):
    return [
        said("user", "Next change, please."),
        said("assistant", f"Here it is.\n\n{PATH}\n```python\n{blocks(old, new)}\n```\n\nThat is all."),
        said("user", report),
        said("assistant", "Ok."),
    ]


def test_edits_in_a_chat_s_replies_count_once_a_program_reports_on_them():
    committed = "I committed the changes with git hash 3f2a9c1 & commit msg: Cents"
    ran = f"I ran this command:\n\npython -m pytest\n\nAnd got this output:\n\n{TESTS}\n"
    messages = [
        said("user", f"{TASK}\n\n{PATH}\n```\n{BEFORE}```"),
        said("assistant", "Ok."),
        *by_aider(OLD, NEW, committed),
        *by_aider(MISSING, NEVER, "# 1 SEARCH/REPLACE block failed to match!"),
        *(m for n in range(12) for m in by_aider(f"a{n} = 1", source(f"f{n}", 40), committed)),
        *(said("user", ran), said("assistant", "Ok.")),
        *(m for n in range(12) for m in by_aider(f"b{n} = 1", source(f"g{n}", 40), committed)),
        "What is left?",
    ]
    text = text_of(fit(messages, budget=8000).messages[0])
    assert TASK in text and f"an edit replaced it with:\n```\n{NEW}\n```" in text
    assert "never_written" not in text and "user: I committed" not in text
    assert f"# Files changed\n- {PATH}\n" in text
    assert f"shell(python -m pytest) → FAILED: {TALLY}" in text


CURSOR = AGENTS["cursor"]
PART = f"def fee(amount):\n{OLD}\n\n\ndef total(amount):"


@pytest.mark.parametrize(
    "result",
    [
        "\nIMPORTANT: The file content has been truncated.\nStatus: Showing lines 4-8 of 9 total lines.\n"
        f"Action: To read more, use offset: 8.\n\n--- FILE CONTENT (truncated) ---\n{PART}",
        f"[File content truncated: showing lines 4-8 of 9 total lines.]\n{PART}",
        f"Showing lines 4-8 of 9 total lines.\n\n---\n\n{PART}",
        f"Contents of {PATH}, from line 4-8 (total 9 lines):\n```\n{PART}\n```\n\nOutline of the rest: none",
    ],
)
def test_a_part_of_a_file_is_numbered_as_its_result_says(result):
    text = account(CURSOR, step("read_file", result, file_path=PATH, offset=3, limit=5))
    assert f"lines 4-8:\n```\n{PART}\n```" in text


def test_a_numbered_list_keeps_its_numbers():
    steps = numbered("{}. {}", "Build it.\nTest it.\nShip it.")
    assert f"```\n{steps}\n```" in account(CURSOR, step("view", steps, path="release.md"))


def test_what_an_edit_s_result_shows_of_the_file_is_kept():
    formatted = AFTER.replace("cents // 7", "(cents // 7)")
    final = CURSOR.edit(OLD, NEW, CLINE.edited.replace(AFTER, formatted))
    assert f"all of it:\n```\n{formatted}```" in account(CURSOR, CURSOR.read(PATH, BEFORE), final)
    snippet = CURSOR.edit(OLD, NEW, "Edited. A snippet:\n" + numbered("{:6}\t{}", AFTER))
    assert f"lines 1-10:\n```\n{AFTER}```" in account(CURSOR, snippet)
    remarks = CURSOR.edit(OLD, NEW, "Edited.\n5: unused name\n6: magic number")
    assert AFTER in account(CURSOR, CURSOR.read(PATH, BEFORE), remarks)


def test_a_sketched_edit_is_applied_from_the_diff_in_its_result():
    diff = f"Applied:\n@@ -5 +5,2 @@\n-{OLD}\n" + "".join(f"+{line}\n" for line in NEW.split("\n"))
    edit = step("edit_file", diff, target_file=PATH, code_edit=f"# ... existing code ...\n{NEW}")
    assert AFTER in account(CURSOR, CURSOR.read(PATH, BEFORE), edit)


def test_a_file_is_left_out_after_an_edit_that_was_made_in_part():
    result = "Error: 1 block failed to match.\nThe other 1 block was applied."
    edit = step("edit", result, path=PATH, diff=f"{blocks(OLD, NEW)}\n{blocks(MISSING, NEVER)}")
    text = account(CURSOR, CURSOR.read(PATH, BEFORE), edit)
    assert "OLD_RATE" not in text and f"# Files changed\n- {PATH}" in text


def test_a_message_that_the_user_sent_while_a_call_ran_stays():
    notice = "<system-reminder>\nThe user sent the following message:\nNo floats.\n</system-reminder>"
    text = account(CURSOR, step("read", f"{BEFORE}\n{notice}", path=PATH))
    assert notice in text and f"```\n{BEFORE}```" in text


@pytest.mark.parametrize(
    "steps",
    [
        tagged("ask_followup_question", "<answer>\nNo floats.\n</answer>", question="Which type?"),
        tagged(
            "attempt_completion", "The user has feedback.\n<feedback>\nNo floats.\n</feedback>", result="Done"
        ),
    ],
)
def test_the_user_s_words_stay_where_they_come_as_a_result(steps):
    text = account(CLINE, CLINE.read(PATH, BEFORE), steps)
    assert "No floats." in text and TASK in text


def test_a_helper_s_report_opens_its_stub_and_puts_the_files_that_it_names_in_doubt():
    report = "I moved the rate in src/pay.py into a table. " + "All is well. " * 400
    report += "\nagentId: a4811567f9\ntotal_tokens: 65679"
    helper = step("Task", report, subagent_type="general", prompt="Tidy the fees.")
    text = account(CURSOR, CURSOR.read(PATH, BEFORE), helper)
    assert "→ I moved the rate in src/pay.py into a table." in text
    assert "agentId: a4811567f9" in text and "65679" not in text
    assert "It may differ because of #5: Task" in text


def test_the_output_of_tests_loses_its_colours():
    text = account(CURSOR, CURSOR.run("pytest", f"\x1b[31m{TALLY}\x1b[0m", 1))
    assert f"```\n{TALLY}\n```" in text


def test_tests_that_still_run_do_not_hide_the_last_result():
    running = step("exec", "Process running with session ID 7\nOutput:\n", cmd="pytest")
    text = account(CURSOR, CURSOR.run("pytest", TESTS, 1), running, step("exec", "", cmd="make"))
    assert f"(pytest) → FAILED: {TALLY}" in text and "exec(pytest) → still running" in text
    assert "exec(make) → ran, and printed nothing" in text
