"""Telling a server's URL from a file's path."""

import re

POSTGRES = ("postgresql", "postgres")
REDIS = ("redis", "rediss")

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


def scheme_of(location: str) -> str | None:
    """A URL's scheme, or None for a path."""
    match = _SCHEME.match(location.lstrip())
    return match[1] if match else None
