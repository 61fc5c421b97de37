"""Whether a message is about anything that the documents hold."""

from collections.abc import Collection, Sequence
from math import fsum

from contextmode.search.corpus import Entry, Scorer
from contextmode.search.topic import Closeness, Topic, word_count
from contextmode.text.terms import is_character

_FLOOR = 0.3
"""The share of a statement that a passage must hold. A question needs only one word on its topic."""
_TELLING = 1.5
"""Or as much as so many of the rarest terms."""
_KEYWORDS = 4
"""So few words without a full stop are typed as into a search box."""
_IN_NAME = 3
"""A word counts this many times where it stands in a passage's name."""
_UNKNOWN_PAIR = 0.5
"""A pair of characters that no passage has often straddles two words."""
_CLOSE = 0.3
"""By an embedder, a passage this close is relevant whatever its words."""
_BRIEF_QUESTION, _BRIEF_REPLY = 1.6, 4
"""In words. So brief a message has no subject of its own."""


def relevance(scorer: Scorer, topic: Topic, top: Sequence[int], closeness: Closeness) -> float:
    """How well the best passages answer, up to 1. Zero if the message has nothing to do with them."""
    entries = [scorer.entries[number] for number in top]
    asked = topic.asked.keys() - topic.everyday or (topic.asked.keys() if topic.asks else set())
    held = max(coverage(scorer, asked, entry) for entry in entries)
    close = max(closeness.question.get(number, 0) for number in top)
    is_request = topic.asks or (word_count(topic.asked) <= _KEYWORDS and not _is_sentence(topic.query.text))
    rare = max(fsum(map(scorer.rarity, _shared(asked, entry))) for entry in entries) / scorer.rarest
    if held >= _FLOOR or close >= _CLOSE or (held and is_request) or rare >= _TELLING:
        return max(held, close, _FLOOR / 2)
    if any(_spells_name(topic, entry) for entry in entries):
        return _FLOOR
    if not _follows_up(topic):
        return 0
    talk = topic.talk.keys() - topic.everyday
    was_subject = any(closeness.talk.get(number, 0) >= _CLOSE for number in top)
    return _FLOOR if was_subject or any(_shared(talk, entry) for entry in entries) else 0


def _shared(terms: Collection[str], entry: Entry) -> list[str]:
    """The terms that a passage has. Single characters count only beside a word, or where there is no word."""
    shared = [term for term in terms if term in entry.counts or term in entry.named]
    return [] if all(map(is_character, shared)) and not all(map(is_character, terms)) else shared


def coverage(scorer: Scorer, terms: Collection[str], entry: Entry) -> float:
    """The share of some terms that a passage has, the rare ones counting most."""
    held = fsum(scorer.rarity(t) * (_IN_NAME if t in entry.named else 1) for t in _shared(terms, entry))
    return held and min(1, held / fsum(_weight(scorer, term) for term in terms))


def _weight(scorer: Scorer, term: str) -> float:
    is_unknown_pair = len(term) == 2 and is_character(term[0]) and not scorer.frequency(term)
    return scorer.rarity(term) * (_UNKNOWN_PAIR if is_unknown_pair else 1)


def _spells_name(topic: Topic, entry: Entry) -> bool:
    """Whether it spells one of a passage's names, unless that is one everyday word, such as "Help"."""
    telling = (name for name in entry.names if len(name) > 1 or name[0] not in topic.everyday)
    return any(all(term in topic.asked for term in name) for name in telling)


def _is_sentence(text: str) -> bool:
    return text.rstrip().endswith((*".!。！~",))


def _follows_up(topic: Topic) -> bool:
    words = word_count(topic.asked) - word_count(topic.everyday.intersection(topic.asked)) / 2
    if topic.replies and words <= _BRIEF_REPLY:
        return True
    return topic.asks and (topic.query.leans or words <= _BRIEF_QUESTION)
