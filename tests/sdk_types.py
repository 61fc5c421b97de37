"""The kinds of item and block that the installed SDKs know, and the least value of each."""

from collections.abc import Iterable
from types import UnionType
from typing import Annotated, Literal, NotRequired, Required, Union, get_args, get_origin

from providers import fields_of
from typing_extensions import is_typeddict


def members(kind):
    """The typed dicts in a union, a list of them, or the like."""
    if is_typeddict(kind):
        return [kind]
    return (
        [] if get_origin(kind) is Literal else [each for inner in get_args(kind) for each in members(inner)]
    )


def by_type(*unions):
    """The members by the value of their `type`. The first of several wins."""
    found = {}
    for member in (member for union in unions for member in members(union)):
        found.setdefault(least(fields_of(member)[0]["type"]), member)
    return found


def blocks_in(*unions):
    """The kinds of block that the messages among some unions' members may hold."""
    hints = [fields_of(member)[0] for union in unions for member in members(union)]
    return by_type(*(each["content"] for each in hints if "role" in each and "content" in each))


def least(kind):
    """A value with the required fields only. All text is "x", so a call and its result have one id."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated, Union, UnionType):
        return least(arguments[0])
    if origin is Literal:
        return arguments[0]
    if is_typeddict(kind):
        hints, required = fields_of(kind)
        return {name: least(hint) for name, hint in hints.items() if name in required or name == "type"}
    if origin not in (None, dict) and issubclass(origin, Iterable):
        return [least(arguments[0])]
    return {str: "x", int: 1, float: 1.0, bool: True}.get(kind, {})
