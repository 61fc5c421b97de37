"""What became of each message in a prompt. The page tells a stub from a summary, which `explain` does not."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from contextmode.compose.sections import SECTIONS
from contextmode.compose.trace import Fate, Trace

LEFT_OUT = "left out"
_STUBS = "calls"


class Run(NamedTuple):
    start: int
    stop: int
    fate: str


def fates_of(trace: Trace) -> list[Fate]:
    """Indexed by position, so without the system messages."""
    fates = [fate for fate in trace.fates() if fate.role != "system"]
    for position, name in _touched(trace).items():
        fates[position] = fates[position]._replace(fate=name)
    return fates


def runs_of(trace: Trace) -> Iterator[Run]:
    """The same without reasons, and quickly. A message has the fate of the first run that holds it."""
    touched = sorted(_touched(trace).items())
    for (_, fate), group in groupby(enumerate(touched), lambda pair: (pair[1][0] - pair[0], pair[1][1])):
        positions = [position for _, (position, _) in group]
        yield Run(positions[0], positions[-1] + 1, fate)
    yield Run(0, trace.summarised, "summarised")
    yield Run(0, trace.length, LEFT_OUT)


def _touched(trace: Trace) -> dict[int, str]:
    lines = sorted(trace.lines, key=lambda line: SECTIONS[line.part].fate == "recalled")
    quoted = {
        line.position: "stub" if line.part == _STUBS else SECTIONS[line.part].fate
        for line in lines
        if line.position is not None and 0 <= line.position < trace.length
    }
    return quoted | {position: "shortened" if cut else "kept" for position, cut in trace.shown.items()}
