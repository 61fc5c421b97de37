"""LlamaIndex's `Memory` with a `VectorMemoryBlock`, filled once for each conversation and budget.

With its defaults it keeps 70% of the budget for recent messages and recalls two batches. `tuned` gives
it the settings that suit a test of recall: a short queue, a batch for each turn, the question alone as
the query, and as many batches as fit.
"""

from functools import lru_cache
from typing import Any

import numpy
from judge import count
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory, VectorMemoryBlock
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.vector_stores.types import BasePydanticVectorStore, VectorStoreQueryResult

from contextmode.models.embedders import Embedder

WRAPPER_TOKENS = 20  # The <memory> and <RetrievedMessages> tags.


class SameEmbedder(BaseEmbedding):
    embedder: Any

    def _get_text_embedding(self, text: str) -> list[float]:
        return self.embedder.vectors([text])[0].tolist()

    def _get_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)


class ExactStore(BasePydanticVectorStore):
    """Exact cosine search. The block needs a store that keeps text, and the core package's does not."""

    stores_text: bool = True
    nodes: list[Any]

    @property
    def client(self) -> None:
        return None

    def add(self, nodes: Any, **_: Any) -> list[str]:
        self.nodes += [(node, numpy.array(node.embedding)) for node in nodes]
        return [node.node_id for node in nodes]

    def delete(self, ref_doc_id: str, **_: Any) -> None:
        self.nodes = [(node, vector) for node, vector in self.nodes if node.ref_doc_id != ref_doc_id]

    def query(self, query: Any, **_: Any) -> VectorStoreQueryResult:
        asked = numpy.array(query.query_embedding)
        scored = [(float(vector @ asked), node) for node, vector in self.nodes]
        best = sorted(scored, key=lambda pair: -pair[0])[: query.similarity_top_k]
        return VectorStoreQueryResult(nodes=[node for _, node in best], similarities=[s for s, _ in best])


class WithinRoom(BaseNodePostprocessor):
    """Keep the best batches that fit. Left to itself, Memory overruns its limit or drops the whole block."""

    room: int = 0

    def _postprocess_nodes(self, nodes: list[Any], query_bundle: Any = None) -> list[Any]:
        kept, room = [], self.room
        for node in nodes:
            if (cost := count(node.get_content()) + 1) <= room:
                room -= cost
                kept.append(node)
        return kept


class QuestionBlock(VectorMemoryBlock):
    """Search with the question alone. A `retrieval_context_window` of 1 would take the whole queue."""

    async def _aget(self, messages: Any = None, **options: Any) -> str:
        return await super()._aget(messages[-1:], **options)


class FilledMemory:
    def __init__(
        self, said: tuple[tuple[str, str], ...], budget: int, embedder: Embedder, tuned: bool
    ) -> None:
        self.limit = WithinRoom()
        parts = {
            "vector_store": ExactStore(nodes=[]),
            "embed_model": SameEmbedder(embedder=embedder),
            "node_postprocessors": [self.limit],
        }
        self.memory = Memory.from_defaults(
            session_id="benchmark",
            token_limit=budget,
            tokenizer_fn=lambda text: range(count(text)),
            memory_blocks=[
                QuestionBlock(similarity_top_k=300, **parts) if tuned else VectorMemoryBlock(**parts)
            ],
            chat_history_token_ratio=0.05 if tuned else 0.7,
            token_flush_size=1 if tuned else budget // 10,  # A tenth is the default's share of its limit.
        )
        self.memory.put_messages([ChatMessage(role=role, content=text) for role, text in said])
        self.recent = sum(message.role != "system" for message in self.memory.get())
        """How many of the last messages are still in the queue."""

    def recalled(self, question: str, room: int) -> str:
        """The system message that Memory makes for the question, in at most `room` tokens."""
        self.limit.room = room - WRAPPER_TOKENS
        return "".join(m.content or "" for m in self.memory.get(input=question) if m.role == "system")


memory_of = lru_cache(maxsize=1)(FilledMemory)
