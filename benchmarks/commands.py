"""What the scripts' command lines share: checks of their arguments, and failures told in one line."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable
from pathlib import Path

from contextmode import ContextModeError

MINILM = "Xenova/all-MiniLM-L6-v2"


def positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def require(data: Path, folders: Iterable[str]) -> None:
    if missing := [folder for folder in dict.fromkeys(folders) if not any((data / folder).glob("*"))]:
        raise SystemExit(
            f"Missing or empty in {data}: {', '.join(missing)}. "
            "docs/benchmarks.md says what goes in each folder and where it comes from."
        )


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except ModuleNotFoundError as error:
        raise SystemExit(
            f"{error}. Install what the benchmarks need: pip install --group benchmarks"
        ) from None
    except (ContextModeError, OSError) as error:
        raise SystemExit(str(error)) from None
