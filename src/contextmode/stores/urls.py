"""Telling a server's URL from a file's path."""

import os
import re

from contextmode.errors import StoreError

POSTGRES = ("postgresql", "postgres")
REDIS = ("redis", "rediss", "valkey", "valkeys")

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_NEARLY_A_URL = re.compile(
    r"://"
    rf"|^[\s\"']*+(?:{'|'.join((*POSTGRES, *REDIS))}|sqlite3?|file):"
    r"|(?:^|[\s\"';?&])(?:host|hostaddr|server|dbname|password) ?="
    r"|^[\s\"']*+(?:[^\s/\\:@]*+:[^/\\@]++@|[\w.-]{2,}+:\d{2,5}(?![\w.:-]))",
    re.IGNORECASE,
)


def scheme_of(location: str) -> str | None:
    """A URL's scheme, or None for a path. A mistyped URL must not become a file that no one else sees."""
    if match := _SCHEME.match(location.lstrip()):
        return match[1]
    if _NEARLY_A_URL.search(location) and not (location.startswith(("/", "./")) or os.path.exists(location)):
        raise StoreError(  # Without the location, which may hold a password.
            "The location looks like a server's address, but is not a URL. Write it without quotes, as "
            "postgresql://user:password@host/db or redis://host:6379. If it is a SQLite file, give only "
            "its path, starting with ./ if need be."
        )
    return None
