"""How close a conversation's messages are to a question, by an embedder.

Vectors are made in the background and kept by record id, in a cache bounded by bytes. A session can
take them out to store them (`saved`), put them back (`load`), and drop them when it is erased (`forget`).
"""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import islice

from contextmode.errors import ContextModeError
from contextmode.models.embedders import BATCH, LONGEST_TEXT, Embedder, Setting, embedder_for
from contextmode.models.runner import ending, is_running, started

_MOST_BYTES = 128 * 2**20
_ENTRY_BYTES = 250
_MOST_WANTED = 50_000

_Key = tuple[Embedder, str]


class _Cache:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.vectors: OrderedDict[_Key, bytes] = OrderedDict()
        self.bytes = 0
        self.wanted: OrderedDict[_Key, str] = OrderedDict()
        """Texts that wait for a vector. One that is forgotten meanwhile leaves, and so gets none."""
        self.jobs: dict[Embedder, Future[Exception | None]] = {}

    def put(self, key: _Key, vector: bytes) -> None:
        self.drop(key)
        self.vectors[key] = vector
        self.bytes += len(vector) + _ENTRY_BYTES
        while self.bytes > _MOST_BYTES:
            self.drop(next(iter(self.vectors)))

    def drop(self, key: _Key) -> None:
        self.wanted.pop(key, None)
        if (vector := self.vectors.pop(key, None)) is not None:
            self.bytes -= len(vector) + _ENTRY_BYTES


_cache = _Cache()


def similarities(
    embedder_setting: Setting, texts: Sequence[tuple[str, str]], question: str, *, wait: bool = False
) -> dict[str, float] | None:
    """The cosine to the question of each (record id, text) whose vector is ready. The rest are started on.

    None while there are none, or the embedder is failing. With `wait`, all are made first, and a
    failure is raised. Of a history too long for half the cache, only the latest messages are read.
    """
    embedder = embedder_for(embedder_setting)
    found, job = _look_up(embedder, texts, start=wait or not embedder.resting)
    while wait and job:
        if error := job.result():
            raise ContextModeError(embedder.fault(error)) from error
        found, job = _look_up(embedder, texts, start=not ending.is_set())
    vectors = embedder.question(question, wait=wait) if found else None
    if vectors is None:
        return None

    import numpy

    matrix = numpy.frombuffer(b"".join(found.values()), "<f4").reshape(len(found), -1)
    return dict(zip(found, (matrix @ vectors[0]).round(4).tolist(), strict=True))


def model_name(embedder_setting: Setting) -> str:
    """The name to store beside vectors. Load only those that were saved under the same name."""
    return embedder_for(embedder_setting).name


def saved(embedder_setting: Setting, ids: Iterable[str]) -> dict[str, bytes]:
    """The vectors that are ready for these records, as little-endian 32-bit floats."""
    embedder = embedder_for(embedder_setting)
    with _cache.lock:
        return {id_: vector for id_ in ids if (vector := _cache.vectors.get((embedder, id_)))}


def load(embedder_setting: Setting, vectors: Mapping[str, bytes]) -> None:
    embedder = embedder_for(embedder_setting)
    with _cache.lock:
        for id_, vector in vectors.items():
            _cache.put((embedder, id_), vector)


def in_use() -> bool:
    return bool(_cache.vectors or _cache.wanted)


def forget(ids: Iterable[str]) -> None:
    """Drop these records' vectors of every model, those still being made too."""
    gone = set(ids)
    with _cache.lock:
        for key in [key for key in (*_cache.vectors, *_cache.wanted) if key[1] in gone]:
            _cache.drop(key)


def _look_up(
    embedder: Embedder, texts: Sequence[tuple[str, str]], *, start: bool
) -> tuple[dict[str, bytes], Future[Exception | None] | None]:
    """The vectors that are ready, and the job that is making any others."""
    size = None if embedder.unrelated is None else embedder.unrelated[0].nbytes
    found = {}
    with _cache.lock:
        missing = size is None
        for id_, text in texts[-(_MOST_BYTES // 2 // ((size or 4096) + _ENTRY_BYTES)) :]:
            vector = _cache.vectors.get(key := (embedder, id_))
            if vector and size in (None, len(vector)):  # Another length is another model's, of the same name.
                _cache.vectors.move_to_end(key)
                found[id_] = vector
            elif start:
                _cache.wanted[key] = text[:LONGEST_TEXT]
                missing = True
        while len(_cache.wanted) > _MOST_WANTED:
            _cache.wanted.popitem(last=False)
        if not (start and missing):
            return found if size else {}, None
        _cache.jobs = {one: job for one, job in _cache.jobs.items() if is_running(job)}
        if embedder not in _cache.jobs:
            _cache.jobs[embedder] = started("vectors", partial(_make, embedder), native=True)
        return found if size else {}, _cache.jobs[embedder]


def _make(embedder: Embedder) -> Exception | None:
    try:
        embedder.prepare()
        while not ending.is_set() and (batch := _next_batch(embedder)):
            vectors = embedder.vectors(list(batch.values()))
            with _cache.lock:
                for key, vector in zip(batch, vectors, strict=True):
                    if key in _cache.wanted:
                        _cache.put(key, vector.astype("<f4").tobytes())
    except Exception as error:  # The model, or the function, is not ours.
        embedder.failed(error)
        return error
    return None


def _next_batch(embedder: Embedder) -> dict[_Key, str]:
    with _cache.lock:
        own = ((key, text) for key, text in reversed(_cache.wanted.items()) if key[0] is embedder)
        batch = dict(islice(own, BATCH))
        if not batch:  # Under the lock, so that a text which comes now starts a new job.
            _cache.jobs.pop(embedder, None)
        return batch
