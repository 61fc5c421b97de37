"""One conversation, replayed call by call under every mode."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from time import perf_counter
from typing import Any, NamedTuple

from contextmode.comparison import needs
from contextmode.comparison.questions import Question
from contextmode.comparison.stale import Edit, edits_in, shows_stale
from contextmode.comparison.tally import Tally
from contextmode.comparison.transcripts import Player, Transcript, calls_in
from contextmode.compose.prompt import Prompt
from contextmode.entries import message_record
from contextmode.errors import BudgetTooSmall
from contextmode.formats.format import Format
from contextmode.formats.size import REQUEST_TOKENS, message_tokens
from contextmode.models.catalogue import Prices
from contextmode.policy import MODES, Policy
from contextmode.text.counting import counter_for

BUILT = tuple(mode for mode in MODES if mode != "full")
"""The full history needs no building: it is the baseline, and is sent even where it is over the budget."""

_RUN = 20
"""Calls in a row, where a conversation is sampled."""
_MOST_CACHED = 4096


class _Needs(NamedTuple):
    """What a prompt is judged by."""

    texts: Mapping[str, Collection[str]]
    """For each measure, what it should hold."""
    edits: Sequence[Edit] = ()


def sampled(count: int, most: int) -> list[range]:
    """All of the calls, or runs of them spread evenly: a call's cost depends on the one before it."""
    if count <= most:
        return [range(count)]
    length = min(_RUN, most)
    runs = most // length
    starts = ((2 * run + 1) * count // (2 * runs) - length // 2 for run in range(runs))
    return [range(start, start + length) for start in starts]


class _Measurer:
    """Measures prompts. Most of a prompt's messages were in the one before, so results are kept."""

    def __init__(self, format: Format, policy: Policy) -> None:
        self._format = format
        self._squashed = lru_cache(_MOST_CACHED)(needs.squashed)
        counter = counter_for(policy)
        self._tokens = lru_cache(_MOST_CACHED)(lambda view: message_tokens(view, counter, policy.model))

    def text(self, prompt: Prompt) -> str:
        return needs.prompt_text(prompt, self._format, self._squashed)

    def shared(self, previous: Prompt, prompt: Prompt) -> int:
        """The tokens that open both prompts. A cache mark that has moved is no difference."""
        if previous.system != prompt.system:
            return 0
        canonical, same = self._format.canonical, 0
        for old, new in zip(previous.messages, prompt.messages, strict=False):
            if old != new and canonical(old) != canonical(new):
                break
            same += 1
        fresh = sum(self._tokens(self._format.view(message)) for message in prompt.messages[same:])
        return prompt.tokens - REQUEST_TOKENS - fresh

    def clear(self) -> None:
        self._squashed.cache_clear()
        self._tokens.cache_clear()


class Replay:
    def __init__(self, transcript: Transcript, policy: Policy, price: Prices, sample: int) -> None:
        self.transcript = transcript
        self.calls = calls_in(transcript.records)
        self.runs = sampled(len(self.calls), sample)
        self.replayed = sum(map(len, self.runs))
        self.tallies = {mode: Tally() for mode in MODES}
        self.points: list[dict[str, Any]] = []
        """For each replayed call, its turn, each mode's tokens, and the route that `auto` took."""
        self.budget = 0
        self.longest = 0
        """The whole history's tokens at the last call."""
        self.refusal: BudgetTooSmall | None = None
        self._policy = policy
        self._price = price
        self._measurer = _Measurer(transcript.format, policy)

    def run(self, questions: Sequence[Question], advance: Callable[[int], None]) -> None:
        """`advance` is told how many prompts have been built."""
        player = Player(self.transcript, self._policy)
        for run in self.runs:
            wanted = [self._survey(player, call) for call in run]
            for mode in BUILT:
                self._play(player, mode, run, wanted, advance)
        self.longest = self._full_tokens(player, self.calls[-1])
        for question in questions:
            self._ask(player, question)
            advance(len(BUILT))
        self._measurer.clear()
        full = self.tallies["full"]
        full.over_budget = self.weight * sum(point["tokens"]["full"] > self.budget for point in self.points)

    @property
    def weight(self) -> float:
        """How many calls each replayed one stands for."""
        return len(self.calls) / self.replayed

    def _full_tokens(self, player: Player, at: int) -> int:
        player.seek(at)
        return player.full_tokens(self._policy.model)

    def _survey(self, player: Player, call: int) -> _Needs:
        """What a call needs. The full history holds it all, and is billed here."""
        before = self._full_tokens(player, self.calls[call - 1]) - REQUEST_TOKENS if call else 0
        at, fold, full = self.calls[call], player.fold, self.tallies["full"]
        tokens = self._full_tokens(player, at)
        reply = takewhile(lambda record: record.role == "assistant", self.transcript.records[at:])
        views = [fold.format.view(record.message or {}) for record in reply]
        wanted = _Needs({"reused": needs.reused(fold, views), "stated": needs.stated(fold)}, edits_in(fold))
        full.bill(tokens, before, self._price, self.weight)
        full.edited += bool(wanted.edits)
        for measure, texts in wanted.texts.items():
            full.count(measure, len(texts), len(texts))
        self.points.append({"call": call, "turn": len(fold.turns), "tokens": {"full": tokens}})
        return wanted

    def _play(
        self, player: Player, mode: str, run: range, wanted: Sequence[_Needs], advance: Callable[[int], None]
    ) -> None:
        """Each mode reads the run's messages anew, so that its time includes that and no other's work."""
        policy, tally = self._policy.replace(mode=mode), self.tallies[mode]
        player.seek(self.calls[run.start - 1] if run.start else 0)
        previous = self._built(player, policy) if run.start else None
        for call, texts, point in zip(run, wanted, self.points[-len(run) :], strict=True):
            start = perf_counter()
            player.seek(self.calls[call])
            prompt = self._built(player, policy)
            tally.seconds.append(perf_counter() - start)
            # A refused call must not look like a saving: it is billed as the whole history, uncached.
            tokens = point["tokens"][mode] = prompt.tokens if prompt else point["tokens"]["full"]
            if mode == "auto":
                point["route"] = prompt.mode if prompt else "full"
            shared = self._measurer.shared(previous, prompt) if previous and prompt else 0
            tally.bill(tokens, shared, self._price, self.weight)
            tally.over_budget += 0 if prompt else self.weight
            self._judge(tally, prompt, texts)
            previous = prompt
            advance(1)

    def _ask(self, player: Player, question: Question) -> None:
        fold = player.seek(len(self.transcript.records))
        fold.add(message_record(fold.format, fold.format.user(question.text), fold.head))
        self.tallies["full"].count("questions", len(question.expected), len(question.expected))
        for mode in BUILT:
            prompt = self._built(player, self._policy.replace(mode=mode))
            self._judge(self.tallies[mode], prompt, _Needs({"questions": question.expected}))

    def _built(self, player: Player, policy: Policy) -> Prompt | None:
        try:
            prompt = player.prompt(policy)
        except BudgetTooSmall as error:
            self.refusal = error
            return None
        self.budget = prompt.budget
        return prompt

    def _judge(self, tally: Tally, prompt: Prompt | None, wanted: _Needs) -> None:
        text = self._measurer.text(prompt) if prompt and (wanted.edits or any(wanted.texts.values())) else ""
        tally.edited += bool(wanted.edits)
        tally.stale += shows_stale(text, wanted.edits)
        for measure, texts in wanted.texts.items():
            tally.count(measure, sum(each in text for each in texts), len(texts))
