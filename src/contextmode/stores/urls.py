"""Telling a server's URL from a path, and naming either without its password."""

import re
from urllib.parse import unquote

_SCHEME = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]+)://")


def scheme_of(location: str) -> str | None:
    """The scheme in lower case, or None for a path."""
    match = _SCHEME.match(location)
    return match[1].lower() if match else None


def without_secrets(text: str, url: str) -> str:
    """Mask a URL's passwords in a text that may quote them.

    A driver cuts a password with an unescaped "@" or "/" into pieces and quotes those as a host or
    a port, so the pieces are masked too.
    """
    password = url.partition("://")[2].rpartition("@")[0].partition(":")[2]
    wholes = [password, *re.findall(r"(?i)password=([^&]*)", url)]
    secrets = {piece for whole in wholes for piece in (whole, *re.split(r"[@/:?#,&=\[\]]", whole))}
    secrets |= {unquote(secret) for secret in secrets}
    for secret in sorted(secrets - {""}, key=lambda secret: (-len(secret), secret)):
        text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(secret)}(?![a-z0-9])", "***", text)
    return text
