"""The errors that every kind of store raises in the same words. None of them shows a password."""

import re
from urllib.parse import unquote

from contextmode.errors import StoreError

_PASSWORD_OPTION = re.compile(r"(?i)password=([^&]*)")
_ACCOUNT_OPTION = re.compile(r"(?i)(?:password|(?<=[?&])user(?:name)?)=[^&]*")  # Either may hold an "@".


class NotCreated(StoreError):
    """The place holds no sessions, or no knowledge, and they were not to be created."""


def not_created(place: str, component: str) -> NotCreated:
    if component == "knowledge":
        return NotCreated(f"There is no knowledge at {place}. Check the path or URL, or add documents first.")
    return NotCreated(f"There is no store at {place}. Check the path or URL.")


def newer_version(place: str, found: int, known: int) -> StoreError:
    return StoreError(
        f"{place} was written by a newer contextmode (format {found}; this one reads up to {known}). "
        "Nothing was changed. Upgrade contextmode to open it."
    )


def missing_extra(extra: str) -> StoreError:
    return StoreError(f'This store needs the extra "{extra}". In a clone, run: pip install ".[{extra}]"')


def shown(url: str) -> str:
    """A URL without its user, password and options."""
    scheme, _, rest = _ACCOUNT_OPTION.sub("", url).partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def driver_failure(url: str, error: Exception, remedy: str | None = None) -> str:
    """What to tell of an error from a server's driver."""
    password = _ACCOUNT_OPTION.sub("", url).partition("://")[2].rpartition("@")[0].partition(":")[2]
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    cause = _masked(cause, [password, *_PASSWORD_OPTION.findall(url)])
    remedy = remedy or "Check the URL and the server, then try again."
    return f"The store {shown(url)} failed: {cause}. {remedy}"


def _masked(text: str, passwords: list[str]) -> str:
    """A driver cuts a password at an unescaped "@" or "/" and quotes the pieces, so those are masked too."""
    secrets = {piece for whole in passwords for piece in (whole, *re.split(r"[@/:?#,&=\[\]]", whole))}
    secrets |= {unquote(secret) for secret in secrets}
    for secret in sorted(secrets - {""}, key=lambda secret: (-len(secret), secret)):
        text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(secret)}(?![a-z0-9])", "***", text)
    return text
