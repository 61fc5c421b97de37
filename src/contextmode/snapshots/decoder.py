"""Reads what `encoder.py` wrote. It calls no constructor or other function that the data names.

Instances are made bare and given their attributes, and only of the classes that `classes.py` allows.
"""

import json
import re
import zlib
from array import array
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta, timezone
from itertools import accumulate, pairwise, repeat, starmap
from operator import attrgetter, setitem
from typing import Any
from zoneinfo import ZoneInfo

from contextmode.records import Record
from contextmode.snapshots.classes import class_named, slots_of
from contextmode.snapshots.encoder import COMMON, SHELLS, Node
from contextmode.snapshots.paged import Data, Paged

Tables = Sequence[Sequence[Record]]
"""A log's records. They are numbered across: the first of each table, then the second of each."""

_run: Callable[[Iterator[Any]], None] = deque(maxlen=0).extend
_from_json = json.JSONDecoder().raw_decode


def expanded(data: Data) -> bytes:
    return zlib.decompressobj(wbits=-15, zdict=COMMON).decompress(data)


def decoded(
    data: Data, tables: Tables, given: Sequence[object] = (), long: Sequence[Paged] = ()
) -> list[Any]:
    text, _, binary = expanded(data).partition(b"\0")
    count, first, *contents = _from_json(text.decode("utf-8", "surrogatepass"))[0]
    decoder = _Decoder(binary, tables, given, long)
    values = decoder.column(first, count)
    for node in contents:
        decoder.fill(node)
    return values


class _Decoder:
    def __init__(self, binary: bytes, tables: Tables, given: Sequence[object], long: Sequence[Paged]) -> None:
        self._binary, self._tables, self._long = binary, tables, long
        self._objects: list[Any] = [*given]
        self._unfilled: deque[list[Any]] = deque()

    def column(self, node: Node, count: int) -> list[Any]:
        if type(node) is not list:
            return [node] * count
        return _READERS[node[0]](self, count, *node[1:]) if node else [()] * count

    def fill(self, node: Node) -> None:
        shells = self._unfilled.popleft()
        if isinstance(shells[0], dict):
            parts = self._parts(node[0], len(shells))
            keys, values = self.column(node[1], parts[-1].stop), self.column(node[2], parts[-1].stop)
            update = dict.update if type(shells[0]) is dict else _set_each
            _run(map(update, shells, map(zip, map(keys.__getitem__, parts), map(values.__getitem__, parts))))
        elif isinstance(shells[0], list | set):
            add = list.extend if type(shells[0]) is list else set.update
            _run(map(add, shells, self._groups(len(shells), *node)))
        else:
            self._set(shells, node)

    def _parts(self, lengths: Node, count: int) -> list[slice]:
        return [*starmap(slice, pairwise(accumulate(self.column(lengths, count), initial=0)))]

    def _groups(self, count: int, lengths: Node, items: Node) -> Iterator[list[Any]]:
        parts = self._parts(lengths, count)
        return map(self.column(items, parts[-1].stop).__getitem__, parts)

    def _set(self, objects: list[Any], attributes: Node) -> None:
        kind: type = type(objects[0])
        slots = slots_of(kind)
        for name, holders, node in attributes:
            owners = objects if holders is None else [*map(objects.__getitem__, holders)]
            values = self.column(node, len(owners))
            if name in slots:
                _run(map(slots[name].__set__, owners, values))
            else:
                _run(map(setitem, map(attrgetter("__dict__"), owners), repeat(name), values))

    def _new(self, count: int, node: Node) -> list[Any]:
        objects = self.column(node, count)
        self._objects += objects
        return objects

    def _numbered(self, count: int, node: Node, new: int, numbers: Node) -> list[Any]:
        if new:
            self._new(new, node)
        return [*map(self._objects.__getitem__, self.column(numbers, count))]

    def _sorted(self, count: int, node: Node, groups: list[Node]) -> list[Any]:
        tags = self.column(node, count)
        sources = [iter(self.column(group, tags.count(tag))) for tag, group in enumerate(groups)]
        return [*map(next, map(sources.__getitem__, tags))]

    def _arrays(self, count: int, lengths: Node, code: str, start: int, stop: int) -> list[Any]:
        return [*map(array(code, self._binary[start:stop]).__getitem__, self._parts(lengths, count))]

    def _records(self, _: int, numbers: list[int]) -> list[Any]:
        tables = self._tables
        records = [tables[number % len(tables)][number // len(tables)] for number in numbers]
        self._objects += [each.message for each in records]
        self._objects += [each.content for each in records]
        return records

    def _named(self, count: int, name: str, fields: list[Node]) -> list[Any]:
        columns = [self.column(field, count) for field in fields]
        return [*map(tuple.__new__, repeat(class_named(name)), zip(*columns, strict=True))]

    def _frozen(self, count: int, name: str, attributes: Node) -> list[Any]:
        objects: list[Any] = [*map(object.__new__, repeat(class_named(name), count))]
        self._set(objects, attributes)
        return objects

    def _shells(self, count: int, name: str) -> list[Any]:
        if name in SHELLS:
            shells = [*starmap(SHELLS[name], repeat((), count))]
        else:
            shells = [*map(object.__new__, repeat(class_named(name), count))]
        self._unfilled.append(shells)
        return shells


def _set_each(mapping: Any, pairs: Iterator[tuple[Any, Any]]) -> None:
    """A `Counter` would count the pairs, and an `OrderedDict` keeps an order of its own."""
    _run(starmap(mapping.__setitem__, pairs))


def _moment(text: str) -> datetime:
    if " " not in text:
        return datetime.fromisoformat(text)
    spelled, zone, fold = text.split(" ")
    moment = datetime.fromisoformat(spelled)
    return moment.replace(tzinfo=ZoneInfo(zone) if zone else moment.tzinfo, fold=int(fold))


_SPELLED: dict[str, Callable[[Any], Any]] = {
    "datetime": _moment,
    "date": date.fromordinal,
    "timedelta": lambda parts: timedelta(*parts),
    "timezone": lambda seconds: timezone(timedelta(seconds=seconds)),
    "ZoneInfo": ZoneInfo,
    "range": lambda parts: range(*parts),
    "bytes": bytes.fromhex,
    "Pattern": lambda parts: re.compile(*parts),
}
_READERS: dict[str, Callable[..., list[Any]]] = {
    "plain": lambda _, __, values: values,
    "packed": lambda self, _, code, start, stop: array(code, self._binary[start:stop]).tolist(),
    "spelled": lambda _, __, name, values: [*map(_SPELLED[name], values)],
    "tuple": lambda self, count, *flat: [*map(tuple, self._groups(count, *flat))],
    "frozenset": lambda self, count, *flat: [*map(frozenset, self._groups(count, *flat))],
    "paged": lambda self, count, first: self._long[first : first + count],
    "new": _Decoder._new,
    "numbered": _Decoder._numbered,
    "sorted": _Decoder._sorted,
    "arrays": _Decoder._arrays,
    "records": _Decoder._records,
    "named": _Decoder._named,
    "frozen": _Decoder._frozen,
    "shells": _Decoder._shells,
}
