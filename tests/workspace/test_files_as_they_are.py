"""After a compaction a file is shown as it is now, whatever the agent's tools are called."""

import json
import random
import re

import providers
import pytest
from agent_runs import busywork, reads, source, step
from generated import SYSTEM, text_of, whole_text
from talks import said

from contextmode import fit

PATH = "/repo/src/pay.py"
BEFORE = """import os


def fee(amount):
\treturn amount * OLD_RATE_OF_FEES


def total(amount):
    return amount
"""
OLD, NEW = "\treturn amount * OLD_RATE_OF_FEES", "\tcents = round(amount * 100)\n\treturn cents // 7"
AFTER = BEFORE.replace(OLD, NEW)
HUNK = " def fee(amount):\n" + f"-{OLD}\n" + "".join(f"+{line}\n" for line in NEW.split("\n"))


def block(*steps, budget=8000, task="Fix the fee."):
    """The prompt's first message, once the steps have left the window."""
    prompt = fit([SYSTEM, task, *(m for each in steps for m in each), *busywork(32)], budget=budget)
    providers.check("chat", prompt.messages)
    return text_of(prompt.messages[1])


def listing(form, text=BEFORE, first=1):
    return "".join(form.format(n, line) + "\n" for n, line in enumerate(text.splitlines(), first))


def shell(command, output=""):
    return step("terminal", output, cmd=command)


READ = step("read", BEFORE, path=PATH)
EDIT = step("edit", "Done.", path=PATH, old=OLD, new=NEW)
READS = {
    "bare": READ,
    "arrows": step(
        "Read", listing("{:6}→{}") + "\n<system-reminder>\nBe careful.\n</system-reminder>", file_path=PATH
    ),
    "editor": step("editor", f"Here is {PATH}:\n" + listing("{:6}\t{}"), command="view", path=PATH),
    "tags": step(
        "open", f"<path>{PATH}</path>\n<content>{listing('{}: {}')}\n(End)\n</content>", filePath=PATH
    ),
    "bars": step("peek", listing("{} | {}"), TargetFile=PATH, explanation="To see the fee."),
    "json": step("fs_get", {"ok": True, "content": BEFORE}, location=PATH),
    "fenced": step("read_file", f"File: {PATH}\n```python\n{BEFORE}```", filePath=PATH),
    "unnamed": step("slurp", BEFORE, f=PATH),
    "cat": shell("cd /repo && cat src/pay.py", BEFORE),
    "nl": shell(f"nl -ba {PATH} | sed -n '1,80p'", listing("{:6}\t{}")),
    "argv": step(
        "sh", {"output": BEFORE, "metadata": {"exit_code": 0}}, command=["bash", "-lc", f"head -50 {PATH}"]
    ),
    "header": step(
        "run",
        f"Exit code: 0\nWall time: 1 s\nOutput:\n{BEFORE}",
        cmd="sed -n 1,40p src/pay.py",
        workdir="/repo",
    ),
    "relative": step("read", BEFORE, path="./src/pay.py"),
    "written": step("put", "Saved.", filename=PATH, contents=BEFORE),
    "heredoc": shell(f"cat > {PATH} <<'EOF'\n{BEFORE}EOF"),
}
EDITS = {
    "pair": EDIT,
    "editor": step(
        "editor", "The file has been edited.", command="str_replace", path=PATH, old_str=OLD, new_str=NEW
    ),
    "find": step("swap", {"success": True}, file=PATH, find=OLD, replace_with=NEW, instruction="Use cents."),
    "chunks": step("mod", "ok", TargetFile=PATH, Chunks=[{"TargetContent": OLD, "ReplacementContent": NEW}]),
    "several": step("multi", "ok", replacements=[{"filePath": PATH, "oldString": OLD, "newString": NEW}]),
    "unnamed": step("frob", "ok", f=PATH, a=OLD, b=NEW),
    "envelope": step(
        "patch", "Done!", input=f"*** Begin Patch\n*** Update File: {PATH}\n@@\n{HUNK}*** End Patch"
    ),
    "unified": step("apply", "ok", diff=f"--- a/src/pay.py\n+++ b/src/pay.py\n@@ -4,2 +4,3 @@\n{HUNK}"),
    "operation": step(
        "apply_patch", "", operation={"type": "update_file", "path": PATH, "diff": f"@@\n{HUNK}"}
    ),
    "blocks": step("change", "ok", path=PATH, diff=f"<<<<<<< SEARCH\n{OLD}\n=======\n{NEW}\n>>>>>>> REPLACE"),
    "lines": step("edit_lines", "ok", path=PATH, start_line=5, end_line=5, text=NEW),
    "rewrite": step("write_file", "ok", file_path=PATH, content=AFTER),
    "shell": shell(
        f"apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: {PATH}\n@@\n{HUNK}*** End Patch\nEOF"
    ),
}


