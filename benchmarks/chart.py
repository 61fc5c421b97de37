"""Measure held against budget on locomo, print the figures, and draw them as the README's chart."""

import argparse
from pathlib import Path

from commands import positive, require, run
from contenders import contender
from held import measure
from suites import SUITES

BUDGETS = (500, 1000, 2000, 4000, 8000)
# The background is the reader's, so each colour has a contrast of at least 4 with both white and near-black.
INK = "#757d87"
LINES = {
    "langchain": ("LangChain trim_messages", INK, "v"),
    "bm25": ("BM25", "#b8690f", "s"),
    "llamaindex": ("LlamaIndex Memory, MiniLM", "#1f8f6b", "D"),
    "product": ("Context Mode, no model", "#2f7be5", "o"),
}
LABEL_GAP = 0.055


def label_heights(ends: dict[str, float]) -> dict[str, float]:
    """Each label stands at its line's end, or just under the label above where the two would touch."""
    heights, ceiling = {}, 1.0
    for name in sorted(ends, key=lambda name: -ends[name]):
        heights[name] = min(ends[name], ceiling)
        ceiling = heights[name] - LABEL_GAP
    return heights


def draw(held: dict[str, list[float]], cases: int, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    colours = dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK
    )
    with rc_context({**colours, "font.size": 11, "svg.hashsalt": "held"}):
        figure = Figure(figsize=(8, 4.2))
        axes = figure.add_axes((0.08, 0.13, 0.58, 0.73), xscale="log", ylim=(0, 1))
        heights = label_heights({name: values[-1] for name, values in held.items()})
        for name, (label, colour, marker) in LINES.items():
            ours = name == "product"
            axes.plot(
                BUDGETS, held[name], color=colour, marker=marker, ms=5, lw=3 if ours else 1.5, clip_on=False
            )
            weight = "bold" if ours else "normal"
            axes.text(BUDGETS[-1] * 1.12, heights[name], label, color=colour, weight=weight, va="center")
        axes.set_xticks(BUDGETS, [f"{budget:,}" for budget in BUDGETS])
        axes.set_xlabel("Budget in tokens")
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.minorticks_off()
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="y", color=INK, alpha=0.25)
        axes.spines[["top", "right", "left"]].set_visible(False)
        figure.text(
            0.015, 0.95, "Share of a question's evidence that the prompt holds", size=13, weight="bold"
        )
        figure.text(0.015, 0.9, f"{cases} LoCoMo questions, each after months of chat")
        figure.savefig(path, transparent=True, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--every", type=positive, default=4, help="take each Nth question; default: 4")
    parser.add_argument("--out", type=Path, help="where to draw the chart, such as docs/held.svg")
    args = parser.parse_args()
    suite = SUITES["locomo"]
    require(args.data, suite.folders)
    held = {}
    for name in LINES:
        scores = [measure(suite, contender(name), args.data, budget, args.every) for budget in BUDGETS]
        held[name] = [score.held for score in scores]
        for budget, score in zip(BUDGETS, scores, strict=True):
            print(f"{name:11}budget {budget:4}  {score}", flush=True)
    if args.out:
        draw(held, scores[0].cases, args.out)


if __name__ == "__main__":
    run(main)
