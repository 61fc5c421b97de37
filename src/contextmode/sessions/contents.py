"""A session's records, and the ways to find them. All of it follows from the records and the head alone."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from contextmode.records import ROOT, Record
from contextmode.state.sizes import record_bytes

RETRY_KEY = "idempotency_key"
"""Where in a record's metadata the key of `add` is kept."""
PLACED = "placed"
"""In the metadata of a system record whose messages stand in mid-conversation."""
SHARED = "forgetting shared"
"""The role of the record that says that all of the user's sessions have been told of a forgetting."""
APPLIED_KINDS = ("fact", "summary")

_BYTES_INDEXED = 100


class Branch(NamedTuple):
    """A line of messages: the log's first `shared`, then others, which need not be stored yet."""

    shared: int
    rest: Sequence[Record] = ()


class _Numbered(Mapping[str, Record]):
    """Records by some name. Only their numbers are held, so that a snapshot's stay undecoded until needed."""

    def __init__(self, numbers: dict[str, int], records: Sequence[Record]) -> None:
        self._numbers, self._records = numbers, records

    def __getitem__(self, name: str) -> Record:
        return self._records[self._numbers[name]]

    def __contains__(self, name: object) -> bool:
        return name in self._numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)


class Contents:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.numbers: dict[str, int] = {}
        """Each record's index in `records`, by its id."""
        self.tables: tuple[list[Record], list[Record]] = [], []
        """The messages, and the derived records. Kept apart, a snapshot's messages can be decoded alone."""
        self.places = array("i")
        """For each of `records`, twice its index in its table, plus one if it is derived."""
        self.format: str | None = None
        """That of its first message."""
        self.chain: list[Record] = []
        """The messages from the first to the head."""
        self.applied: list[Record] = []
        """The derived records that change a fold, in order of arrival."""
        self.steps: dict[str, int] = {}
        """For each model, by how many steps its reported usage has lowered the budget."""
        self.extracted: list[str] = []
        """The messages up to which an extractor has read."""
        self.prompts: dict[str, Record] = {}
        """The record of each agent's latest prompt."""
        self.systems: dict[str, Record] = {}
        """Each agent's latest system prompt. It is the application's, so a fork does not take it back."""
        self.placed: dict[tuple[str, str], Record] = {}
        """The latest record of system messages in mid-conversation, by agent and the message before."""
        self.shared: set[str] = set()
        """The sources of the forgettings that have been passed on from here, or that were passed to here."""
        self.vectors: list[Record] = []
        self.characters = 0
        """In the records' texts."""
        self.held = 0
        """About how many bytes the records take."""
        self._keys: dict[str, int] = {}
        # These go by a record's number. Their last item, at -1, stands for the root.
        self._depths = array("i", [0])
        self._anchored = array("i", [-1])
        """A message's latest derived record, and for a derived record the one before it. Or else -1."""

    @property
    def head(self) -> str:
        return self.chain[-1].id if self.chain else ROOT

    @property
    def by_id(self) -> Mapping[str, Record]:
        return _Numbered(self.numbers, self.records)

    @property
    def keyed(self) -> Mapping[str, Record]:
        return _Numbered(self._keys, self.records)

    def depth(self, id: str) -> int | None:
        """How many messages lead up to and include one, if it is on the way to the head."""
        if id == ROOT:
            return 0
        depth = self._depth_anywhere(id) if id in self.numbers else 0
        return depth if 0 < depth <= len(self.chain) and self.chain[depth - 1].id == id else None

    def branch(self, head: str) -> Branch:
        rest = []
        while (shared := self.depth(head)) is None:
            rest.append(self.records[self.numbers[head]])
            head = rest[-1].parent
        return Branch(shared, rest[::-1])

    def line(self, branch: Branch) -> list[Record]:
        return [*self.chain[: branch.shared], *branch.rest]

    def head_of(self, branch: Branch) -> str:
        if branch.rest:
            return branch.rest[-1].id
        return self.chain[branch.shared - 1].id if branch.shared else ROOT

    def anchored(self, id: str) -> Sequence[Record]:
        """The derived records at a message, in order of arrival."""
        number = -1 if id == ROOT else self.numbers.get(id)
        if number is None or (id != ROOT and not self._depths[number]):
            return ()
        found = []
        while (number := self._anchored[number]) >= 0:
            found.append(self.records[number])
        return found[::-1]

    def _depth_anywhere(self, id: str) -> int:
        """Of a message on any branch."""
        return 0 if id == ROOT else self._depths[self.numbers[id]]

    def _index(self, record: Record) -> None:
        """Raises `KeyError` unless its parent is one of the messages."""
        parent = -1 if record.parent == ROOT else self.numbers[record.parent]
        if parent >= 0 and not self._depths[parent]:
            raise KeyError(record.parent)
        number, noted = len(self.records), record.metadata
        self.records.append(record)
        is_derived = not record.chained
        self.places.append(2 * len(self.tables[is_derived]) + is_derived)
        self.tables[is_derived].append(record)
        self.characters += len(record.content)
        self.held += _BYTES_INDEXED + record_bytes(record)
        if RETRY_KEY in noted:
            self._keys[noted[RETRY_KEY]] = number
        if not is_derived:
            self._depths.insert(number, self._depths[parent] + 1)
            self._anchored.insert(
                number, self._anchored[self.numbers[record.id]] if record.id in self.numbers else -1
            )
            self.format = self.format or record.format
        else:
            self._depths.insert(number, 0)
            self._anchored.insert(number, self._anchored[parent])
            self._anchored[parent] = number
            self._index_derived(record)
        self.numbers[record.id] = number

    def _index_derived(self, record: Record) -> None:
        noted = record.metadata
        if record.kind in APPLIED_KINDS:
            self.applied.append(record)
            self.shared.update([noted["request"]] if noted.get("copy") else ())
        elif record.kind == "system" and PLACED in noted:
            self.placed[noted["agent"], record.parent] = record
        elif record.kind == "system":
            self.systems[noted.get("agent", "")] = record
        elif record.role == "prompt":
            self.prompts[noted.get("agent", "")] = record
        elif record.role == "vectors":
            self.vectors.append(record)
        elif record.role == "extractor":
            self.extracted.append(record.refs[0])
        elif record.role == SHARED:
            self.shared.update(record.refs)
        elif record.kind == "usage" and "steps" in noted:
            model = noted["calibrates"]
            self.steps[model] = max(self.steps.get(model, 0), noted["steps"])
