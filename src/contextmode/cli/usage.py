"""`contextmode usage`: what stored sessions cost, beside what their whole histories would have."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from contextmode.cli.options import Json, OnlyTenant, PolicyFile, policy_from
from contextmode.compose.trace import preview
from contextmode.errors import ContextModeError
from contextmode.policy import Policy
from contextmode.stores import open_backend
from contextmode.usage import By, Call, Usage, stored_calls, totals

_LONGEST_NAME = 80
_UNWRAPPED = 1000
"""A width at which no figure is cut short."""
_COUNTS = {
    "calls": "calls",
    "input": "input_tokens",
    "cached": "cached_tokens",
    "output": "output_tokens",
    "summaries": "summaries",
    "retrievals": "retrievals",
    "helpers": "helper_tokens",
    "full input": "full_tokens",
}


def usage(
    session: Annotated[str | None, typer.Argument(help="Only this session.")] = None,
    *,
    db: Annotated[str, typer.Option(help="A SQLite file, or a postgresql:// or redis:// URL.")],
    by: Annotated[By | None, typer.Option(help="By default session, or turn for one session.")] = None,
    tenant: OnlyTenant = None,
    policy: PolicyFile = None,
    as_json: Json = False,
) -> None:
    """Show tokens and cost, beside what sending the whole history would have cost."""
    by = by or ("session" if session is None else "turn")
    groups = totals(_calls(db, tenant, session, policy_from(policy)), by)
    total = sum(groups.values(), Usage())
    if as_json:
        rows = [{by: name, **_fields(each)} for name, each in groups.items()]
        print(json.dumps({"rows": rows, "total": _fields(total)}, indent=2))
    else:
        console = Console(width=_UNWRAPPED, highlight=False, markup=False, emoji=False)
        console.print(_table(by, groups, total), "", *_remarks(total), sep="\n")


def _calls(db: str, tenant: str | None, session: str | None, policy: Policy) -> Iterator[Call]:
    """Tenants may use the same ids, so among several a session is named `tenant/id`."""
    with closing(open_backend(db, create=False)) as backend:
        listings = [each for each in backend.sessions(tenant) if session in (None, each.key.session)]
        several = len({each.key.tenant for each in listings}) > 1
        if session is not None and not listings:
            raise ContextModeError(f"There is no session {session!r}. See `contextmode sessions list`.")
        if session is not None and several:
            raise ContextModeError(f"Several tenants have a session {session!r}. Give --tenant.")
        for listing in listings:
            for call in stored_calls(backend, [listing], policy):
                yield call._replace(session="/".join(listing.key)) if several else call


def _fields(usage: Usage) -> dict[str, Any]:
    return asdict(usage) | {"saving": usage.saving}


def _table(by: str, groups: dict[Any, Usage], total: Usage) -> Table:
    table = Table(by, *_COUNTS, "cost", "full cost", "result", box=None, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for name, each in [*groups.items(), ("total", total)]:
        counts = [f"{getattr(each, field):,}" for field in _COUNTS.values()]
        priced = each.cost or each.full_cost or not each.unpriced
        costs = [f"${each.cost:,.4f}", f"${each.full_cost:,.4f}", _result(each)] if priced else ["-"] * 3
        table.add_row(preview(str(name), _LONGEST_NAME), *counts, *costs)
    return table


def _result(usage: Usage) -> str:
    if abs(usage.saving) < 1e-9:
        return "even"
    return f"{'saved' if usage.saving > 0 else 'LOST'} ${abs(usage.saving):,.4f}"


def _remarks(total: Usage) -> list[str]:
    remarks = ["The full cost is that of the whole history, with a prompt cache that never expires."]
    if total.unreported:
        remarks.append(f"Calls with no reported usage, counted locally as uncached: {total.unreported:,}.")
    if total.unpriced:
        remarks.append(
            f"Calls with no known price, left out of the costs: {total.unpriced:,}. "
            "Give [prices] in a --policy file."
        )
    return remarks
