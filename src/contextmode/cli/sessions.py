"""`contextmode sessions`."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import IO, Annotated

import typer

import contextmode
from contextmode import stores
from contextmode.cli.terminal import escaped
from contextmode.errors import ContextModeError
from contextmode.formats.files import Conversation, read_conversations
from contextmode.knowledge.ownership import erase_documents
from contextmode.knowledge.transfer import (
    can_hold_documents,
    export_documents,
    has_documents,
    import_documents,
)
from contextmode.sessions import pruning
from contextmode.stores.backend import Key
from contextmode.stores.export import Document, ExportedSession, export_lines, is_export, read_export
from contextmode.stores.failures import NotCreated, shown
from contextmode.stores.owners import Owner
from contextmode.stores.transfer import export_sessions, import_sessions

app = typer.Typer(help="List, show, move and delete stored sessions.", no_args_is_help=True)

Db = Annotated[str, typer.Option(help="A SQLite file, or a postgresql:// or redis:// URL.")]
Tenant = Annotated[str, typer.Option(help="The tenant, if the store has tenants.")]
OnlyTenant = Annotated[str | None, typer.Option(help="Only this tenant's sessions.")]
OnlyUser = Annotated[str | None, typer.Option(help="Only this user's sessions.")]

_AGE = re.compile(r"([0-9]{1,8})([mhdw])")
_OLDEST = timedelta(days=500_000)  # The calendar goes back little further.
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@app.command("list")
def list_sessions(
    db: Db,
    tenant: OnlyTenant = None,
    user: OnlyUser = None,
    limit: Annotated[int | None, typer.Option(min=0, max=10**9, help="At most so many.")] = None,
) -> None:
    """List sessions, the most recently written first, in columns parted by tabs."""
    with closing(stores.open_backend(db, create=False)) as backend:
        _print("UPDATED (UTC)      ", "RECORDS", "TENANT", "USER", "SESSION")
        for each in islice(backend.sessions(tenant, user), limit):
            names = (each.key.tenant or "-", each.user or "-", each.key.session)
            _print(f"{each.updated_at:%Y-%m-%d %H:%M:%S}", str(each.cursor.length), *names)


@app.command()
def show(
    session: str,
    db: Db,
    tenant: Tenant = "",
    everything: Annotated[bool, typer.Option("--all", help="Rewound and derived records too.")] = False,
) -> None:
    """Print a session's messages."""
    with _existing(db, tenant) as store:
        chat = store.session(session)
        log, history = chat.records(everything=True), chat.records()
    if not log:
        raise _missing(session)
    positions = {record.id: f"#{number}" for number, record in enumerate(history, 1)}
    for record in log if everything else history:
        place = positions.get(record.id, "rewound") if record.chained else record.kind
        time = record.created_at.isoformat(" ", "seconds") if record.created_at else ""
        _print("  ".join(filter(None, (place, record.role, time, record.id))))
        details = "" if record.chained else json.dumps(record.metadata, ensure_ascii=False)
        for line in re.split(r"\r?\n", record.content or details):
            _print(f"    {line.expandtabs(4)}")  # Indented, so that no text can pose as a heading.


@app.command()
def export(
    db: Db,
    sessions: Annotated[list[str] | None, typer.Argument(help="Without any, all sessions.")] = None,
    tenant: OnlyTenant = None,
    user: OnlyUser = None,
) -> None:
    """Print sessions as JSON Lines, with their forks, facts, summaries and usage.

    An export of the whole store also holds its knowledge, and any other the documents that its owners have.
    """
    is_whole = not sessions and tenant is None and user is None
    try:
        backend = stores.open_backend(db, create=False)
    except NotCreated:
        if not (is_whole and has_documents(db)):
            raise
        backend = stores.open_backend()  # The database holds knowledge alone.
    exported: set[tuple[str | None, str | None]] = set()

    def chosen() -> Iterator[ExportedSession]:
        for session in export_sessions(backend, tenant, user, sessions or ()):
            exported.add(session.key)
            yield session

    def is_wanted(owner: Owner) -> bool:
        is_theirs = not sessions and tenant in (None, owner.tenant) and user in (None, owner.user)
        return is_theirs or (owner.tenant, owner.session) in exported

    with closing(backend):
        for line in export_lines(chosen(), export_documents(db, is_wanted)):
            _print(json.dumps(line, ensure_ascii=False))


