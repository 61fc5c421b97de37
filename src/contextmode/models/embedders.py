"""Turning texts into unit vectors with a local model, an endpoint or a function.

An embedder never holds up or breaks a prompt: a question waits only briefly for its vector, and after
a failure the embedder rests while search goes on by words alone.
"""

import inspect
import logging
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias

from contextmode.errors import ContextModeError
from contextmode.models.endpoint import post
from contextmode.models.runner import started
from contextmode.policy import Endpoint
from contextmode.text import cues

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[float32]"
Setting = str | Endpoint | Callable[..., Any]

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BATCH = 10
"""Texts in one call. Some services take no more."""

LONGEST_TEXT = 2000
_BATCH_SECONDS = 60
_QUESTION_SECONDS = 2
_REST_SECONDS = 30
_MOST_EMBEDDERS = 8
_log = logging.getLogger("contextmode")
_embedders: list["Embedder"] = []
_embedders_lock = threading.Lock()


class Embedder:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        # Only plain characters, since the name becomes part of an index's definition.
        self.name = re.sub(r"[^\w./:@-]", "_", _name(setting), flags=re.ASCII)
        self.unrelated: Vectors | None = None
        """The vectors of some sentences about nothing in particular, once the model has answered."""
        self._call: Callable[[list[str]], Any] | None = None
        self._loading = threading.Lock()
        self._rests_until = 0.0
        self._question = lru_cache(maxsize=256)(self.vectors)  # Each step of a tool loop asks the same.

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._rests_until

    def prepare(self) -> int:
        """Load the model, which may take a download, and return the size of its vectors."""
        with self._loading:
            if self.unrelated is None:
                self._call = self._call or _caller(self.setting)
                self.unrelated = self.vectors(cues.entries("questions", "unrelated"))
            return int(self.unrelated.shape[1])

    def vectors(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text, from a prepared model."""
        import numpy

        assert self._call is not None
        plain = [text[:LONGEST_TEXT].encode(errors="replace").decode().strip() or "-" for text in texts]
        answer = self._call(plain)
        if inspect.iscoroutine(answer):
            import asyncio

            answer = asyncio.run(answer)
        vectors = numpy.array(list(answer), dtype=numpy.float32)
        size = vectors.shape[-1] if self.unrelated is None else self.unrelated.shape[1]
        if vectors.shape != (len(texts), size) or not size or not numpy.isfinite(vectors).all():
            raise ContextModeError("It must return one list of numbers for each text, all of one length.")
        vectors /= numpy.maximum(numpy.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def question(self, *texts: str, wait: bool = False) -> "Vectors | None":
        """The texts' vectors, or None unless they can be had at once."""
        if self.unrelated is None or (self.resting and not wait):
            return None
        answer: Future[Vectors] = started("vectors", partial(self._question, texts), native=True)
        try:
            return answer.result(None if wait else _QUESTION_SECONDS)
        except Exception as error:  # The model, or the function, is not ours.
            self.failed(error)
            return None

    def failed(self, error: Exception) -> None:
        self._rests_until = time.monotonic() + _REST_SECONDS
        _log.warning("%s Searching by words alone for now.", self.fault(error))

    def fault(self, error: Exception) -> str:
        """Another's error may quote the texts, so only its type is told."""
        cause = str(error) if isinstance(error, ContextModeError) else f"It raised {type(error).__name__}."
        late = isinstance(error, TimeoutError)
        return f"The embedder {self.name} failed. {'It did not answer in time.' if late else cause}"


def embedder_for(setting: Setting) -> Embedder:
    """One embedder for each setting, so that a model is loaded once."""
    if not (isinstance(setting, str | Endpoint) or callable(setting)):
        raise ContextModeError(
            f"embedder must be a model's name, an Endpoint or a function, not {setting!r}."
        )
    setting = DEFAULT_MODEL if setting == "default" else setting
    with _embedders_lock:
        found = next((one for one in _embedders if one.setting == setting), None) or Embedder(setting)
        _embedders[:] = [found, *(one for one in _embedders if one is not found)][:_MOST_EMBEDDERS]
        return found


def _name(setting: Setting) -> str:
    if isinstance(setting, str):
        return setting
    if isinstance(model := getattr(getattr(setting, "__self__", setting), "model", None), str):
        return model
    named = setting if inspect.isroutine(setting) else type(setting)
    return f"{named.__module__}.{named.__qualname__}"


def _caller(setting: Setting) -> Callable[[list[str]], Any]:
    try:
        import numpy  # noqa: F401

        if isinstance(setting, str):
            return _local(setting)
    except ImportError:
        raise ContextModeError('Install the extra that it needs: pip install ".[embeddings]".') from None
    return partial(_remote, setting) if isinstance(setting, Endpoint) else setting


def _local(name: str) -> Callable[[list[str]], Any]:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name.lower() not in {model["model"].lower() for model in TextEmbedding.list_supported_models()}:
        # Any other name is a Hugging Face repository with a sentence model in onnx/model.onnx.
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=0)
    try:
        return TextEmbedding(name).embed
    except ValueError:
        raise ContextModeError("It cannot be downloaded. Check its name and the network.") from None


def _remote(endpoint: Endpoint, texts: list[str]) -> list[Any]:
    body = {"model": endpoint.model, "input": texts, "encoding_format": "float"}
    answer = post(endpoint, "embeddings", body, _BATCH_SECONDS)
    try:
        return [row["embedding"] for row in sorted(answer["data"], key=lambda row: row.get("index", 0))]
    except (AttributeError, KeyError, TypeError):
        raise ContextModeError("Its answer holds no embeddings. Check its url and model.") from None
