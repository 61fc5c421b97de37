"""The stateless front door: the caller keeps the history."""

import reprlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from contextmode.compose.binding import Binding
from contextmode.compose.context_items import Context, context_items
from contextmode.compose.context_turns import ContextTurns
from contextmode.compose.prompt import Prompt
from contextmode.engine import prompt_for
from contextmode.entries import message_record
from contextmode.errors import ContextModeError, InvalidMessage
from contextmode.formats import format_named
from contextmode.formats.fields import described, own_fields, plain
from contextmode.formats.format import Format
from contextmode.models import unstored_summaries
from contextmode.policy import Policy
from contextmode.records import Message, Record
from contextmode.state.cache import CachedFold, Digests, FoldCache
from contextmode.state.fold import Fold, fold_key
from contextmode.state.sizes import record_bytes
from contextmode.text.counting import counter_for

MOST_MESSAGES = 1_000_000

_folds = FoldCache(most_bytes=256 * 2**20)
_sent = Digests(most=50_000)
_turns = ContextTurns(most_digests=50_000, most_characters=32 * 2**20)
_DEFAULT = Policy()
_clipped = reprlib.Repr()  # A conversation may open with a book, and its ends tell it from others.
_clipped.maxstring, _clipped.maxlevel = 4000, 10
_BYTES_GIVEN = 150
"""For each of the caller's messages. One with fields of ours is copied whole, but for its texts."""


class Fitted(NamedTuple):
    prompt: Prompt
    summarise: Callable[[], None] | None
    """Starts the summary that is due, if one is."""


def fit(
    messages: Iterable[Any],
    *,
    budget: int | None = None,
    model: str | None = None,
    mode: str | None = None,
    turns: int | None = None,
    system: Any = None,
    tools: Sequence[Any] | None = None,
    context: Context = None,
    knowledge: Any = None,
    format: str = "chat",
    policy: Policy | None = None,
) -> Prompt:
    """Build the smallest prompt that is enough for the conversation's next reply.

    `budget`, `model`, `mode` and `turns` override the policy's. `system` is a system prompt given
    apart from the messages. `context` is the application's text for this turn only, or its named items,
    which are cut to fit: `[{"name": ..., "text": ..., "priority": "high"}]`.
    """
    policy = checked_policy(policy).replace(budget=budget, model=model, mode=mode, turns=turns)
    if policy.summariser:  # A call that only returns a prompt leaves no work running.
        policy = replace(policy, summariser=None)
    given: dict[str, Any] = {"system": system, "tools": tools, "context": context, "knowledge": knowledge}
    return fitted(messages, format_named(format), policy, **given).prompt


def fitted(
    messages: Iterable[Any], format: Format, policy: Policy, *, system: Any, context: Context, **given: Any
) -> Fitted:
    """`fit` for the proxy and the integrations, which see every turn and so can use a summariser."""
    apart, items = system_messages(format, system), context_items(context)
    with fold_of(messages, format, policy) as (fold, inline):
        items = _turns.placed(fold, items)
        binding = Binding(_sent.get, stored=False)
        prompt = prompt_for(
            fold, policy, system=apart, inline=inline, context=items, binding=binding, **given
        )
        if prompt.trace.digest:
            _sent.put(fold.head, prompt.trace.digest)
        wanted = prompt.trace.summary_wanted if policy.summariser else 0
        return Fitted(prompt, unstored_summaries.starter(fold, policy, wanted) if wanted else None)


async def afit(messages: Iterable[Any], **options: Any) -> Prompt:
    """`fit`, off the event loop."""
    from asyncio import to_thread  # Slow to import, and async callers have it already.

    return await to_thread(fit, messages, **options)


def checked_policy(policy: Any) -> Policy:
    if not isinstance(policy, Policy | None):
        raise ContextModeError(
            f"policy must be a Policy, not {described(policy)}. See Policy.preset and Policy.load."
        )
    return policy or _DEFAULT


def system_messages(format: Format, system: Any) -> list[Message]:
    """A system prompt that was given apart from the messages."""
    try:
        return format.parse({"role": "system", "content": system}) if system else []
    except InvalidMessage as error:
        raise InvalidMessage(f"The system prompt: {error}") from None


@contextmanager
def fold_of(
    messages: Iterable[Any], format: Format, policy: Policy
) -> Iterator[tuple[Fold, list[tuple[int, Message]]]]:
    """The fold of the messages, and the system messages among them with their indexes."""
    given = _listed(messages)
    # The leading system prompt stays out of the cache: it often holds the time, and changes on every call.
    leading: list[tuple[int, Message]] = []
    for index, raw in enumerate(given):
        parsed = _parsed(format, raw, index)
        if not parsed or format.view(parsed[0][0]).role != "system":
            break
        leading.append((index, parsed[0][0]))
    rest, counter = given[len(leading) :], counter_for(policy)
    opening = [_parsed(format, raw, len(leading) + index) for index, raw in enumerate(rest[:1])]
    summariser = policy.summariser if isinstance(policy.summariser, Hashable) else id(policy.summariser)
    key = fold_key(format, counter, policy), summariser, hash(_clipped.repr(opening))
    with _folds.borrow(key, rest, lambda: Fold(format, counter, policy)) as cached:
        unstored_summaries.receive(cached.fold)
        _extend(cached, rest[len(cached.given) :], len(leading) + len(cached.given))
        yield cached.fold, [*leading, *((len(leading) + index, message) for index, message in cached.system)]


def _listed(messages: Iterable[Any]) -> list[Any]:
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise InvalidMessage(f"messages must be a list of messages, not {described(messages)}.")
    given = list(messages)
    if not given:
        raise InvalidMessage("There are no messages. Give at least the user's.")
    if len(given) > MOST_MESSAGES:
        raise InvalidMessage(f"There are {len(given):,} messages, and the limit is {MOST_MESSAGES:,}.")
    return given


def _parsed(format: Format, raw: Any, index: int) -> list[tuple[Message, Any, Any]]:
    try:
        return [own_fields(message) for message in format.parse(raw)]
    except InvalidMessage as error:
        raise InvalidMessage(f"messages[{index}]: {error}") from None


def _extend(cached: CachedFold, raws: list[Any], first: int) -> None:
    """Add the caller's messages from an index on."""
    fold, head = cached.fold, cached.fold.head
    read = [_parsed(fold.format, raw, index) for index, raw in enumerate(raws, first)]
    records: list[Record] = []
    for raw, parsed in zip(raws, read, strict=True):
        size = 0
        for message, created_at, priority in parsed:
            record = message_record(fold.format, message, head, created_at=created_at, priority=priority)
            size += record_bytes(record)
            if record.role == "system":
                cached.system.append((len(fold.entries) + len(records) + len(cached.system), message))
            else:
                records.append(record)
                head = record.id
        cached.given.append(parsed[0][0] if parsed and parsed[0][0] == raw else plain(raw))
        is_shared = parsed and cached.given[-1] is parsed[0][0]
        cached.sizes.append(cached.sizes[-1] + size + (_BYTES_GIVEN if is_shared else 3 * _BYTES_GIVEN))
        cached.ends.append((len(fold.entries) + len(records), len(cached.system)))
    fold.extend(records)
