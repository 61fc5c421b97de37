"""What a request to forget reaches in one conversation: the least that answers it."""

import re
from dataclasses import dataclass, field

from contextmode.entries import text_of
from contextmode.memory import pastes
from contextmode.memory.forget_requests import Target, is_anothers
from contextmode.memory.ledger import Ledger
from contextmode.memory.passages import (
    LIKELY,
    Passage,
    about,
    extended,
    is_disclosure,
    nearest,
    only_secret,
    reason_for,
    sum_of_money,
)
from contextmode.memory.talk import LONGEST_READ, Said, Talk
from contextmode.memory.values import CONTACT, SECRETS, WORDED, Value, fits, values_in
from contextmode.text import cues
from contextmode.text.intents import is_pleasantry
from contextmode.text.normalise import lowered
from contextmode.text.requests import asks_to_erase
from contextmode.text.sentences import PHRASE_END, bounds
from contextmode.text.subjects import EVERYTHING, attribute_of, mentions

_PERSONAL = (*CONTACT, "name", "birthday", "age", "employer", "salary", "ssn", "id card", "card", "passport")
_SEVERAL, _LATELY = 5, 3  # Turns.
_KEY_TO_VALUE, _LONGEST_WORDED, _LONGEST_SECRET = 40, 60, 200  # Characters.
_UNBROKEN = re.compile(rf"[!-~]{{3,{_LONGEST_SECRET}}}")
_PROPER = re.compile(r"(?<=[a-z,] )(?!\w+day)[A-Z][a-z]")
_NAME = re.compile(_PROPER.pattern + "+")
_CONJUNCTION = re.compile(r" (?:and|but|so|as|since|because) ")


@dataclass
class Reach:
    """It is plain JSON, so that a log can keep it."""

    keys: list[str] = field(default_factory=list)
    """The names of the items that are forgotten."""
    values: list[tuple[str, str, int]] = field(default_factory=list)
    """Each with its key's name and where it was given. They are masked wherever they stand."""
    words: list[str] = field(default_factory=list)
    """Masked up to the end of the turn that asks."""
    passages: list[tuple[int, int, int]] = field(default_factory=list)
    """A message's position, and a span of its text."""
    messages: list[int] = field(default_factory=list)
    before: int = 0
    """All the messages before this position."""

    def __bool__(self) -> bool:
        return any((self.keys, self.values, self.words, self.passages, self.messages, self.before))

    def is_found(self, asker: int) -> bool:
        """Whether it holds more than words of the message that asks."""
        passages = [each for each in self.passages if each[0] != asker]
        return any((self.keys, self.values, passages, self.messages, self.before))


