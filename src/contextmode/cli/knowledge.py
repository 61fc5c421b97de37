"""`contextmode knowledge`: add, list, remove and search the documents in a store."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from contextmode.cli.options import PolicyFile, policy_from
from contextmode.cli.terminal import escaped
from contextmode.errors import ContextModeError
from contextmode.knowledge import Knowledge

app = typer.Typer(help="Keep documents in a store, and search them.", no_args_is_help=True)

Database = Annotated[str, typer.Option("--db", help="A SQLite file or a postgresql:// URL.")]
Embedder = Annotated[str | None, typer.Option(help='A local model\'s name, or "default".')]
Tenant = Annotated[str | None, typer.Option(help="As this tenant. Without an owner: the shared sources.")]
User = Annotated[str | None, typer.Option(help="As this user.")]
Session = Annotated[str | None, typer.Option(help="As this session.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def add(
    paths: Annotated[
        list[Path],
        typer.Argument(help="PDF, Word, Excel, Markdown, text, HTML, CSV, JSON Lines, or folders."),
    ],
    db: Database,
    embedder: Embedder = None,
    policy: PolicyFile = None,
    tenant: Tenant = None,
    user: User = None,
    session: Session = None,
) -> None:
    """Add files and folders. A source that is there already is replaced."""
    with Knowledge(db, embedder=policy_from(policy, embedder=embedder).embedder) as base:
        knowledge = _owned(base, tenant, user, session)
        with _bar("Indexing") as progress:
            added = knowledge.add_files(*paths, progress=progress, on_skip=_print_skipped)
        print(f"Sources added: {len(added):,}. Passages: {sum(added.values()):,}.")
        for source in (source for source, passages in added.items() if not passages):
            print(f"{escaped(source)} holds no text.")
        with _bar("Embedding") as progress:
            knowledge.wait(progress=progress)


@app.command("list")
def list_sources(
    db: Database,
    as_json: Json = False,
    tenant: Tenant = None,
    user: User = None,
    session: Session = None,
) -> None:
    """List the sources, each after its number of passages."""
    with Knowledge(db, create=False) as knowledge:
        sources = _owned(knowledge, tenant, user, session).sources()
    if as_json:
        print(json.dumps(sources, indent=2))
        return
    for source, passages in sources.items():
        print(f"{passages:7,}  {escaped(source)}")


@app.command()
def remove(
    sources: Annotated[list[str], typer.Argument(help='Sources as listed, or folders ending in "/".')],
    db: Database,
    tenant: Tenant = None,
    user: User = None,
    session: Session = None,
) -> None:
    """Remove sources."""
    with Knowledge(db, create=False) as knowledge:
        owned = _owned(knowledge, tenant, user, session)
        removed = {source: owned.remove(source) for source in dict.fromkeys(sources)}
    print(f"Sources removed: {sum(removed.values()):,}.")
    if unknown := [source for source, count in removed.items() if not count]:
        raise ContextModeError(f"There is no source {unknown[0]!r}. `knowledge list` shows their names.")


@app.command()
def erase(db: Database, tenant: Tenant = None, user: User = None, session: Session = None) -> None:
    """Remove all sources of a tenant, a user or a session, with those of its users and sessions."""
    if tenant is None and user is None and session is None:
        raise ContextModeError("Give --tenant, --user or --session.")
    with Knowledge(db, create=False) as knowledge:
        print(f"Sources removed: {_owned(knowledge, tenant, user, session).erase():,}.")


@app.command()
def search(
    question: str,
    db: Database,
    limit: Annotated[int | None, typer.Option(help="The most passages. Default: the best few.")] = None,
    embedder: Embedder = None,
    policy: PolicyFile = None,
    as_json: Json = False,
    tenant: Tenant = None,
    user: User = None,
    session: Session = None,
) -> None:
    """Show the passages that a prompt would be offered for a question."""
    with Knowledge(db, embedder=policy_from(policy, embedder=embedder).embedder, create=False) as knowledge:
        with _bar("Embedding") as progress:
            knowledge.wait(progress=progress)
        passages = _owned(knowledge, tenant, user, session).search(question, limit)
    if as_json:
        print(json.dumps([asdict(passage) for passage in passages], indent=2))
        return
    for passage in passages:
        page = f", page {passage.page}" if passage.page else ""
        print(f"{passage.score:.2f}  {escaped(' > '.join((passage.source, *passage.headings)))}{page}")
        print(indent(escaped(passage.text, keep="\n\t"), " " * 6), end="\n\n")
    if not passages:
        print("No passage is relevant.")


def _owned(knowledge: Knowledge, tenant: str | None, user: str | None, session: str | None) -> Knowledge:
    if tenant is None and user is None and session is None:
        return knowledge
    return knowledge.for_owner(tenant=tenant, user=user, session=session)


def _print_skipped(path: Path, reason: str) -> None:
    print(escaped(f"Skipped {path}: {reason}"))


@contextmanager
def _bar(label: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