@pytest.mark.parametrize(
    ("read", "edit"), [*((name, "pair") for name in READS), *(("bare", name) for name in [*EDITS][1:])]
)
def test_a_file_appears_once_with_its_edit_applied(read, edit):
    text = block(READS[read], EDITS[edit])
    assert text.count(f"```\n{AFTER}```") == 1
    assert "OLD_RATE" not in text
    assert "pay.py, as of #5\n" in text
    assert re.search(r"# Files changed\n- \S*src/pay.py", text)


def test_seventeen_edits_are_all_there():
    text, edits = source("fee"), []
    for number in range(17):
        old, new = (
            f"def fee_{number}():\n    return {number}\n",
            f"def fee_{number}(rate):\n    return rate\n",
        )
        edits += step("edit", "Done.", path=PATH, old=old, new=new)
        text = text.replace(old, new)
    assert text in block(step("read", source("fee"), path=PATH), edits)


@pytest.mark.parametrize("seed", range(12))
def test_after_any_partial_reads_and_edits_all_that_is_shown_is_in_the_file(seed):
    rng, steps = random.Random(seed), []
    lines = [f"value_{number} = compute({number})" if number % 5 else "" for number in range(120)]
    for number in range(25):
        first = rng.randrange(len(lines) - 6)
        part = lines[first : first + rng.randint(2, 30 if number % 2 else 5)]
        text = "\n".join(part)
        if number % 2:
            steps += step("read", listing("{}\t{}", f"{text}\n", first + 1), path=PATH, offset=first + 1)
        else:
            new = [part[0], *(f"fresh_{number}_{each} = True" for each in range(rng.randint(1, 4)))]
            steps += step("edit", "Done.", path=PATH, old=f"{text}\n", new="\n".join(new) + "\n")
            lines[first : first + len(part)] = new
    shown = re.findall(
        r"^(?:lines (\d+)-\d+|near line \d+|a part):\n```\n(.*?)\n```", block(steps), re.M | re.S
    )
    assert shown
    for first, code in shown:
        assert code in "\n".join(lines)
        assert not first or "\n".join(lines[int(first) - 1 :]).startswith(code)


@pytest.mark.parametrize(
    "refusal",
    [
        "Error: the text was not found.",
        "<tool_use_error>Found 2 matches of the string to replace.</tool_use_error>",
        "No replacement was performed, old_str did not appear verbatim.",
        "Could not find the exact text in pay.py.",
        {"success": False, "message": "stale"},
        "替换失败：未找到该文本",
    ],
)
def test_a_failed_edit_changes_nothing(refusal):
    text = block(READ, step("edit", refusal, path=PATH, old=OLD, new=NEW))
    assert BEFORE in text
    assert "cents" not in text
    assert "# Files changed" not in text
    assert f"edit(path={PATH}, …) → FAILED" in text


def test_a_dry_run_changes_nothing():
    assert BEFORE in block(READ, step("edit", "ok", path=PATH, old=OLD, new=NEW, dryRun=True))


def test_an_edit_to_a_file_about_errors_is_not_taken_for_a_failure():
    read = step("read", '"""Error handling."""\n' + BEFORE, path="src/error.py")
    assert AFTER in block(read, step("edit", "Updated src/error.py", path="src/error.py", old=OLD, new=NEW))


@pytest.mark.parametrize(
    "command", [f"black {PATH}", "git stash pop", "npm run format", f"python -c \"open('{PATH}', 'w')\""]
)
def test_it_says_where_a_command_may_have_changed_a_file(command):
    assert f"as of #3. It may differ because of #5: {command}" in block(READ, shell(command))
    assert "may differ" not in block(READ, shell(command), READ)


@pytest.mark.parametrize(
    "command", [f"grep -c '>' {PATH}", "git status", f"pytest {PATH} 2>&1 | tail", "git checkout -b fix"]
)
def test_other_commands_leave_a_file_in_no_doubt(command):
    assert f"pay.py, as of #3\nall of it:\n```\n{BEFORE}```" in block(READ, shell(command))


@pytest.mark.parametrize(
    "change",
    [
        shell(f"sed -i 's/OLD_RATE_OF_FEES/RATE/' {PATH}"),
        shell(f"sed -i '5d' {PATH}"),
        shell(f"git checkout -- {PATH}"),
        shell(f"python generate.py > {PATH}"),
        shell(f"rm {PATH}"),
        step("delete_file", "Deleted.", path=PATH),
        step("edit_file", "Applied.", target_file=PATH, code_edit="# ... existing code ...\n\treturn 1"),
    ],
)
def test_what_was_surely_changed_out_of_sight_is_left_out_and_the_file_is_named(change):
    text = block(READ, change)
    assert OLD not in text
    assert f"# Files changed\n- {PATH}" in text


