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
from contextmode.snapshots.decoder import decoded
from contextmode.snapshots.encoder import Encoder
from contextmode.snapshots.paged import PAGE, Data, Page, Paged

Section = Sequence[Data]

_NUMBER = 4  # Bytes in a checksum or a length.


def joined(code: str, sections: Mapping[str, Section]) -> bytes:
    header = json.dumps([code, {name: len(parts) for name, parts in sections.items()}]).encode()
    parts = [header, *chain.from_iterable(sections.values())]
    parts.insert(0, array("I", [len(parts), *map(len, parts)]).tobytes())
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([checksum.to_bytes(_NUMBER), *parts])


def split(code: str, data: bytes) -> dict[str, Section]:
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


def restored(section: Section, records: Sequence[Record], given: Sequence[object] = ()) -> Any:
    """A section's object. `records` are the log's, and `given` take the place of those given to `Capture`."""
    lists, graph, *data = section
    decode = partial(_page, records=records)
    pages = [Page(each, decode) for each in data]
    long = [
        Paged([*map(pages.__getitem__, numbers)], [None] * length)
        for length, numbers in json.loads(zlib.decompress(lists))
    ]
    return decoded(graph, records, given, long)[0]


def _page(data: Data, records: Sequence[Record]) -> Sequence[Any]:
    try:
        return decoded(data, records)
    except Exception as error:
        raise Damaged("The session's snapshot is damaged. It is set aside, so try again.") from error


class _Encoded(NamedTuple):
    rows: Sequence[Any]
    cached: int
    """How many attributes the rows had. A page is encoded again once they have cached more."""
    data: Data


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
        pages: dict[int, tuple[int, Data]] = {}  # Two lists of the same rows share their pages.
        lists = []
        for long in self._graph.long:
            encoded = self._pages(long, known, now_known)
            lists.append([len(long), [pages.setdefault(id(each), (len(pages), each))[0] for each in encoded]])
        listed = zlib.compress(json.dumps(lists).encode(), 1)
        return [listed, self._graph.data(), *(data for _, data in pages.values())]

    def _pages(self, long: Paged, known: Known, now_known: Known) -> Iterator[Data]:
        for number, start in enumerate(range(0, len(long), PAGE)):
            slots = long.slots[start : start + PAGE]
            if all(each is None for each in slots) and not long.pages[number].is_read:
                yield long.pages[number].data
                continue
            rows = [*map(long.__getitem__, range(start, start + len(slots)))] if long.pages else slots
            cached = (
                sum(len(getattr(row, "__dict__", ())) for row in rows) if type(rows[0]).__dictoffset__ else 0
            )
            page = now_known.get(id(rows[0])) or known.get(id(rows[0]))
            if not (
                page
                and page.cached == cached
                and len(page.rows) == len(rows)
                and all(map(is_, page.rows, rows))
            ):
                encoder = Encoder((), self._number_of, paging=False)
                encoder.read(rows)
                page = _Encoded(rows, cached, encoder.data())
            now_known[id(rows[0])] = page
            yield page.data
