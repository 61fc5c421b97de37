"""JSON made smaller and still JSON: compacted, then its long strings cut, then its values dropped."""

import json
import re
from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from contextmode.text.shorten.ids import Number, is_id, looks_like_id
from contextmode.text.shorten.lines import Excerpt, reports_failure
from contextmode.text.shorten.room import Room

_ID, _CODE, _SHORT, _LONG = range(4)
"""What a value is worth, most first."""

_SHORTEST_CUT = 80
_LONGEST_WHOLE = 120
_DEEPEST = 40
_IS_CODE = re.compile(r"[A-Z]{2,4}|\d\d?:\d\d\S{0,12}").fullmatch
_quoted = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(slots=True)
class _Node:
    key: str
    """Its own key, or for an array's item, the array's."""
    value: Any
    parent: "_Node | None" = None
    path: tuple[int, ...] = ()
    item: int = 0
    """How far down an array it stands. Earlier items go first, so that they are shown whole."""
    worth: int = _SHORT
    rank: int = 0
    """It is shown once this many values are."""
    children: list["_Node"] = field(default_factory=list)
    excerpt: Excerpt | None = None


def shortened_json(value: Any, room: Room, handle: str) -> str | None:
    """None if no value at all fits."""
    tree = _Tree(value, room, handle)
    everything = len(tree.nodes)
    longest = max((len(node.value) for node in tree.nodes if _is_long(node.value)), default=0)
    longest = max(_SHORTEST_CUT, min(longest, room.characters))
    if whole := room.most(lambda size: tree.text(everything, size), _SHORTEST_CUT, longest):
        return whole
    ids = sum(node.worth == _ID for node in tree.nodes)
    if ids > room.tokens // 3:  # Most ids must go anyway, so a few other values show what they are of.
        tree.rank(samples=room.tokens // 40)
    return room.most(lambda count: tree.text(count, _SHORTEST_CUT), 1, min(everything, room.tokens))


class _Tree:
    def __init__(self, value: Any, room: Room, handle: str) -> None:
        self.handle = handle
        self.root = _Node("", value)
        self.nodes = _unfolded(self.root, max(room.tokens, 1))
        seen: set[str] = set()
        for node in sorted(self.nodes, key=lambda node: node.path):
            node.worth = _worth(node, seen)
        self.nodes.sort(key=lambda node: (node.worth, node.item, len(node.path)))
        self.rank(samples=0)
        self._dropped = self._cut = False

    def rank(self, samples: int) -> None:
        first = sorted((n for n in self.nodes if n.worth != _ID), key=lambda n: n.item)[:samples]
        for node in self.nodes:
            node.rank = 0
        for rank, chosen in enumerate([*first, *self.nodes], 1):
            holder: _Node | None = chosen
            while holder and not holder.rank:  # A value brings the keys that lead to it.
                holder.rank, holder = rank, holder.parent

    def text(self, count: int, size: int) -> str:
        """The `count` values that are worth most, with strings cut to about `size` characters."""
        self._dropped = self._cut = False
        pieces = self._pieces(self.root, count, size)
        is_object = isinstance(self.root.value, dict)
        if self._dropped or not self._cut:  # A cut string holds a marker of its own.
            note = _quoted(f"{'cut' if self._dropped else 'compacted'} {self.handle}".strip())
            pieces.append(f'"…":{note}' if is_object else f'"… {note[1:]}')
        return _wrapped(pieces, is_object)

    def _pieces(self, node: _Node, count: int, size: int) -> list[str]:
        shown = [child for child in node.children if child.rank <= count]
        missing = len(node.value) - len(shown)
        self._dropped |= missing > 0
        if isinstance(node.value, dict):
            return [f"{_quoted(child.key)}:{self._value(child, count, size)}" for child in shown]
        return [self._value(child, count, size) for child in shown] + [f'"+{missing} more"'] * (missing > 0)

    def _value(self, node: _Node, count: int, size: int) -> str:
        value = node.value
        if isinstance(value, dict | list):
            pieces = self._pieces(node, count, size)
            return _wrapped(pieces, isinstance(value, dict)) if pieces or not value else '"…"'
        if _is_long(value) and len(value) > size:
            node.excerpt = node.excerpt or Excerpt(value, self.handle)
            value, self._cut = node.excerpt.within(size), True
        return value if isinstance(value, Number) else _quoted(value)


def _wrapped(pieces: list[str], is_object: bool) -> str:
    return f"{{{','.join(pieces)}}}" if is_object else f"[{','.join(pieces)}]"


def _unfolded(root: _Node, tokens: int) -> list[_Node]:
    """The nodes that could be shown, shallowest first. Their number follows the room, not the input."""
    nodes: list[_Node] = []
    waiting = deque([root])
    while waiting and len(nodes) < 2000 + 4 * tokens:
        node = waiting.popleft()
        is_object = isinstance(node.value, dict)
        pairs = node.value.items() if is_object else ((node.key, item) for item in node.value)
        for i, (key, value) in enumerate(islice(pairs, 100 + tokens // 2)):
            child = _Node(key, value, node, (*node.path, i), node.item if is_object else node.item + i)
            node.children.append(child)
            if isinstance(value, dict | list) and len(child.path) < _DEEPEST:
                waiting.append(child)
        nodes += node.children
    return nodes


def _worth(node: _Node, seen: set[str]) -> int:
    """An id counts as one where it first stands, be it as a value or as a key."""
    key, value = node.key, node.value
    name = value if is_id(key, value) else key if looks_like_id(key) else None
    if name is not None and name not in seen:
        seen.add(name)
        return _ID
    if isinstance(value, str) and (_IS_CODE(value) or (name is not None and not _is_long(value))):
        return _CODE
    if value and reports_failure(key[:40]):
        return _CODE
    return _LONG if _is_long(value) else _SHORT


def _is_long(value: Any) -> bool:
    return type(value) is str and len(value) > _LONGEST_WHOLE
