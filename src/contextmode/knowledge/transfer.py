"""Taking the documents out of one database and putting them into another. Vectors are made anew there."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from contextmode.knowledge.base import open_shelf
from contextmode.stores.export import Document
from contextmode.stores.failures import NotCreated
from contextmode.stores.urls import REDIS, scheme_of


def can_hold_documents(location: str) -> bool:
    return scheme_of(location) not in REDIS


def export_documents(location: str) -> Iterator[Document]:
    if not can_hold_documents(location):
        return
    try:
        shelf = open_shelf(location, create=False)
    except NotCreated:
        return
    with closing(shelf):
        yield from (Document(source, shelf.passages(source)) for source in shelf.sources())


def has_documents(location: str) -> bool:
    """Knowledge of a newer version is an error."""
    return next(export_documents(location), None) is not None


def import_documents(location: str, documents: Iterable[Document]) -> None:
    with closing(open_shelf(location, create=True)) as shelf:
        shelf.put(dict(documents))
