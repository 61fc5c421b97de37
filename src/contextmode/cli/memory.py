"""`contextmode memory`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Annotated

import typer

from contextmode import stores
from contextmode.cli.options import Json, PolicyFile, policy_from
from contextmode.cli.sessions import Db, Tenant, _print
from contextmode.errors import ContextModeError
from contextmode.sessions import Store, arguments
from contextmode.sessions.memory_entries import Entry
from contextmode.sessions.memory_json import as_json
from contextmode.sessions.user_memory import Forgotten, UserMemory

app = typer.Typer(help="List, add to and forget from what is remembered of a user.", no_args_is_help=True)

_DATE = "DATE (UTC)         "


@app.command("list")
def list_entries(
    user: str, db: Db, tenant: Tenant = "", policy: PolicyFile = None, as_json: Json = False
) -> None:
    """List a user's facts and lasting words, the oldest first, in columns parted by tabs."""
    with _memory(db, tenant, user, policy) as memory:
        entries = memory.entries()
    if as_json:
        _print_json(entries)
        return
    _print(_DATE, "SOURCE".ljust(32), "BY", "SESSION", "KEY", "TEXT")
    for each in entries:
        text = f"{each.speaker}: {each.text}" if each.speaker else each.text
        text += f" (asked: {each.question})" if each.question else ""
        _print(_date(each.created_at), each.source, each.by, each.session or "-", each.key or "-", text)


@app.command()
def remember(
    user: str,
    key: str,
    value: str,
    db: Db,
    tenant: Tenant = "",
    policy: PolicyFile = None,
    expires_at: Annotated[str | None, typer.Option(help="When it ends, in ISO 8601.")] = None,
) -> None:
    """Set a fact for all of a user's sessions."""
    with _memory(db, tenant, user, policy, may_be_new=True) as memory:
        memory.remember(key, value, expires_at=expires_at)
    _print(f"Remembered: {key}.")


@app.command()
def forget(
    user: str,
    db: Db,
    key: Annotated[str | None, typer.Argument(help="A key, or '*' for all that the user has said.")] = None,
    source: Annotated[str | None, typer.Option(help="Forget the entry with this source instead.")] = None,
    tenant: Tenant = "",
    policy: PolicyFile = None,
) -> None:
    """Mask something in later prompts of all of a user's sessions. `sessions erase` deletes for good."""
    with _memory(db, tenant, user, policy) as memory:
        before = set(memory.entries())
        id = memory.forget(key, source=source)
        masked = before.difference(memory.entries())
    _print(f"Entries forgotten, in whole or in part: {len(masked):,}. To undo it, restore {id}.")


@app.command()
def forgettings(
    user: str, db: Db, tenant: Tenant = "", policy: PolicyFile = None, as_json: Json = False
) -> None:
    """List the requests to forget that are in force, the oldest first."""
    with _memory(db, tenant, user, policy) as memory:
        found = memory.forgettings()
    if as_json:
        _print_json(found)
        return
    _print(_DATE, "ID".ljust(32), "BY", "KEY")
    for each in found:
        _print(_date(each.created_at), each.id, each.by, each.key or "-")


@app.command()
def restore(user: str, id: str, db: Db, tenant: Tenant = "", policy: PolicyFile = None) -> None:
    """Undo a forgetting, by its id."""
    with _memory(db, tenant, user, policy) as memory:
        memory.restore(id)
    _print(f"Restored: {id}.")


@contextmanager
def _memory(
    db: str, tenant: str, user: str, policy: str | None, *, may_be_new: bool = False
) -> Iterator[UserMemory]:
    """A mistyped database, tenant or user must not pass for an empty memory."""
    with closing(stores.open_backend(db, create=False)) as backend:
        if not (may_be_new or next(backend.sessions(tenant, arguments.name("user", user)), None)):
            raise ContextModeError(f"There is no user {user!r}. If it is a tenant's, give --tenant.")
    with Store(db, tenant=tenant, policy=policy_from(policy)) as store:
        yield store.memory(user)


def _date(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if time else "-"


def _print_json(listed: Sequence[Entry | Forgotten]) -> None:
    _print(json.dumps([*map(as_json, listed)], ensure_ascii=False))
