"""Taking the documents out of one database and putting them into another. Vectors are made anew there."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

from contextmode.knowledge.base import open_shelf
from contextmode.knowledge.shelf import Shelf
from contextmode.passages import Passage
from contextmode.stores.export import Document
from contextmode.stores.failures import NotCreated
from contextmode.stores.owners import Owner
from contextmode.stores.urls import REDIS, scheme_of


def can_hold_documents(location: str) -> bool:
    return scheme_of(location) not in REDIS


def existing_shelf(location: str) -> Shelf | None:
    try:
        return open_shelf(location, create=False) if can_hold_documents(location) else None
    except NotCreated:
        return None


def export_documents(
    location: str, is_wanted: Callable[[Owner], bool] = lambda _: True
) -> Iterator[Document]:
    if shelf := existing_shelf(location):
        with closing(shelf):
            for own in map(shelf.of, filter(is_wanted, shelf.owners())):
                yield from (Document(source, own.passages(source), own.owner) for source in own.sources())


def has_documents(location: str) -> bool:
    """Knowledge of a newer version is an error."""
    return next(export_documents(location), None) is not None


def import_documents(location: str, documents: Iterable[Document]) -> None:
    by_owner: dict[Owner, dict[str, Sequence[Passage]]] = {}
    for source, passages, owner in documents:
        by_owner.setdefault(owner, {})[source] = passages
    with closing(open_shelf(location, create=True)) as shelf:
        for owner, own in by_owner.items():
            shelf.of(owner).put(own)
