"""A snapshot's bytes: named sections, each one graph of objects.

A section is a list of parts. The first says which pages its long lists have, the second is the rest of the
graph, and the others are the pages. A checksum covers it all, since a page is decoded only when it is needed.
"""

import json
import zlib
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from operator import is_
from typing import Any, NamedTuple

from contextmode.records import Record
from contextmode.snapshots import Damaged
from contextmode.snapshots.decoder import Tables, decoded
from contextmode.snapshots.encoder import Encoder
from contextmode.snapshots.paged import PAGE, Data, Paged, Pages

Section = Sequence[Data]

_NUMBER = 4  # Bytes in a checksum or a length.


def packed(code: str, sections: Mapping[str, Section]) -> list[Data]:
    """The snapshot's bytes, in parts: to join them would take as much memory again."""
    header = json.dumps([code, {name: len(parts) for name, parts in sections.items()}]).encode()
    parts: list[Data] = [header, *chain.from_iterable(sections.values())]
    parts.insert(0, array("I", [len(parts), *map(len, parts)]).tobytes())
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return [checksum.to_bytes(_NUMBER), *parts]


def split(code: str, data: bytes | bytearray) -> dict[str, Section]:
    """The sections, or none if the data is damaged or from other code."""
    view = memoryview(data)[_NUMBER:]
    if not view or zlib.crc32(view) != int.from_bytes(data[:_NUMBER]):
        return {}
    start = _NUMBER * (1 + view[:_NUMBER].cast("I")[0])
    ends = accumulate(view[_NUMBER:start].cast("I"), initial=start)
    header, *parts = (view[first:last] for first, last in pairwise(ends))
    writer, counts = json.loads(bytes(header))
    spans = pairwise(accumulate(counts.values(), initial=0))
    return {name: parts[slice(*span)] for name, span in zip(counts, spans, strict=True) if writer == code}


def restored(section: Section, tables: Tables = (), given: Sequence[object] = ()) -> tuple[Any, Pages]:
    """A section's object, and its pages. `given` take the place of those that were given to `Capture`."""
    lists, graph, *data = section
    pages = Pages(data, partial(_page, tables=tables))
    long = [Paged(pages, numbers, [None] * length) for length, numbers in json.loads(zlib.decompress(lists))]
    return decoded(graph, tables, given, long)[0], pages


def _page(data: Data, tables: Tables) -> Sequence[Any]:
    try:
        return decoded(data, tables)
    except Exception as error:
        raise Damaged("The session's snapshot is damaged. It is set aside, so try again.") from error


class _Encoded(NamedTuple):
    rows: Sequence[Any]
    cached: int
    """How many attributes the rows had. A page is encoded again once they have cached more."""
    data: Data

    def holds(self, rows: Sequence[Any], cached: int) -> bool:
        return (len(rows), cached) == (len(self.rows), self.cached) and all(map(is_, rows, self.rows))


Known = dict[int, _Encoded]
"""The pages that were encoded the last time, by the id of their first row."""


class Capture:
    """An object as it stands. Making this needs it to stand still for a moment, and `section` does not."""

    def __init__(
        self, value: Any, number_of: Callable[[Record], int | None], given: Sequence[object] = ()
    ) -> None:
        self._number_of = number_of
        self._graph = Encoder(given, number_of, paging=True)
        self._graph.read([value])

    def section(self, known: Known, now_known: Known) -> Section:
        """Only the pages that are new or have changed are encoded."""
        graph = self._graph.data()
        pages: dict[int, tuple[int, Data]] = {}  # Two lists of the same rows share their pages.
        lists = []
        for long in self._graph.long:
            encoded = self._pages(long, known, now_known)
            lists.append([len(long), [pages.setdefault(id(each), (len(pages), each))[0] for each in encoded]])
        listed = zlib.compress(json.dumps(lists).encode(), 1)
        return [listed, graph, *(data for _, data in pages.values())]

    def _pages(self, long: Sequence[Any], known: Known, now_known: Known) -> Iterator[Data]:
        for number, start in enumerate(range(0, len(long), PAGE)):
            if isinstance(long, Paged) and (data := long.undecoded(number)):
                yield data
                continue
            rows = tuple(long[start : start + PAGE])
            cached = (
                sum(len(getattr(row, "__dict__", ())) for row in rows) if hasattr(rows[0], "__dict__") else 0
            )
            page = now_known.get(id(rows[0])) or known.get(id(rows[0]))
            if not (page and page.holds(rows, cached)):
                encoder = Encoder((), self._number_of, paging=False)
                encoder.read(rows)
                page = _Encoded(rows, cached, encoder.data())
            now_known[id(rows[0])] = page
            yield page.data