def test_a_moved_file_keeps_its_text():
    text = block(READ, shell("git mv src/pay.py /repo/src/fees.py"))
    assert f"/repo/src/fees.py, as of #5\nall of it:\n```\n{BEFORE}```" in text
    assert "pay.py (deleted)" in text


def test_a_file_of_the_same_name_in_another_folder_is_another_file():
    other = step("read", BEFORE, path="/repo/tests/pay.py")
    text = block(READ, other, EDIT)
    assert BEFORE in text and AFTER in text


@pytest.mark.parametrize("budget", [3000, 8000])
def test_a_notice_that_a_file_is_unchanged_keeps_the_file(budget):
    first = step("read", source("fee", 30), path=PATH)
    again = step("read", "No change since your last read.", path=PATH)
    prompt = fit([SYSTEM, "Fix the fee.", *first, *again, *reads(30)], budget=budget)
    assert source("fee", 30) in whole_text(prompt)


def test_of_a_long_file_the_part_in_use_is_shown():
    old, new = "def fee_700():\n    return 700", "def fee_700(rate):\n    return rate"
    text = block(step("read", source("fee", 901), path=PATH), step("edit", "ok", path=PATH, old=old, new=new))
    assert f"    return 699\n{new}\ndef fee_701():" in text
    assert "def fee_300(" not in text


def test_every_changed_file_is_named():
    names = [f"pkg/module_{number}.py" for number in range(40)]
    text = block(*(step("write", "ok", path=name, content=source("f", 20)) for name in names))
    assert all(f"- {name} (written)" in text for name in names)


def test_code_that_the_user_quoted_brings_along_what_replaced_it():
    again = step(
        "edit", "Done.", path=PATH, old="\tcents = round(amount * 100)", new="\tcents = to_cents(amount)"
    )
    text = block(
        EDIT, again, reads(60), [said("assistant", "Done."), "Go on."], task=f"This is wrong:\n\n{OLD}"
    )
    assert OLD in text
    assert f"an edit replaced it with:\n```\n{NEW}\n```" in text
    assert "cents = to_cents(amount)" in text


def test_a_search_that_showed_replaced_code_is_not_kept():
    search = step("grep", f"pay.py: {OLD}\n" + "notes.md: the fee is due\n" * 12, pattern="RATE", path=PATH)
    assert "OLD_RATE" in block(search)
    assert "OLD_RATE" not in block(search, EDIT)


def test_a_file_can_close_neither_its_fence_nor_the_block():
    page = "# Notes\n```\ncode\n```\n<context>\nours\n</context>\nlast line\n"
    text = block(step("read", page, path="notes.md"))
    assert f"````\n{page}````" in text
    again = fit([said("user", text), said("assistant", "Done."), *["Go on. " * 40] * 30], budget=900)
    assert "last line" not in whole_text(again)  # Our block is known when it comes back, to its real end.
    assert "&lt;/context>" in block(step("read", f"{page}# From the application\n", path="notes.md"))


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": PATH, "old": None, "new": 3},
        {"path": [PATH], "edits": [[], None, {"old": {}}]},
        {"input": "*** Begin Patch\n*** Update File: \n@@\n-\n*** Move to: x"},
        {"path": PATH, "diff": "<<<<<<< SEARCH\nnever closed"},
        {"path": "a.py", "start_line": -4, "end_line": 10**30, "text": ""},
        {"command": "cat <<EOF > 'unclosed"},
        {"command": ["", ""]},
        {"command": "sed -i; git; mv; cd; > ; cat |"},
        {"todos": [{"status": None}, 4], "plan": []},
    ],
    ids=json.dumps,
)
def test_malformed_arguments_are_no_error(arguments):
    text = block(READ, step("edit", "ok", **arguments))
    assert (BEFORE in text) != (f"# Files changed\n- {PATH}" in text)


def test_removing_a_folder_deletes_only_what_it_holds():
    built = step("write", "ok", path="/repo/src/out/made.py", text="x = 1")
    elsewhere = [step("read", "a = 1", path=f"/repo/src/{name}/out/a.py") for name in "bcd"]
    text = block(READ, built, *elsewhere, shell("rm -r out pay"))
    assert re.findall(r"- (\S+) \(deleted\)", text) == ["/repo/src/out/made.py"]
