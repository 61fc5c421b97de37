"""`contextmode compare`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from contextmode.cli.options import Budget, Json, Model, PolicyFile, policy_from, read_bytes, transcripts_at
from contextmode.cli.terminal import escaped
from contextmode.comparison.questions import read_questions
from contextmode.comparison.report import compared
from contextmode.comparison.tables import tables, verdict
from contextmode.errors import ContextModeError
from contextmode.inspector.report import report_page


def compare(
    path: Annotated[str, typer.Argument(help="A file of conversations, or a folder of them; - reads stdin.")],
    budget: Budget = None,
    model: Model = None,
    policy: PolicyFile = None,
    questions: Annotated[
        str | None, typer.Option(help='A JSON list of {"question": …, "expected": […]}, asked at the end.')
    ] = None,
    sample: Annotated[int, typer.Option(min=1, help="The most calls to replay of each conversation.")] = 500,
    as_json: Json = False,
    html: Annotated[Path | None, typer.Option(help="Also write one self-contained page here.")] = None,
) -> None:
    """Replay conversations under every mode, and recommend one."""
    from rich.progress import Progress

    settings = policy_from(policy, budget=budget, model=model)
    asked = read_questions(read_bytes(questions), questions) if questions else []
    if html and (html.is_dir() or not html.parent.is_dir()):  # Better said now than after a long replay.
        raise ContextModeError(f"--html takes a file's path in a folder that exists, not {html}.")
    transcripts, skipped = transcripts_at(path, without=questions)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Replaying", total=None)
        report = compared(
            transcripts,
            settings,
            asked,
            sample=sample,
            progress=lambda n, of: bar.update(task, advance=n, total=of),
        )
    report["skipped"] = skipped
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _show(report)
    if html:
        try:
            html.write_text(report_page(report), encoding="utf-8")
        except OSError as error:
            raise ContextModeError(f"{html}: {error.strerror}.") from None


def _show(report: dict[str, Any]) -> None:
    """Prints nothing from the conversations, so none of their text can act on the terminal."""
    console, advice = Console(highlight=False, markup=False, emoji=False), report["recommendation"]
    for title, headings, rows in tables(report):
        table = Table(box=None, pad_edge=False, collapse_padding=True, padding=(0, 2))
        for heading in headings:
            label = heading.replace(" ", "\n", 1) if " " in heading else f"\n{heading}"
            table.add_column(label, justify="right" if table.columns else "left", overflow="fold")
        for row in rows:
            table.add_row(*row, style="bold green" if row[0] == advice["mode"] else None)
        console.print(Text(title, "bold"), table, "", sep="\n")
    console.print("\n".join(report["notes"]), style="dim")
    console.print(Text(f"\nRecommendation: {verdict(report)}.", "bold"), *advice["reasons"], sep="\n")
    console.print("\nSave this as policy.toml, for --policy or Policy.load:\n")
    print(escaped(advice["policy"], keep="\n"), end="")
