"""A comparison as one page that needs no other file, drawn with the inspector's chart and styles."""

import json
import re
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from contextmode.comparison.tables import Table, tables, verdict

_IMPORT = re.compile(r"^import .*\n", re.MULTILINE)


def report_page(report: dict[str, Any]) -> str:
    advice = report["recommendation"]
    style = "".join(map(_asset, ("static/base.css", "report.css")))
    script = _IMPORT.sub("", "".join(map(_asset, ("static/dom.js", "static/chart.js", "report.js"))))
    data = {"budget": report["budget"], "mode": advice["within_budget"], "charts": report["charts"]}
    return Template(_asset("report.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=json.dumps(data).replace("<", "\\u003c"),
        verdict=escape(verdict(report)),
        reasons=_each("p", advice["reasons"]),
        policy=escape(advice["policy"]),
        tables="".join(_table(table, advice["mode"]) for table in tables(report)),
        notes=_each("li", [*report["notes"], *(f"Skipped: {each}" for each in report["skipped"])]),
    )


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()


def _each(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _table(table: Table, chosen: str) -> str:
    openings = {True: '<tr class="chosen">', False: "<tr>"}
    rows = "".join(f"{openings[row[0] == chosen]}{_each('td', row)}</tr>" for row in table.rows)
    return (
        f'<section class="card"><h2>{escape(table.title)}</h2><div class="scrolls" tabindex="0"><table>'
        f"<thead><tr>{_each('th', table.headings)}</tr></thead><tbody>{rows}</tbody></table></div></section>"
    )
