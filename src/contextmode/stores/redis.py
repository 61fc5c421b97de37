"""Logs in Redis or Valkey, single or cluster.

A session is a hash (its cursor, head, names and snapshot) and a list (its records). Sorted sets list the
sessions: all, by tenant and by user. Sessions are dealt into shards, each with its own sorted sets
and one hash tag, so that one script changes a session and its listings at once, in a cluster too.
"""

import heapq
import math
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from contextmode.records import Record
from contextmode.stores.backend import ERASURE_SECONDS, Cursor, Key, Listing, Tail
from contextmode.stores.codec import decode, digest, encode, microseconds, moment_at, to_bytes, to_text
from contextmode.stores.redis_server import Command, RedisServer

_SHARDS = 32  # Part of the stored format.
_PAGE = 100

# A session's hash remembers its entry in the sorted sets and which sets hold it.
_UNLIST = """
    local function unlist()
        local old = redis.call('HMGET', KEYS[1], 'entry', 'indexes')
        for index in string.gmatch(old[2] or '', '%S+') do redis.call('ZREM', index, old[1]) end
    end
"""
# KEYS of every script: the hash, the list. ARGV: the reader's generation and length.
_READ = """
    local session = redis.call('HMGET', KEYS[1], 'generation', 'length', 'writes', 'head', 'user')
    local start = session[1] == ARGV[1] and ARGV[2] or 0
    return {session, redis.call('LRANGE', KEYS[2], start, -1), redis.call('LLEN', KEYS[2])}
"""
# Further KEYS: the sorted sets. ARGV: the writer's generation and writes, the hash's new fields, the records.
# A full server refuses only a script's first write, and never a deletion. So HSET comes before any
# ZREM: the script then runs whole or not at all.
_APPEND = f"""{_UNLIST}
    local now = redis.call('HMGET', KEYS[1], 'generation', 'writes')
    if (now[1] or '') ~= ARGV[1] or (now[2] or '0') ~= ARGV[2] then return 0 end
    redis.call('HSET', KEYS[1], 'generation', ARGV[3], 'length', ARGV[4], 'writes', ARGV[5],
        'head', ARGV[6], 'tenant', ARGV[7], 'name', ARGV[8], 'user', ARGV[9])
    unlist()
    redis.call('HSET', KEYS[1], 'entry', ARGV[10], 'indexes', table.concat(KEYS, ' ', 3))
    for i = 3, #KEYS do redis.call('ZADD', KEYS[i], 0, ARGV[10]) end
    if not now[1] then redis.call('DEL', KEYS[2]) end
    for i = 11, #ARGV do redis.call('RPUSH', KEYS[2], ARGV[i]) end
    return 1
"""
# ARGV, if any: the generation and writes at which the session must still stand.
_ERASE = f"""{_UNLIST}
    local now = redis.call('HMGET', KEYS[1], 'generation', 'writes')
    if ARGV[1] and (now[1] ~= ARGV[1] or now[2] ~= ARGV[2]) then return 0 end
    unlist()
    return math.min(redis.call('UNLINK', KEYS[1], KEYS[2]), 1)
"""
# ARGV: the writer's generation, the bytes. They go in the hash, so that any release erases them with it.
_KEEP_SNAPSHOT = """
    if redis.call('HGET', KEYS[1], 'generation') == ARGV[1] then
        redis.call('HSET', KEYS[1], 'snapshot', ARGV[2])
    end
"""