@app.command("import")
def import_file(
    file: Annotated[str, typer.Argument(help="An export, or conversations as `fit` reads them; - is stdin.")],
    db: Db,
    session: Annotated[str | None, typer.Option(help="For a conversation; else the file's name.")] = None,
    user: Annotated[str | None, typer.Option(help="For a conversation: whose it is.")] = None,
    tenant: Annotated[str, typer.Option(help="For a conversation: its tenant.")] = "",
) -> None:
    """Add a file's sessions and knowledge. Bad input changes nothing, and nothing is added twice."""
    name = "standard input" if file == "-" else file
    with _copied(file) as data:
        if is_export(data.read(256)):
            if session or user or tenant:
                raise ContextModeError(
                    f"{name} is an export, which names its own sessions. Drop --session, --user and --tenant."
                )
            _import_export(db, data, name)
            return
        if file == "-" and session is None:
            raise ContextModeError("A conversation from standard input needs a name. Give --session.")
        data.seek(0)
        key = Key(tenant, Path(file).stem if session is None else session)
        made = list(_as_sessions(read_conversations(data.read(), name), key, user))
        _import_sessions(db, lambda: made)


@app.command()
def erase(
    db: Db,
    session: Annotated[str | None, typer.Argument()] = None,
    user: Annotated[str | None, typer.Option(help="Erase all of this user's sessions instead.")] = None,
    tenant: Tenant = "",
) -> None:
    """Delete a session for good."""
    if (session is None) == (user is None):
        raise ContextModeError("Give either a session's name or --user.")
    with _existing(db, tenant) as store:
        erased = store.erase(session, user=user)
    if session is not None and not erased:
        raise _missing(session)
    _print(f"Sessions erased: {erased:,}.")


@app.command()
def prune(
    db: Db,
    older_than: Annotated[str, typer.Option(help="An age such as 90m, 12h, 30d or 8w.")],
    tenant: OnlyTenant = None,
) -> None:
    """Delete the sessions that have not been written for so long: every tenant's, unless one is given."""
    if not (age := _AGE.fullmatch(older_than)):
        raise ContextModeError(f"--older-than takes an age such as 90m, 12h, 30d or 8w, not {older_than!r}.")
    before = datetime.now(UTC) - min(_OLDEST, timedelta(**{_UNITS[age[2]]: int(age[1])}))
    with closing(stores.open_backend(db, create=False)) as backend:
        erased = pruning.prune(backend, before, tenant, after=lambda owners: erase_documents(owners, db))
    _print(f"Sessions erased: {erased:,}.")


def _print(*columns: str) -> None:
    line = "\t".join(map(escaped, columns))
    try:
        sys.stdout.buffer.write(f"{line}\n".encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # The reader has had enough, and typer ends quietly.
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the exit would fail again.
        raise ContextModeError(f"The output is incomplete: {error.strerror}. Run it again.") from None


def _missing(session: str) -> ContextModeError:
    return ContextModeError(f"There is no session {session!r}. If it is a tenant's, give --tenant.")


def _existing(db: str, tenant: str) -> contextmode.Store:
    stores.open_backend(db, create=False).close()
    return contextmode.Store(db, tenant=tenant)


@contextmanager
def _copied(file: str) -> Iterator[IO[bytes]]:
    """A private copy, which can be read again and cannot change between being checked and stored."""
    with tempfile.TemporaryFile() as copy:
        try:
            with closing(sys.stdin.buffer if file == "-" else open(file, "rb")) as source:
                shutil.copyfileobj(source, copy)
            copy.seek(0)
        except OSError as error:
            raise ContextModeError(f"{file}: {error.strerror}.") from None
        yield copy


def _as_sessions(talks: list[Conversation], key: Key, user: str | None) -> Iterator[ExportedSession]:
    with contextmode.Store(tenant=key.tenant) as store:
        for number, talk in enumerate(talks, 1):
            name = key.session if len(talks) == 1 else f"{key.session}-{number}"
            chat = store.session(name, user=user, system=talk.system, format=talk.format)
            chat.add(talk.messages)
            head = "".join(record.id for record in chat.records()[-1:])
            yield ExportedSession(
                Key(key.tenant, name), user, head, datetime.now(UTC), chat.records(everything=True)
            )


def _import_export(db: str, data: IO[bytes], name: str) -> None:
    def items() -> Iterator[ExportedSession | Document]:
        data.seek(0)
        return read_export(data, name)

    # This reads the whole file, so a bad one does not even create the store.
    documents = [item for item in items() if isinstance(item, Document)]
    if documents:
        has_documents(db)  # A refusal must come before the sessions are written.
    _import_sessions(db, lambda: (item for item in items() if isinstance(item, ExportedSession)))
    if documents and can_hold_documents(db):
        import_documents(db, documents)
        _print(f"Sources imported: {len(documents):,}.")
    elif documents:
        _print(
            f"Sources left out: {len(documents):,}. {shown(db)} cannot hold knowledge. "
            "Keep it in SQLite or PostgreSQL, and give that database as the knowledge."
        )


def _import_sessions(db: str, sessions: Callable[[], Iterable[ExportedSession]]) -> None:
    with closing(stores.open_backend(db)) as backend:
        written, unchanged = import_sessions(backend, sessions)
    _print(f"Sessions imported: {written:,}. Already there: {unchanged:,}.")
