"""Which words of a message to quote, and what must stand beside them to keep their meaning."""

from collections.abc import Iterator
from typing import NamedTuple

from contextmode.memory.conversation import ConversationMemory
from contextmode.memory.masks import MASK
from contextmode.memory.talk import Said
from contextmode.search.index import Index
from contextmode.text import cues
from contextmode.text.intents import has_question
from contextmode.text.sentences import sentences, spans
from contextmode.text.terms import terms

USUAL = 600
"""A message of up to this many bytes, about 150 tokens, is quoted whole."""
_LONGEST_SENTENCE, _LONGEST_LEAD = 300, 160  # Characters.
_RETRACTION, _RETRACTED_WITHIN = 300, 2  # Bytes, and turns.
_MOST_SENTENCES, _TELLING = 3, 0.4
_BARE_ANSWER, _SHORT_ANSWER = 20, 50  # Bytes.


class Quotation(NamedTuple):
    position: int
    words: str
    """With forgotten values masked and replaced ones marked."""
    whole: bool


class Quotations:
    """As things stood at one length of a conversation."""

    def __init__(self, memory: ConversationMemory, at: int) -> None:
        self._memory, self._talk, self._at = memory, memory.talk, at

    def safe(self, words: str, position: int) -> str:
        return self._memory.marked(self._memory.masked(words, position), position, self._at)

    def of(self, said: Said, longest: int = USUAL) -> Quotation:
        """The message whole, or else its opening and the sentences of the user's own that last."""
        if _size(said.text, longest) <= longest:
            return Quotation(said.position, self.safe(said.text, said.position), True)
        ranked = sorted(((kinds.lasting, each) for each, kinds in said.sentences), reverse=True)
        return self.part(said, [each for score, each in ranked[:_MOST_SENTENCES] if score >= _TELLING])

    def change(self, said: Said) -> Quotation:
        """The sentences that change something."""
        return self.part(said, said.changing) if said.changing not in ([], [said.own]) else self.of(said)

    def part(self, said: Said, chosen: list[str]) -> Quotation:
        """Some sentences. Where some words are not the user's, the opening says whose they are."""
        places = ({} if said.is_plain and chosen else {0: lead_of(said.text)}) | {
            max(0, said.text.find(each)): each for each in chosen
        }
        pieces, done = [], 0
        for start, words in sorted(places.items()):
            words = words[:_LONGEST_SENTENCE]
            gap = "… " if said.text[done:start].strip() else ""
            pieces.append(gap + self.safe(words, said.position))
            done = start + len(words)
        return Quotation(said.position, " ".join(pieces) + " …" * bool(said.text[done:].strip()), False)

    def beside(self, position: int, words: str, index: Index) -> Iterator[Quotation]:
        """The question that some words answer, the game that they are part of, and whatever changed them."""
        talk = self._talk
        if not (turn := talk.messages[position].turn):
            return
        said = talk.said[turn - 1]
        if said.position == position and (question := self._question(said)):
            yield question
        if (fiction := talk.fiction(position)) and fiction.position != position:
            yield self.of(fiction)
        # A reply is as out of date as the message whose words it repeats.
        later, view = self._memory.links.later(said.position, self._at, index), talk.messages[position].view
        is_call = bool(view.calls) or view.role == "tool"
        if later and (said.position == position or _repeats(words, said, is_call)):
            yield from (self.change(talk.said[talk.messages[each].turn - 1]) for each in later)
        if view.role == "assistant" and not is_call:
            yield from self._retractions(turn)

    def _retractions(self, turn: int) -> Iterator[Quotation]:
        """The opening of a reply soon after a turn, if the assistant admits an error there."""
        for said in self._talk.said[turn : turn + _RETRACTED_WITHIN]:
            for position in self._talk.replies(said, self._at)[-1:]:
                text = self._talk.messages[position].view.text
                if cues.found("voice", "retracting", text[:_LONGEST_LEAD]):
                    opening = _first_sentences(text, _RETRACTION)
                    whole = opening == text.strip()
                    yield Quotation(position, self.safe(opening, position) + " …" * (not whole), whole)

    def _question(self, said: Said) -> Quotation | None:
        size = _size(said.text, _SHORT_ANSWER)
        is_bare = size <= _BARE_ANSWER or (
            size <= _SHORT_ANSWER and cues.found("voice", "answering", said.own)
        )
        if not said.position or not is_bare or has_question(said.text[:USUAL]):
            return None
        view = self._talk.messages[said.position - 1].view
        ending = sentences(view.text[-_LONGEST_SENTENCE:])[-2:] if view.role == "assistant" else []
        asked = [each for each in ending if has_question(each)][-1:]
        if not asked:
            return None
        whole = asked[0] == view.text.strip()
        return Quotation(
            said.position - 1, "… " * (not whole) + self.safe(asked[0], said.position - 1), whole
        )


def _repeats(words: str, said: Said, is_call: bool) -> bool:
    """Whether a reply has one of the message's values, or many of its words. A call passes on only a few."""
    shared = said.topic.intersection(terms(words[:USUAL]))
    least = 0 if is_call else len(said.topic) / 3
    return any(value.text in words for value in said.values) or len(shared) > least


def _first_sentences(text: str, size: int) -> str:
    ends = (end for _, end in spans(text[: size + 1]) if _size(text[:end], size) <= size)
    return text[: max(ends, default=size // 3)].strip()


def lead_of(text: str) -> str:
    return next(iter(sentences(text[:_LONGEST_LEAD])), "")


def says_nothing(words: str) -> bool:
    return not words.replace(MASK, "").strip(" …\n.,。，")


def _size(text: str, most: int) -> int:
    return len(text[: most + 1].encode(errors="replace"))