class RedisBackend:
    def __init__(self, url: str, *, create: bool = True) -> None:
        self._server = RedisServer(url, create=create)

    def read(self, key: Key, after: Cursor) -> Tail:
        command = _script(_READ, _keys(digest(*key)), after.generation, after.length)
        (generation, length, writes, head, user), bodies, stored = self._server.run(command)
        if generation is None:
            return Tail()
        if stored != int(length):
            raise self._server.evicted(key.session)
        cursor = Cursor(generation.decode(), int(length), int(writes))
        return Tail([decode(body, key) for body in bodies], cursor, to_text(head), _user(user))

    def append(
        self,
        key: Key,
        records: Sequence[Record],
        *,
        after: Cursor,
        head: str,
        user: str | None,
        updated_at: datetime | None = None,
    ) -> Cursor | None:
        if not after.generation:
            self._server.note_version()
        name = digest(*key)
        cursor = after.advanced(len(records))
        scopes = [(None, None), (key.tenant, None), *([] if user is None else [(None, user)])]
        command = _script(
            _APPEND,
            [*_keys(name), *(_index(_shard(name), *scope) for scope in scopes)],
            *(after.generation, after.writes, cursor.generation, cursor.length, cursor.writes),
            *map(to_bytes, (head, *key, "" if user is None else f"={user}")),
            f"{_sortable(updated_at)}:{name}",
            *(encode(record, key) for record in records),
        )
        return cursor if self._server.run(command) else None

    def sessions(
        self, tenant: str | None = None, user: str | None = None, *, before: datetime | None = None
    ) -> Iterator[Listing]:
        indexes = [_index(shard, tenant, user) for shard in range(_SHARDS)]
        below = f"({_sortable(before or datetime.max)}".encode()
        pages = self._server.run_all([_page(index, below) for index in indexes])
        entries = heapq.merge(*map(self._entries, indexes, pages), reverse=True)
        while batch := list(islice(entries, _PAGE)):
            for listing in self._listings(batch):
                # A user's index spans tenants, and a session may have been written since its entry was read.
                is_old = before is None or microseconds(listing.updated_at) < microseconds(before)
                if is_old and tenant in (None, listing.key.tenant) and user in (None, listing.user):
                    yield listing

    def erase(self, key: Key) -> bool:
        return bool(self._server.run(_script(_ERASE, _keys(digest(*key)))))

    def erase_unchanged(self, listings: Sequence[Listing]) -> int:
        return sum(
            self._server.run(
                _script(_ERASE, _keys(digest(*one.key)), one.cursor.generation, one.cursor.writes)
            )
            for one in listings
        )

    def note_erasure(self, key: Key) -> None:
        self._server.run(("SET", _erasure(key), repr(time.time()), "EX", ERASURE_SECONDS))

    def erased_at(self, key: Key) -> float:
        return float(self._server.run(("GET", _erasure(key))) or 0)

    def lease(self, key: Key, job: str, seconds: float) -> bool:
        name = f"contextmode:lease:{digest(*key, job)}"
        if seconds <= 0:
            self._server.run(("DEL", name))
            return True
        return bool(self._server.run(("SET", name, 1, "NX", "PX", math.ceil(seconds * 1000))))

    def snapshot(self, key: Key) -> bytes | None:
        data: bytes | None = self._server.run(("HGET", _keys(digest(*key))[0], "snapshot"))
        return data

    def keep_snapshot(self, key: Key, generation: str, parts: Sequence[bytes | memoryview]) -> None:
        self._server.run(_script(_KEEP_SNAPSHOT, _keys(digest(*key)), generation, b"".join(parts)))

    def close(self) -> None:
        self._server.close()

    def _entries(self, index: str, page: list[bytes]) -> Iterator[bytes]:
        yield from page
        while len(page) == _PAGE:
            page = self._server.run(_page(index, b"(" + page[-1]))
            yield from page

    def _listings(self, entries: list[bytes]) -> Iterator[Listing]:
        fields = ("entry", "tenant", "name", "user", "generation", "length", "writes")
        names = (entry.decode().partition(":")[2] for entry in entries)
        rows = self._server.run_all([("HMGET", _keys(name)[0], *fields) for name in names])
        for entry, tenant, session, user, generation, length, writes in rows:
            if entry is not None:  # Otherwise it has just been erased.
                key = Key(to_text(tenant), to_text(session))
                cursor = Cursor(generation.decode(), int(length), int(writes))
                yield Listing(key, _user(user), cursor, moment_at(int(entry.partition(b":")[0])))


def _shard(name: str) -> int:
    return int(name[:2], 16) % _SHARDS


def _keys(name: str) -> tuple[str, str]:
    prefix = f"contextmode:{{{_shard(name)}}}"
    return f"{prefix}:session:{name}", f"{prefix}:log:{name}"


def _erasure(key: Key) -> str:
    return f"contextmode:erased:{digest(*key)}"


def _index(shard: int, tenant: str | None, user: str | None) -> str:
    prefix = f"contextmode:{{{shard}}}"
    if user is not None:
        return f"{prefix}:user:{digest(user)}"
    return f"{prefix}:all" if tenant is None else f"{prefix}:tenant:{digest(tenant)}"


def _sortable(moment: datetime | None) -> str:
    """A time whose order as text is its order in time. An entry of a sorted set is this, ":" and a digest."""
    return f"{max(microseconds(moment), 0):020}"


def _page(index: str, below: bytes) -> Command:
    return ("ZREVRANGEBYLEX", index, below, "-", "LIMIT", 0, _PAGE)


def _script(source: str, keys: Sequence[str], *arguments: str | bytes | int) -> Command:
    """Sent whole each time: the server caches it compiled, and a restart needs no reloading."""
    return ("EVAL", source, len(keys), *keys, *arguments)


def _user(stored: bytes) -> str | None:
    """A mark in front tells a user whose name is empty from no user."""
    return to_text(stored[1:]) if stored else None
