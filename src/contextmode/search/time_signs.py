"""The signs that have to do with time: when a message was said, and what time it speaks of."""

from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta
from math import log

from contextmode.search.matches import Matches
from contextmode.text import cues
from contextmode.text.times import Period, periods

_MOST_PERIODS, _MOST_MESSAGES = 4, 1000


class TimeSigns:
    def __init__(self, matches: Matches) -> None:
        self._history, self._at, self._question = matches.history, matches.at, matches.query.text
        now = self._history.entries[min(self._at, len(self._history.entries) - 1)].time
        today = datetime.fromtimestamp(now, UTC).date()
        self._periods = periods(self._question, today)[:_MOST_PERIODS] if now else []
        self.during = self._said_within(0, 3)
        """The messages from the periods that the question names. People tell of a day a little later."""

    def signs(self, positions: list[int]) -> dict[str, list[float]]:
        signs: dict[str, list[float]] = {}
        if self._periods:
            signs["said_then"] = self._by_rarity(positions, self.during)
            signs["said_soon_after"] = self._by_rarity(positions, self._said_within(3, 14))
            signs["speaks_of_then"] = self._by_rarity(positions, [*filter(self._speaks_of_then, positions)])
        if cues.found("questions", "asks_time", self._question):
            signs["gives_a_time"] = [self._history.traits(position).gives_a_time for position in positions]
        return signs

    def _said_within(self, days_before: int, days_after: int) -> list[int]:
        found: list[int] = []
        for period in self._periods:
            start, end = self._reached(period.start, -days_before), self._reached(period.end, days_after + 1)
            found += range(max(start, end - _MOST_MESSAGES), end)
        return found

    def _reached(self, day: date, days_later: int) -> int:
        moment = datetime.combine(day, time(), UTC).timestamp() + timedelta(days_later).total_seconds()
        return bisect_left(self._history.entries, moment, hi=self._at, key=lambda entry: entry.time)

    def _speaks_of_then(self, position: int) -> bool:
        return any(
            _overlaps(asked, said)
            for said in self._history.traits(position).periods
            for asked in self._periods
        )

    def _by_rarity(self, positions: list[int], chosen: list[int]) -> list[float]:
        """A time that few messages share says more."""
        value, members = log(max(1, self._at / (len(chosen) + 1))) / 4, set(chosen)
        return [value * (position in members) for position in positions]


def _overlaps(asked: Period, said: Period) -> bool:
    is_as_exact = said.end - said.start <= max(timedelta(31), asked.end - asked.start)
    return is_as_exact and asked.start <= said.end and said.start <= asked.end
