"""A report's figures as rows of text, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from contextmode.comparison.tally import MEASURES


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def tables(report: dict[str, Any]) -> Iterator[Table]:
    """One table for each length, one for all where there are several lengths, and one for the routes."""
    for name, group in report["lengths"].items():
        yield _table(f"{name.capitalize()} ({group['span']})", group, report["unit"])
    if len(report["lengths"]) > 1:
        yield _table("All", report, report["unit"])
    yield _routing(report)


def verdict(report: dict[str, Any]) -> str:
    mode = report["recommendation"]["mode"]
    if mode == "full":
        return "Send the full history"
    use = f"Use {mode} with {report['budget']:,} tokens"
    if report["recommendation"]["ranked"]:
        return use
    return f"Too little evidence to choose a mode. {use}, the default"


def _table(name: str, group: dict[str, Any], unit: str) -> Table:
    full = group["modes"]["full"]
    measures = [measure for measure in MEASURES if full[measure]["of"]]
    edited = full["stale"]["of"]
    rows = [
        [
            mode,
            f"{figures['tokens_per_call']:,}",
            _cost(figures["cost_cold"], unit),
            _cost(figures["cost_warm"], unit),
            "" if mode == "full" else _change(figures["cost_warm"], full["cost_warm"]),
            "" if mode == "full" else f"{figures['milliseconds']:.1f}",
            *(percent_held(**figures[measure]) for measure in measures),
            *([percent_stale(**figures["stale"])] if edited else []),
        ]
        for mode, figures in group["modes"].items()
    ]
    headings = ["Mode", "Tokens a call", "Cost, cold", "Cost, warm", "Warm vs full", "Added ms"]
    headings += [f"{measure.capitalize()} of {full[measure]['of']:,}" for measure in measures]
    headings += [f"Stale of {edited:,}"] if edited else []
    sample = f" ({group['replayed']:,} replayed)" if group["replayed"] < group["calls"] else ""
    size = f"{_counted(group['conversations'], 'conversation')}, {_counted(group['calls'], 'call')}"
    return Table(f"{name}: {size}{sample}", headings, rows)


def _routing(report: dict[str, Any]) -> Table:
    auto, hybrid = (report["modes"][mode] for mode in ("auto", "hybrid"))
    total = {"calls": report["calls"], "auto": auto["tokens"], "hybrid": hybrid["tokens"]}
    rows = [
        [
            name,
            f"{sums['calls']:,}",
            *(f"{round(sums[mode] / sums['calls']):,}" for mode in ("auto", "hybrid")),
            _change(sums["auto"], sums["hybrid"]),
        ]
        for name, sums in [*((f"to {name}", sums) for name, sums in report["routes"].items()), ("all", total)]
    ]
    warm = _change(auto["cost_warm"], hybrid["cost_warm"])
    headings = ["Route", "Calls", "Tokens, auto", "Tokens, hybrid", "Auto vs hybrid"]
    return Table(f"Routing: auto beside hybrid on the same calls (warm cost: {warm})", headings, rows)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _cost(amount: float, unit: str) -> str:
    if unit == "USD":
        return f"${amount:,.{2 if amount >= 100 else 4}f}"
    return f"{amount / 1e6:,.2f}M" if amount >= 1e6 else f"{amount:,.0f}"


def _change(cost: float, full: float) -> str:
    change = percent_change(cost, full)
    return f"{change:+}%" if change else "same"


def percent_change(cost: float, full: float) -> int:
    return round(100 * (cost / full - 1)) if full else 0


def percent_held(held: int, of: int) -> str:
    """Rounded down, so that 100% means that nothing is missing."""
    return f"{100 * held // of}%"


def percent_stale(calls: int, of: int) -> str:
    """Rounded up, so that 0% means that there is none."""
    return f"{-(-100 * calls // of)}%"
