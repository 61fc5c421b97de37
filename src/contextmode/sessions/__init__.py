"""Stored conversations: `Store` and `Session` in front, and behind them the caches of a worker."""

from contextmode.sessions.session import Session
from contextmode.sessions.store import Store

__all__ = ["Session", "Store"]
