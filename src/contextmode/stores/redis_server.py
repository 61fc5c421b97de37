"""The connection to Redis or Valkey. It finds out by itself whether the server is part of a cluster."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from contextmode.errors import StoreError
from contextmode.stores.failures import driver_failure, missing_extra, newer_version, not_created, shown

try:
    from redis import Redis, RedisCluster, RedisError
    from redis.backoff import NoBackoff
    from redis.exceptions import OutOfMemoryError, RedisClusterException
    from redis.retry import Retry
except ImportError as error:
    raise missing_extra("redis") from error

Command = tuple[str | bytes | int, ...]

_VERSION = 1
_VERSION_KEY = "contextmode:version:sessions"
_WAIT_SECONDS = 10
_DECODING = re.compile(r"(?<=[?&])decode_responses=[^&]*")


class RedisServer:
    """Safe between threads, and across a fork, since the driver's pools are."""

    def __init__(self, url: str, *, create: bool) -> None:
        self._url = url
        self._create = create
        self._client: Any = None
        self.run(("PING",))

    def run(self, command: Command) -> Any:
        with self._connected() as client:
            return client.execute_command(*command)

    def run_all(self, commands: Sequence[Command]) -> list[Any]:
        """Several commands in one round trip to each server."""
        with self._connected() as client, client.pipeline(transaction=False) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            return list(pipeline.execute())

    def note_version(self) -> None:
        """A server that restarts empty has lost it."""
        self.run(("SET", _VERSION_KEY, _VERSION, "NX"))

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    def evicted(self, session: str) -> StoreError:
        return StoreError(
            f"{shown(self._url)} has lost the records of session {session!r}. "
            "Set its maxmemory-policy to noeviction, and erase the session."
        )

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            client = self._client = self._client or self._connect()
            yield client
        except OutOfMemoryError as error:
            remedy = "Prune old sessions, or raise the server's maxmemory."
            raise StoreError(driver_failure(self._url, error, remedy)) from None
        except (RedisError, RedisClusterException, ValueError, TypeError) as error:
            # The last two are how the driver refuses a URL. Not chained: its text may quote the password.
            raise StoreError(driver_failure(self._url, error)) from None

    def _connect(self) -> Any:
        # No retries: a lost answer may hide that an append was made. The URL's own settings win.
        options: dict[str, Any] = {
            "retry": Retry(NoBackoff(), 0),
            "socket_connect_timeout": _WAIT_SECONDS,
            "socket_timeout": _WAIT_SECONDS,
            "max_connections": 10_000,  # One for each thread at work; past the limit the driver fails.
        }
        # The driver knows only its own schemes, and must give bytes whatever else shares the URL.
        url = _DECODING.sub("", re.sub("^valkey", "redis", self._url))
        client: Any = Redis.from_url(url, **options)
        if client.info("cluster").get("cluster_enabled"):
            client.close()
            client = RedisCluster.from_url(url, **options)
        version = int(client.get(_VERSION_KEY) or 0)
        if version > _VERSION:
            raise newer_version(shown(self._url), version, _VERSION)
        if not version and not self._create:
            raise not_created(shown(self._url), "sessions")
        if not version:
            client.set(_VERSION_KEY, _VERSION, nx=True)
        return client
