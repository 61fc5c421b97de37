"""One model's vectors for a shelf's passages: made in the background, and used once all are there."""

import logging
import threading
import time
from concurrent.futures import Future, wait

from contextmode.errors import ContextModeError, StoreError
from contextmode.knowledge.shelf import Progress, Shelf
from contextmode.models.embedders import BATCH, Embedder, Vectors
from contextmode.models.runner import ending, is_running, started
from contextmode.passages import Passage
from contextmode.search.topic import Closeness, Topic

_NEAREST = 40
_TICK_SECONDS = 0.2
_CLOSING_SECONDS = 3
_TALK = 4
"""Messages before the question that stand for the talk."""
_log = logging.getLogger("contextmode")


class ShelfVectors:
    def __init__(self, shelf: Shelf, embedder: Embedder) -> None:
        self.embedder = embedder
        self._shelf = shelf
        self._lock = threading.Lock()
        self._job: Future[Exception | None] | None = None
        self._model = ""
        """The name under which vectors are stored. Empty until every passage has had one."""
        self._revision = -1
        self._closed = False
        self._warned = False
        self._made = 0

    def refresh(self) -> None:
        """Start on the passages that lack a vector, if there may be any."""
        if not self.embedder.resting:
            self._start()

    def wait(self, deadline: float, progress: Progress | None) -> bool:
        """Whether all were made by a time of `time.monotonic`."""
        while job := self._start():
            while not wait([job], min(_TICK_SECONDS, max(0, deadline - time.monotonic()))).done:
                if progress:
                    progress(self._made, self._shelf.overall().passages)
                if time.monotonic() >= deadline:
                    return False
            if error := job.result():
                raise ContextModeError(self.embedder.fault(error)) from error
        return True

    def closeness(self, topic: Topic, shelf: Shelf) -> Closeness:
        """Among the passages that a view of the shelf sees."""
        self.refresh()
        if not self._model:
            if not self._warned and not self.embedder.resting:
                _log.warning("The vectors of %s are not ready. Searching by words alone.", self.embedder.name)
            self._warned = True
            return Closeness({}, {})
        earlier = [text for _, text in topic.query.before[:_TALK]]
        talk = ["\n".join(earlier)] if earlier else []
        vectors = self.embedder.question(topic.query.text, *talk)
        if vectors is None:
            return Closeness({}, {})
        try:
            return Closeness(self._near(shelf, vectors[0]), self._near(shelf, vectors[1]) if talk else {})
        except StoreError as error:
            self.embedder.failed(error)
            return Closeness({}, {})

    def close(self) -> None:
        """A batch that ended after the database was closed would open it again."""
        self._closed = True
        if self._job and is_running(self._job):
            wait([self._job], _CLOSING_SECONDS)

    def _near(self, shelf: Shelf, vector: Vectors) -> dict[int, float]:
        """Models differ in the cosine that they give unrelated texts, so that is made the zero."""
        assert self.embedder.unrelated is not None
        zero = min(float((self.embedder.unrelated @ vector).mean()), 0.99)
        cosines = shelf.nearest(self._model, vector, _NEAREST)
        return {number: max(0, round((cosine - zero) / (1 - zero), 4)) for number, cosine in cosines.items()}

    def _start(self) -> Future[Exception | None] | None:
        with self._lock:
            if not is_running(self._job):
                due = (
                    not (self._closed or ending.is_set()) and self._shelf.overall().revision != self._revision
                )
                self._job = started("vectors", self._run, native=True) if due else None
            return self._job

    def _run(self) -> Exception | None:
        try:
            self._fill()
        except Exception as error:  # The model, or the function, is not ours.
            self.embedder.failed(error)
            return error
        return None

    def _fill(self) -> None:
        size = self.embedder.prepare()
        model = f"{self.embedder.name}:{size}"
        if not self._model:
            self._shelf.prepare_vectors(model, size)
        after = 0
        while not (self._closed or ending.is_set()):
            revision = self._shelf.overall().revision
            passages = self._shelf.unembedded(model, after, BATCH)
            if not passages:
                self._model, self._revision = model, revision
                return
            vectors = self.embedder.vectors([_embedded_text(passage) for passage in passages.values()])
            self._shelf.put_vectors(model, list(passages), vectors)
            self._made += len(passages)
            after = max(passages)


def _embedded_text(passage: Passage) -> str:
    return "\n".join((*passage.headings, passage.text))
