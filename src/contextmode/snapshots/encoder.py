"""Any graph of plain values and of the package's own objects, as JSON and some bytes.

Values are encoded a column at a time: the same field of many objects together. Loops then run in C, and
most columns are one constant. A column's node is a scalar or `[]` (the empty tuple) if all its values are
that, and otherwise a tag with its arguments. How many values it holds is known from the node above it.

Objects are numbered as they are met, so what is shared stays shared. One that can change is first noted
as an empty shell and filled later, which breaks every cycle. `decoder.py` takes the same steps in the same
order. Whatever is not understood raises `Unsupported`: nothing is ever left out or approximated.
"""

import json
import re
import zlib
from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from functools import cached_property, partial
from itertools import chain, compress, count, filterfalse, repeat
from operator import attrgetter, is_not
from typing import Any
from zoneinfo import ZoneInfo

from contextmode.records import Record
from contextmode.snapshots.classes import CACHES, ROWS, Unsupported, is_frozen, name_of, slots_of
from contextmode.snapshots.paged import PAGE, Paged

Node = Any

SHELLS: dict[str, Callable[[], Any]] = {
    "list": list,
    "set": set,
    "dict": dict,
    "Counter": Counter,
    "OrderedDict": OrderedDict,
    **{f"defaultdict {each.__name__}": partial(defaultdict, each) for each in (list, set, dict, int, float)},
}
COMMON = (
    b'["sorted",["spelled","datetime",["2026-01-01T00:00:00.000000+00:00"]]]],["expires_at",null,null],'
    b'["format",null,"chat"],["kind",null,"original"],["metadata",null,["frozen","records:Record",[["content",'
    b'["created_at",["message",["parent",["priority",null,null],["refs",null,[]],["role",["session",["id",'
    b'["shells","dict"]]],["shells","list"]]],["frozenset",["tuple",["packed","d",0,128],["user","assistant"]],'
    b'["named","entries:Entry","memory.talk:Said","memory.talk:Spoken","formats.view:View",null,[],[],[],[],0,0,'
    b'false,false,false,false,false,"",[],false,[],[],false,false,[],false,false,false]]],[16,["new",["records",'
    b'["plain",[16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31]]],[48,49,48,49,48,49,48,49,48,49,48,49]]],'
    b'["numbered",null,0,["plain",[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15]]],["numbered",["plain",["'
)
"""What pages tend to hold. The compressor starts from it, or a small page would be mostly this."""
_CONTAINERS = (list, set, dict, Counter, OrderedDict)
_SCALARS = frozenset({type(None), bool, int, float})
_LONG = 2000
"""From this length on, whole numbers are written as bytes, and strings are not looked at for repeats."""
_ABSENT = object()
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Encoder:
    """`given` are objects that the decoder will be handed too. `number_of` finds a record in its table.

    With `paging`, long lists of rows are only copied, to `long`. Without, what is encoded is itself a page.
    """

    def __init__(
        self, given: Sequence[object], number_of: Callable[[Record], int | None], *, paging: bool
    ) -> None:
        self.long: list[list[Any] | Paged] = []
        self._number_of, self._paging = number_of, paging
        self._objects: list[Any] = []  # Also keeps them alive, so that no id is used twice.
        self._numbers: dict[int | str, int] = {}  # Strings by value, all else by id.
        self._shells: deque[list[Any]] = deque()
        self._nodes: list[Node] = []
        self._binary = bytearray()
        self._note(given, map(id, given))

    def read(self, values: Sequence[Any]) -> None:
        """Take a copy of the values and of all that they refer to. They may change afterwards."""
        self._nodes += [len(values), self._column(values)]
        while self._shells:
            self._nodes.append(self._contents(self._shells.popleft()))
        self._objects, self._numbers = [], {}

    def data(self) -> bytes:
        """Call it once: it lets go of the copy as it goes."""
        # Setting up the usual tables takes longer than compressing a page.
        level, memory = (1, 8) if self._paging else (4, 4)
        packer = zlib.compressobj(level, wbits=-15, memLevel=memory, zdict=COMMON)
        text, self._nodes = _to_json(self._nodes).encode("utf-8", "surrogatepass"), []
        parts = [packer.compress(text + b"\0"), packer.compress(self._binary), packer.flush()]
        self._binary.clear()
        return b"".join(parts)

    def _note(self, objects: Iterable[Any], keys: Iterable[int | str]) -> None:
        self._numbers.update(zip(keys, count(len(self._objects))))
        self._objects += objects

    def _column(self, values: Sequence[Any]) -> Node:
        kinds = set(map(type, values))
        if kinds <= _SCALARS:
            return self._scalars(values, kinds)
        if len(kinds) > 1:
            return self._sorted(values, map(type, values), self._column)
        if str in kinds and len(values) >= _LONG:
            return ["plain", list(values)]
        keys = values if str in kinds else [*map(id, values)]
        distinct = dict(zip(keys, values, strict=True))
        if len(distinct) == 1 and (
            values[0] == () if tuple in kinds else str in kinds and len(values[0]) < 12
        ):
            return [] if tuple in kinds else values[0]
        new = [*filterfalse(self._numbers.__contains__, distinct)]
        objects = [*map(distinct.__getitem__, new)]
        node = self._new(objects) if new else None
        self._note(objects, new)
        if len(new) == len(values):
            return ["new", node]
        return ["numbered", node, len(new), self._scalars([*map(self._numbers.__getitem__, keys)], {int})]

    def _scalars(self, values: Sequence[Any], kinds: Collection[type]) -> Node:
        if not values:
            return None
        if len(kinds) == 1 and values.count(values[0]) == len(values):
            return values[0]
        if kinds == {float} or (kinds == {int} and len(values) >= _LONG):
            with suppress(OverflowError):
                return ["packed", *self._attached(array("i" if int in kinds else "d", values))]
        return ["plain", list(values)]

    def _attached(self, *arrays: "array[Any]") -> tuple[str, int, int]:
        start = len(self._binary)
        for numbers in arrays:
            self._binary += numbers
        return arrays[0].typecode, start, len(self._binary)

    def _sorted(
        self, values: Sequence[Any], sorts: Iterable[Any], encode: Callable[[list[Any]], Node]
    ) -> Node:
        """The values of each sort together."""
        sorts = list(sorts)
        numbers = dict(zip(dict.fromkeys(sorts), count()))
        if len(numbers) == 1:
            return encode(list(values))
        tags = [*map(numbers.__getitem__, sorts)]
        groups = [encode([*compress(values, map(tag.__eq__, tags))]) for tag in numbers.values()]
        return ["sorted", self._scalars(tags, {int}), groups]

    def _flat(self, groups: Sequence[Collection[Any]]) -> list[Node]:
        return [self._scalars([*map(len, groups)], {int}), self._column([*chain.from_iterable(groups)])]

    def _new(self, objects: list[Any]) -> Node:
        """Distinct objects of one type, which have not been met before."""
        kind: type = type(objects[0])
        if kind is str:
            return ["plain", objects]
        if kind in (tuple, frozenset):
            return [kind.__name__, *self._flat(objects)]
        if kind in (list, Paged):
            return self._sorted(objects, map(self._is_long, objects), self._lists)
        if kind in _CONTAINERS:
            return self._shell(objects, kind.__name__)
        if kind is defaultdict:
            return self._sorted(objects, map(attrgetter("default_factory"), objects), self._defaultdicts)
        if kind is array:
            return self._sorted(objects, map(attrgetter("typecode"), objects), self._arrays)
        if spelled := _SPELLED.get(kind):
            return ["spelled", kind.__name__, [*map(spelled, objects)]]
        if kind is Record:
            return self._sorted(objects, (self._number_of(each) is None for each in objects), self._records)
        return self._instances(objects)

    def _is_long(self, items: Sequence[Any]) -> bool:
        return type(items) is Paged or (self._paging and len(items) > PAGE and type(items[0]) in ROWS)

    def _lists(self, lists: list[Any]) -> Node:
        if not self._is_long(lists[0]):
            return self._shell(lists, "list")
        if not self._paging or any(
            type(each) is list and not all(map(is_not, each, repeat(None))) for each in lists
        ):
            raise Unsupported("A list cannot be kept in pages.")
        self.long += [each.copy() for each in lists]
        return ["paged", len(self.long) - len(lists)]

    def _defaultdicts(self, objects: list[Any]) -> Node:
        factory = objects[0].default_factory
        name = f"defaultdict {getattr(factory, '__name__', '')}"
        if name not in SHELLS or SHELLS[name]().default_factory is not factory:
            raise Unsupported(f"A snapshot cannot hold a defaultdict of {factory!r}.")
        return self._shell(objects, name)

    def _arrays(self, arrays: list[Any]) -> Node:
        return ["arrays", self._scalars([*map(len, arrays)], {int}), *self._attached(*arrays)]

    def _records(self, records: list[Record]) -> Node:
        numbers = [*map(self._number_of, records)]
        if numbers[0] is None:
            return self._instances(records)
        # Their messages and texts come with them, so that no page holds a second copy.
        self._note(messages := [each.message for each in records], map(id, messages))
        self._note(texts := [each.content for each in records], texts)
        return ["records", numbers]

    def _instances(self, objects: list[Any]) -> Node:
        kind: type = type(objects[0])
        name = name_of(kind)
        if isinstance(objects[0], tuple):
            return ["named", name, [*map(self._column, zip(*objects, strict=True))]]
        if is_frozen(kind):
            return ["frozen", name, self._attributes(objects)]
        if not (self._paging or kind in ROWS):
            raise Unsupported(f"A row refers to a {name}, which may change or be shared.")
        return self._shell(objects, name)

    def _shell(self, objects: list[Any], name: str) -> Node:
        self._shells.append(objects)
        return ["shells", name]

    def _contents(self, objects: list[Any]) -> Node:
        if isinstance(objects[0], dict):
            return [
                *self._flat(objects),
                self._column([*chain.from_iterable(map(type(objects[0]).values, objects))]),
            ]
        return self._flat(objects) if isinstance(objects[0], list | set) else self._attributes(objects)

    def _attributes(self, objects: list[Any]) -> Node:
        """For each name, which of the objects have it (None if all do), and their values."""
        kind: type = type(objects[0])
        columns = {name: [*map(getattr, objects, repeat(name), repeat(_ABSENT))] for name in slots_of(kind)}
        if kind.__dictoffset__:
            dicts = [vars(each).copy() for each in objects]  # Another thread may be caching a property.
            for name in dict.fromkeys(chain.from_iterable(dicts)):
                columns[name] = [*map(dict.get, dicts, repeat(name), repeat(_ABSENT))]
        nodes = []
        for name, values in columns.items():
            holders = [*compress(count(), map(is_not, values, repeat(_ABSENT)))]
            values = [*map(values.__getitem__, holders)]
            if name in CACHES.get(kind, ()):
                if isinstance(getattr(kind, name, None), cached_property):
                    continue
                values = [type(each)() for each in values]
            nodes.append([name, holders if len(holders) < len(objects) else None, self._column(values)])
        return nodes


def _moment(moment: datetime) -> str:
    """Any other kind of zone becomes its offset, as it does in the log."""
    zone = moment.tzinfo.key if isinstance(moment.tzinfo, ZoneInfo) else ""
    return f"{moment.isoformat()} {zone} {moment.fold}" if zone or moment.fold else moment.isoformat()


_SPELLED: dict[type, Callable[[Any], Any]] = {
    datetime: _moment,
    date: date.toordinal,
    timedelta: attrgetter("days", "seconds", "microseconds"),
    timezone: lambda zone: zone.utcoffset(None).total_seconds(),
    ZoneInfo: attrgetter("key"),
    range: attrgetter("start", "stop", "step"),
    bytes: bytes.hex,
    re.Pattern: attrgetter("pattern", "flags"),
}
