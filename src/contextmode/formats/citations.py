"""Citations that name their source by its number in the whole request, which a cut changes."""

from collections.abc import Iterable, Iterator, Sequence

from contextmode.formats.content import Block
from contextmode.formats.streams import objects
from contextmode.records import Message

_INDEXES = {"document": "document_index", "search_result": "search_result_index"}


def is_citable(blocks: list[Block]) -> bool:
    """Whether the blocks hold a source or a citation."""
    return any(_sources(blocks)) or any(objects(block.get("citations")) for block in blocks)


def renumbered(history: Sequence[tuple[int, Message]], sent: Sequence[tuple[int, Message]]) -> list[Message]:
    """The sent messages, citing the sources' new numbers. Each message comes with its position.

    A citation of a source that was left out or shortened goes, and its text stays.
    """
    numbers: dict[tuple[str, int], int] = {}
    for kind, field in _INDEXES.items():
        old: dict[int, list[tuple[int, Block]]] = {}
        for number, (position, source) in enumerate(_of_kind(history, kind)):
            old.setdefault(position, []).append((number, source))
        for number, (position, source) in enumerate(_of_kind(sent, kind)):
            if same := next((pair for pair in old.get(position, ()) if pair[1] == source), None):
                old[position].remove(same)
                numbers[field, same[0]] = number
    return [_citing(message, numbers) for _, message in sent]


def _of_kind(messages: Iterable[tuple[int, Message]], kind: str) -> Iterator[tuple[int, Block]]:
    for position, message in messages:
        sources = _sources(objects(message.get("content")))
        yield from ((position, source) for source in sources if source["type"] == kind)


def _sources(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        if str(block.get("type")) in _INDEXES:
            yield block
        else:  # A tool's result, or a fetched page.
            inner = block.get("content")
            yield from _sources(objects(inner) or objects([inner]))


def _citing(message: Message, numbers: dict[tuple[str, int], int]) -> Message:
    def moved(citation: Block) -> Block | None:
        field = next((field for field in _INDEXES.values() if isinstance(citation.get(field), int)), None)
        if field is None:
            return citation
        number = numbers.get((field, citation[field]))
        return None if number is None else citation | {field: number}

    def cited(block: Block) -> Block:
        if not (given := objects(block.get("citations"))):
            return block
        kept = [*filter(None, map(moved, given))]
        return block | {"citations": kept} if kept else {k: v for k, v in block.items() if k != "citations"}

    blocks = [cited(block) for block in message["content"]]
    return message if blocks == message["content"] else message | {"content": blocks}