class Search:
    """Looks for a target in the messages from `start` up to `at`."""

    def __init__(self, talk: Talk, ledger: Ledger, start: int, at: int, asker: Said | None = None) -> None:
        self._talk, self._ledger, self._start, self._at, self._asker = talk, ledger, start, at, asker
        self._speaker = talk.messages[asker.position].view.name if asker else None
        said = talk.said[talk.turns(start) : talk.turns(at)]
        self._said = [
            each for each in said if self._speaker in (None, talk.messages[each.position].view.name)
        ]
        self._earlier = [each for each in self._said if each is not asker]
        self._reach = Reach()

    def reach(self, target: Target) -> Reach:
        documents = pastes.titled(self._earlier, target)
        if self._asker and not documents and (last := pastes.latest(self._earlier, target, self._asker.own)):
            return self.turn(last[0])
        for said in documents:
            self.turn(said)
        return self._named(target)

    def _named(self, target: Target) -> Reach:
        reach = self._reach
        reach.values += [(value, "", -1) for value in target.values]
        if target.extent == "all":
            self._everything()
        for key in target.keys:
            for name in self._personal() if key == EVERYTHING else [key]:
                self._key(name, target.whose)
        for subject in target.subjects:
            self._subject(subject)
        for topic in target.topics:
            self._topic(topic, target)
        if self._asker and target.keys and not reach.is_found(self._asker.position):
            self.guess(target)
        elif self._asker and not reach.is_found(self._asker.position):
            if target.extent == "named" or target.topics:
                self.guess(target)
            if target.extent == "named" and not reach.is_found(self._asker.position):
                self._in_request(self._asker, target)
            if not reach:
                self._unnamed(self._asker, target)
        if self._asker:
            self._pointed_at(self._asker, target)
            self._names_in_request(self._asker, target)
        reach.values = [*{value[:2]: value for value in reversed(reach.values)}.values()][::-1]
        return reach

    def guess(self, target: Target) -> Reach:
        """For a request whose words are found nowhere as they stand."""
        if "salary" in target.keys and (found := sum_of_money(self._earlier)):
            self._reach.values.append((found[1].text, "salary", found[0].position))
        elif last := pastes.latest(self._earlier, target):
            self.turn(last[0])
        elif passage := nearest(self._earlier, target.words, named=bool(target.keys)) or (
            only_secret(self._earlier) if target.is_regretted and not target.keys else None
        ):
            self._passage(*(reason_for(passage) if target.is_reason else passage))
        return self._reach

    def turn(self, said: Said) -> Reach:
        """A message and its replies whole, and what it gave wherever that is repeated."""
        self._reach.messages += [said.position, *self._talk.replies(said, self._at)]
        self._given_in(said)
        return self._reach

    def _everything(self) -> None:
        self._reach.before = self._asker.position if self._asker else self._at
        self._reach.keys.append(EVERYTHING)
        for said in self._said:
            self._given_in(said)
        self._reach.values += [(v.item.value, v.name, v.item.position) for v in self._ledger.versions]

    def _given_in(self, said: Said) -> None:
        exact = (each for each in said.values if each.kind in (*CONTACT, "id") and len(each.text) > 5)
        self._reach.values += [(each.text, each.kind, said.position) for each in exact]
        for mention in mentions(lowered(said.text[:LONGEST_READ]), "attributes", "phrases"):
            if value := _value_of(said.text, said.values, mention.name, mention.start, mention.end):
                self._reach.values.append((value, mention.name, said.position))

    def _personal(self) -> list[str]:
        facts = (each.name for each in self._ledger.versions if each.item.slot == "facts")
        return [*dict.fromkeys((*_PERSONAL, *facts))]

    def _key(self, name: str, whose: str) -> None:
        held = self._ledger.named(name, self._start) if whose != "theirs" else []
        held = [each for each in held if self._speaker is None or each.item.speaker in (self._speaker, None)]
        if held := [each for each in held if each.events[0].moment.at <= self._at]:
            self._reach.keys.append(name)
            self._reach.values += [(each.item.value, name, each.item.position) for each in held]
        for position in range(self._start, self._at):
            view, said = self._talk.messages[position].view, self._talk.said_at(position)
            if said is None:
                self._key_in_reply(text_of(view)[:LONGEST_READ], position, name, view.role)
            elif self._speaker in (None, view.name):
                self._key_in_message(said, name, whose)

    def _key_in_message(self, said: Said, name: str, whose: str) -> None:
        text = said.text[:LONGEST_READ]
        low = lowered(text)

        def is_meant(start: int, end: int) -> bool:
            return not whose or is_anothers(low, start, end) == (whose == "theirs")

        places, known = _places(low, name), len(self._reach.values)
        meant = [each for each in places if is_meant(*each)]
        for start, end in meant:
            clause = low[slice(*bounds(low, start, end, PHRASE_END))]
            if value := _value_of(text, said.values, name, start, end):
                self._reach.values.append((value, name, said.position))
            elif name in WORDED and _tells(clause) and mentions(clause, "phrases"):
                self._passage(said, start, end)
        # A contact is known by its shape, and a bare value by the question that it answers.
        asked = said.position and _places(
            lowered(self._talk.messages[said.position - 1].view.text[-200:]), name
        )
        if name == "employer" and whose != "theirs" and not places:
            self._employer_in_passing(said, low)
        if (name in CONTACT or asked) and places == meant and len(self._reach.values) == known:
            found = (each for each in said.values if fits(each, name) and is_meant(each.start, each.start))
            sure = (each for each in found if asked or each.kind == name)
            self._reach.values += [(each.text, name, said.position) for each in sure]

    def _employer_in_passing(self, said: Said, low: str) -> None:
        """The user speaks of their own career, and names something: "I quit, and joined Initech"."""
        for _, start, end in (each for each in mentions(low, "habits") if each.name == "career"):
            sentence = said.text[slice(*bounds(low, start, end))]
            names = _PROPER.search(sentence) or cues.found("forgetting", "placing", sentence)
            is_own = _tells(sentence) and not is_anothers(low, start, end)
            if names and is_own and max(said.kinds.personal, said.kinds.change) >= LIKELY:
                self._passage(said, start, end)

    def _key_in_reply(self, text: str, position: int, name: str, role: str) -> None:
        """A value that only a tool or the assistant gave, as the user's."""
        low = lowered(text)
        for start, end in _places(low, name) if attribute_of(name) and name not in WORDED[:3] else ():
            if (
                role == "tool"
                or '"' in low[end : end + 2]
                or cues.found("voice", "addressing", low[max(0, start - 12) : start])
            ):
                ahead = values_in(text[end : end + _LONGEST_SECRET])[:1]
                near = (each for each in ahead if each.start < 12 and fits(each, name))
                self._reach.values += [(each.text, name, position) for each in near]

    def _subject(self, subject: str) -> None:
        for said in self._said:
            if any(_within(each, subject) for each in said.subjects) or not said.is_plain:
                low = lowered(said.text[:LONGEST_READ])
                for name, start, end in mentions(low, "subjects"):
                    is_named = name == subject and "." in name
                    if _within(name, subject) and (is_named or _is_disclosure(said, start, end)):
                        self._passage(said, start, end)
                        self._reach.words += [said.text[start:end]] * ("." in name and end - start > 1)

    def _topic(self, topic: str, target: Target) -> None:
        for passage in about(self._earlier, topic):
            said, text = passage.said, passage.said.text[:LONGEST_READ]
            keyed = (_value_of(text, said.values, topic, *place) for place in _places(lowered(text), topic))
            if value := next((each for each in keyed if each and re.search(r"\d", each)), None):
                self._reach.values.append((value, topic, said.position))
            else:
                self._passage(*(reason_for(passage) if target.is_reason else passage))

    def _passage(self, said: Said, start: int, end: int) -> None:
        """A clause, with those of its sentence that go on from it, and the replies."""
        if said is self._asker and asks_to_erase(
            said.text[slice(*bounds(said.text, start, end, PHRASE_END))]
        ):
            return
        _, first, last = extended(Passage(said, start, end))
        self._reach.passages.append((said.position, first, last))
        self._reach.messages += self._talk.replies(said, self._at)
        exact = (each for each in said.values if first <= each.start < last and each.kind in (*CONTACT, "id"))
        self._reach.values += [(each.text, each.kind, said.position) for each in exact]

    def _in_request(self, asker: Said, target: Target) -> None:
        """What a message tells and takes back in one breath."""
        for passage in (each for topic in target.topics for each in about([asker], topic)):
            if not cues.found("forgetting", "told", asker.text[slice(*extended(passage)[1:])]):
                self._passage(*passage)

    def _pointed_at(self, asker: Said, target: Target) -> None:
        """In "don't keep his name", the pronoun stands for somebody of whom the user has just told."""
        if target.whose != "theirs" or self._reach or not cues.found("forgetting", "pronoun", asker.own):
            return
        for said in self._earlier[-1:]:
            for _, start, end in mentions(lowered(said.text[:LONGEST_READ]), "subjects", "habits")[:1]:
                self._passage(said, start, end)

    def _names_in_request(self, asker: Said, target: Target) -> None:
        """The request may itself be quoted later, and would give away the name that it wants gone."""
        topics = {word for topic in target.topics for word in topic.split()}
        names = (each for each in _NAME.finditer(asker.text[:LONGEST_READ]) if each[0].lower() in topics)
        self._reach.passages += [(asker.position, *each.span()) for each in names]

    def _unnamed(self, asker: Said, target: Target) -> None:
        """The request names nothing that can be found, so it means something said just now."""
        recent = [each for each in self._said[-_SEVERAL - 1 : -1] if each.text.strip()]
        if any(each.kind in (*CONTACT, "id") for each in asker.values):
            self._given_in(asker)
        elif target.extent == "named":
            for said in reversed(recent[-_LATELY:]):
                private = mentions(lowered(said.text[:LONGEST_READ]), "subjects")
                for _, start, end in (each for each in private if _is_disclosure(said, each.start, each.end)):
                    self._passage(said, start, end)
                if self._reach:
                    return
            if recent and not target.subjects and not target.topics:
                self.turn(recent[-1])
        elif recent:
            if len(recent) > 1 and is_pleasantry(recent[-1].text):
                recent.pop()
            self._at = asker.position
            self.turn(recent.pop())
            while target.extent == "several" and recent and recent[-1].kinds.lasting >= LIKELY:
                self.turn(recent.pop())


