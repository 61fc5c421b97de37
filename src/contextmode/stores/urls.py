"""Telling a server's URL from a path, and speaking of a server without showing its password."""

import re
from urllib.parse import unquote

from contextmode.errors import StoreError

POSTGRES = ("postgresql", "postgres")
REDIS = ("redis", "rediss")

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_PASSWORD_OPTION = re.compile(r"(?i)password=([^&]*)")


def scheme_of(location: str) -> str | None:
    """A URL's scheme, or None for a path."""
    match = _SCHEME.match(location.lstrip())
    return match[1] if match else None


def shown(url: str) -> str:
    """A URL without its user, password and options."""
    scheme, _, rest = _PASSWORD_OPTION.sub("", url).partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def failure(url: str, error: Exception) -> str:
    """What to tell of a driver's error."""
    password = url.partition("://")[2].rpartition("@")[0].partition(":")[2]
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    cause = _masked(cause, [password, *_PASSWORD_OPTION.findall(url)])
    return f"The store {shown(url)} failed: {cause}. Check the URL and the server, then try again."


def missing_extra(extra: str) -> StoreError:
    return StoreError(f'This store needs the extra "{extra}". In a clone, run: pip install ".[{extra}]"')


def _masked(text: str, passwords: list[str]) -> str:
    """A driver cuts a password at an unescaped "@" or "/" and quotes the pieces, so those are masked too."""
    secrets = {piece for whole in passwords for piece in (whole, *re.split(r"[@/:?#,&=\[\]]", whole))}
    secrets |= {unquote(secret) for secret in secrets}
    for secret in sorted(secrets - {""}, key=lambda secret: (-len(secret), secret)):
        text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(secret)}(?![a-z0-9])", "***", text)
    return text
