"""A session's derived state as bytes, so that a new worker reads only the records that came after."""

from contextmode.errors import StoreError


class Damaged(StoreError):
    """A page turned out to be unreadable, although the checksum was right."""
