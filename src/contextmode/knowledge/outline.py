"""A document's sections as a tree, made from its passages' heading paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from contextmode.passages import Passage
from contextmode.stores.codec import digest


@dataclass(eq=False)
class Section:
    headings: tuple[str, ...]
    parts: list["Passage | Section"] = field(default_factory=list)
    """Its own passages and its subsections, in order."""

    @property
    def own(self) -> list[Passage]:
        return [part for part in self.parts if isinstance(part, Passage)]

    @property
    def children(self) -> list["Section"]:
        return [part for part in self.parts if isinstance(part, Section)]

    @cached_property
    def passages(self) -> list[Passage]:
        return [p for part in self.parts for p in (part.passages if isinstance(part, Section) else [part])]

    @cached_property
    def digest(self) -> str:
        """It changes with the section's heading or any text under it, and with nothing else."""
        parts = (part.digest if isinstance(part, Section) else part.text for part in self.parts)
        return digest("".join(self.headings[-1:]), *parts)

    def walk(self) -> Iterator["Section"]:
        """All sections under it and itself, each after its subsections."""
        for child in self.children:
            yield from child.walk()
        yield self


def outline(passages: Sequence[Passage], headings: tuple[str, ...] = ()) -> Section:
    """The section that some passages make up, which all stand under these headings."""
    path = [Section(headings)]
    for passage in passages:
        while path[-1].headings != passage.headings[: len(path[-1].headings)]:
            path.pop()
        while len(path[-1].headings) < len(passage.headings):
            path[-1].parts.append(section := Section(passage.headings[: len(path[-1].headings) + 1]))
            path.append(section)
        path[-1].parts.append(passage)
    return path[0]
