"""`contextmode usage`: what stored sessions cost, beside what their whole histories would have."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import typer

from contextmode.cli.options import PolicyFile, policy_from
from contextmode.compose.trace import preview
from contextmode.errors import ContextModeError
from contextmode.stores import open_backend
from contextmode.usage import Usage, stored_calls, totals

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
    by: Annotated[
        str | None, typer.Option(help="turn, session or model. By default session, or turn for one session.")
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's sessions.")] = None,
    policy: PolicyFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Show tokens and cost, beside what sending the whole history would have cost."""
    by = by or ("session" if session is None else "turn")
    backend = open_backend(db, create=False)
    try:
        listings = [each for each in backend.sessions(tenant) if session in (None, each.key.session)]
        if session is not None and not listings:
            raise ContextModeError(f"There is no session {session!r}. See `contextmode sessions list`.")
        groups = totals(stored_calls(backend, listings, policy_from(policy)), by)
    finally:
        backend.close()
    total = sum(groups.values(), Usage())
    if as_json:
        rows = [{by: name, **_fields(each)} for name, each in groups.items()]
        print(json.dumps({"rows": rows, "total": _fields(total)}, indent=2))
    else:
        print("\n".join([*_table(by, groups, total), "", *_remarks(total)]))


def _fields(usage: Usage) -> dict[str, Any]:
    return asdict(usage) | {"saving": usage.saving}


def _table(by: str, groups: dict[Any, Usage], total: Usage) -> list[str]:
    from rich.cells import cell_len

    rows = [[by, *_COUNTS, "cost", "full cost", "result"]]
    for name, each in [*groups.items(), ("total", total)]:
        counts = [f"{getattr(each, field):,}" for field in _COUNTS.values()]
        priced = each.cost or each.full_cost or not each.unpriced
        costs = [f"${each.cost:,.4f}", f"${each.full_cost:,.4f}", _result(each)] if priced else ["-"] * 3
        rows.append([preview(str(name), 40), *counts, *costs])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([name + " " * (widths[0] - cell_len(name)), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]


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
