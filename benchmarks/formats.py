"""Replay the airline and coding logs in each format, and check every prompt as its provider would.

python benchmarks/formats.py --data DATA [tau] [coding]
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

import suites

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from replays import SETUPS, replayed

BUDGETS = {"tau": (2200, 3000, 4500), "coding": (4000, 12_000, 32_000)}


def logs(name: str, data: Path) -> list[list[dict]]:
    if name == "tau":
        return [run["traj"] for run in suites.read(data / "tau/gpt-4o-airline.json")]
    *_, last = suites.coding(data)
    return [last.messages]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=[*BUDGETS], help="tau or coding")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--budgets", type=int, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="replay only each Nth conversation")
    options = parser.parse_args()
    refused = 0
    for name in options.logs:
        conversations = logs(name, options.data)[:: options.every]
        for setup in SETUPS:
            for budget in options.budgets or BUDGETS[name]:
                verdicts = Counter(
                    re.sub(r"\[\d+\]", "", verdict)
                    for log in conversations
                    for _, verdict in replayed(setup, log, budget)
                )
                print(f"{name:7} {setup:26} {budget:6}  {dict(verdicts)}", flush=True)
                refused += verdicts.total() - verdicts["valid"] - verdicts["too small"]
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