def _places(low: str, name: str) -> list[tuple[int, int]]:
    """Where a key is named."""
    if attribute_of(name) == name:
        return [(start, end) for found, start, end in mentions(low, "attributes", "phrases") if found == name]
    return [match.span() for match in re.finditer(rf"(?<![a-z]){re.escape(name)}s?(?![a-z])", low)]


def _value_of(text: str, values: list[Value], name: str, start: int, end: int) -> str | None:
    """The value that a clause gives for the key that it names at a span."""
    low = lowered(text[: end + _LONGEST_SECRET])
    copula = cues.pattern("values", "copula").match(low, end)
    after = copula.end() if copula else end
    if name in SECRETS and (secret := _UNBROKEN.search(text, after, after + _LONGEST_SECRET)):
        is_there = secret.start() <= after + 1 and (copula or not secret[0].isalpha())
        if is_there and (not secret[0].isalpha() or len(secret[0]) > 7):
            return secret[0].strip("\"'`").rstrip(".,;")
    first, last = bounds(low, start, end, PHRASE_END)
    fitting = [each for each in values if fits(each, name)]
    ahead = (each for each in fitting if end <= each.start <= min(last + 2, end + _KEY_TO_VALUE))
    if value := next(ahead, None) or next(
        (each for each in reversed(fitting) if first <= each.start < start), None
    ):
        return value.text
    is_phrase = any(each.end == end for each in mentions(low, "phrases"))
    if (name in WORDED or not attribute_of(name)) and (copula or is_phrase):
        words = _CONJUNCTION.split(text[after:last])[0].strip()
        words = re.sub(r"^(?:in|at|on) ", "", words)
        return (
            words
            if 1 < len(words) <= _LONGEST_WORDED and (copula or words.isascii() or name == "name")
            else None
        )
    return None


def _within(name: str, subject: str) -> bool:
    return name == subject or name.startswith(f"{subject}.")


def _tells(clause: str) -> bool:
    return cues.found("voice", "first_person", clause) and not cues.found("questions", "asks", clause.strip())


def _is_disclosure(said: Said, start: int, end: int) -> bool:
    return is_disclosure(said.text[slice(*bounds(said.text, start, end))])
