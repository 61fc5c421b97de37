"""What recall knows of a message whatever the question. Each part is worked out when first needed."""

from datetime import date
from functools import cached_property
from math import log

from contextmode.entries import Entry
from contextmode.text import cues
from contextmode.text.classifier import probabilities
from contextmode.text.intents import has_question, looks_back
from contextmode.text.normalise import lowered
from contextmode.text.scanning import Scanned
from contextmode.text.sentences import sentences
from contextmode.text.terms import terms
from contextmode.text.times import Period, mentions, periods

_READ = 600
_USUAL_TOKENS, _BRIEF = 80, 24


class Traits:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        view = entry.view
        self._opening = view.text[:_READ]
        self.asks = has_question(view.text)
        low = lowered(self._opening)
        selves = sum(len(each.findall(low)) for each in cues.patterns("voice", "first_person", low))
        self.personal = min(3, selves) / 3
        self.lasting = max(probabilities("kinds", low)[:2]) if view.role == "user" else 0.0
        self.length = min(3.0, max(0.0, log(entry.tokens / _USUAL_TOKENS)))

    @cached_property
    def only_asks(self) -> bool:
        """Whether it is a user's question or request, too brief to tell much on the way."""
        view = self._entry.view
        return (
            view.role == "user"
            and self._entry.tokens <= _BRIEF
            and all(map(looks_back, sentences(view.text)))
        )

    @cached_property
    def gives_a_time(self) -> bool:
        return bool(mentions(Scanned(self._opening)))

    @cached_property
    def periods(self) -> list[Period]:
        """The times that it speaks of."""
        said = self._entry.record.created_at
        return periods(self._opening, said.date() if said else date(2000, 1, 1))

    @cached_property
    def words(self) -> list[str]:
        """Its opening terms, with which a second search can start."""
        return [*dict.fromkeys(terms(self._entry.text[:_READ], characters=False))]
