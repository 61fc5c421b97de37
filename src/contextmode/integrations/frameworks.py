"""Says how to install a framework that an integration cannot import."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(requirement: str) -> Iterator[None]:
    """The error keeps its type, so a program can still treat the import as optional."""
    try:
        yield
    except ImportError as error:
        remedy = f'This integration needs its framework: pip install "{requirement}"'
        raise type(error)(f"{error}. {remedy}", name=error.name) from error
