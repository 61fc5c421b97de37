"""Run the scripts that need only the data, one after another. docs/benchmarks.md describes them."""

import argparse
import subprocess
import sys
from pathlib import Path

from commands import MINILM, require

SUITE_FOLDERS = (
    "everyday prefeval locomo beam memdaily sgd crosswoz tau coding agents observed "
    "kdconv cast xquad obliqa stard mtrag"
)

# Each name's data folders, then its commands. Those that read data are given --data.
BENCHMARKS = {
    "held": (
        SUITE_FOLDERS,
        [
            "held.py --using product langchain bm25",
            "held.py edits coding --using full",
            *(f"held.py locomo beam memdaily --mode {mode}" for mode in ("retrieval", "structured")),
        ],
    ),
    "embeddings": (
        "locomo beam obliqa stard prefeval mtrag cast xquad",
        [
            f"held.py locomo pasted clauses mtrag cast --embedder {MINILM}",
            "held.py locomo beam --using llamaindex",
            "held.py locomo --using llamaindex-defaults",
        ],
    ),
    "chart": ("locomo", ["chart.py"]),
    "weights": ("locomo beam memdaily kdconv", ["weights.py --half"]),
    "speed": ("locomo beam kdconv", ["speed.py"]),
    "sessions": ("locomo", ["sessions.py user", "sessions.py recall"]),
    "knowledge": (
        "xquad locomo kdconv obliqa stard",
        [f"knowledge.py {measure}" for measure in ("quality", "untitled", "summaries", "speed", "pasted")],
    ),
    "entities": ("entities locomo kdconv", ["entities.py"]),
    "formats": ("tau coding", ["formats.py"]),
    "reading": ("", ["reading.py"]),
    "proxy": ("", ["proxy.py", "proxy_load.py leaving", "proxy_load.py first-read"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(BENCHMARKS)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    args = parser.parse_args()
    names = args.names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"unknown benchmark {unknown[0]!r}: choose from {', '.join(BENCHMARKS)}")
    require(args.data, [folder for name in names for folder in BENCHMARKS[name][0].split()])
    failed = []
    for name in names:
        folders, commands = BENCHMARKS[name]
        for command in commands:
            script, *arguments = command.split() + (["--data", str(args.data)] if folders else [])
            print(f"\n$ python benchmarks/{script}", *arguments, flush=True)
            if subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments]).returncode:
                failed.append(command)
    if failed:
        raise SystemExit(f"\nFailed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
