"""How fast the machine is just now. A shared one can halve its speed from one minute to the next."""

from statistics import median
from timeit import repeat


def pace() -> str:
    """The time of a fixed loop, to print beside a measured time."""
    times = repeat(lambda: [str(number).split("1") for number in range(10_000)], number=1, repeat=9)
    return f"pace {1000 * median(times):.1f}"
