"""What the encoding knows of the package's own classes. It needs no word about their fields."""

import sys
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from types import MemberDescriptorType
from typing import Any

from contextmode.entries import Entry
from contextmode.memory.talk import Said, Spoken
from contextmode.records import Record
from contextmode.search.history import History
from contextmode.search.references import References
from contextmode.state.fold import Fold
from contextmode.state.mentions import Mention
from contextmode.state.summary import Stretch
from contextmode.workspace.steps import Step
from contextmode.workspace.text_calls import Run

ROWS = frozenset({Record, Entry, Spoken, Said, Mention, Run, Step, Stretch})
"""A long list of one of these is kept in pages, each encoded alone and decoded when first needed.

So an instance must never change, except to gain a cached property, and a copy must do as well as itself.
A long list of anything else is still restored exactly, but all at once.
"""

CACHES: dict[type, tuple[str, ...]] = {
    Fold: ("_exchanges", "_positions", "attached"),
    Said: ("sentences",),
    History: ("_traits",),
    References: ("_read",),
}
"""Attributes that are restored empty, or not yet cached. Filling them again costs less than decoding."""

_PACKAGE = "contextmode."
_PLACES = ("entries", "formats.view", "memory", "policy", "records", "search", "state", "text", "workspace")
"""Where a class may come from. None of these reads, writes or runs anything."""


class Unsupported(Exception):
    """Some state cannot be encoded exactly, or some data does not stand for any state."""


@cache
def name_of(kind: type) -> str:
    name = f"{kind.__module__.removeprefix(_PACKAGE)}:{kind.__qualname__}"
    if class_named(name) is not kind:
        raise Unsupported(f"{kind.__module__}.{kind.__qualname__} cannot be found by its name.")
    return name


@cache
def class_named(name: str) -> type:
    place, _, inner = name.partition(":")
    if not any(f"{place}.".startswith(f"{each}.") for each in _PLACES):
        raise Unsupported(f"A snapshot cannot hold a {name}.")
    module = sys.modules.get(_PACKAGE + place) or import_module(_PACKAGE + place)
    kind = vars(module).get(inner)
    if not isinstance(kind, type) or kind.__module__ != module.__name__:  # Not one that it merely imports.
        raise Unsupported(f"A snapshot cannot hold a {name}.")
    native = (base for base in kind.__mro__ if not base.__module__.startswith((_PACKAGE, "typing")))
    if not set(native) <= ({tuple, object} if hasattr(kind, "_fields") else {object}):
        raise Unsupported(f"{name} holds more than its attributes.")
    return kind


@cache
def slots_of(kind: type) -> dict[str, Any]:
    """The descriptors that set an instance's slots, without any method of its class."""
    members = ((name, member) for base in kind.__mro__ for name, member in vars(base).items())
    return {name: member for name, member in members if isinstance(member, MemberDescriptorType)}


@cache
def is_frozen(kind: type) -> bool:
    return is_dataclass(kind) and bool(kind.__dataclass_params__.frozen)  # type: ignore[attr-defined]
