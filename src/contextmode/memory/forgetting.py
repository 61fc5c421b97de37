"""Carrying out a forgetting, undoing one, and the record that keeps one whatever the rules come to say."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from contextmode.memory.forget_requests import Target, target_of_key
from contextmode.memory.ledger import Ledger, Version
from contextmode.memory.masks import Forgetting, Masks
from contextmode.memory.reach import Reach, Search
from contextmode.memory.talk import Moment, Said, Talk
from contextmode.text.normalise import squashed
from contextmode.text.subjects import EVERYTHING


class Forgetter:
    def __init__(self, talk: Talk, ledger: Ledger, masks: Masks) -> None:
        self._talk, self._ledger, self._masks = talk, ledger, masks

    def reach(self, target: Target, at: int, asker: Said | None = None) -> Reach:
        """What the same request has already reached is not searched again."""
        speaker = self._talk.messages[asker.position].view.name if asker else None
        same = (
            each for each in reversed(self._masks.forgettings) if each.target == target and not each.restored
        )
        start = next((e.moment.at for e in same if e.moment.at <= at and self._speaker_of(e) == speaker), 0)
        return Search(self._talk, self._ledger, start if target.extent == "named" else 0, at, asker).reach(
            target
        )

    def guess(self, target: Target, at: int) -> Reach:
        return Search(self._talk, self._ledger, 0, at).guess(target)

    def _speaker_of(self, forgetting: Forgetting) -> str | None:
        at = forgetting.moment.at
        return self._talk.messages[at - 1].view.name if at and forgetting.by == "user" else None

    def reach_of_turn(self, said: Said) -> Reach:
        return Search(self._talk, self._ledger, 0, len(self._talk.messages)).turn(said)

    def asked(self, target: Target, said: Said) -> None:
        """Carry out a request that was read in a user's message."""
        moment = self._talk.moment(said.position + 1)
        key = EVERYTHING if target.extent == "all" else ", ".join(target.keys)
        self._forget(moment, "user", key, target, self.reach(target, moment.at, said), recorded=False)

    def apply(self, fields: Mapping[str, Any], moment: Moment) -> None:
        """Carry out a record's forgetting. An old record has only a key and values."""
        moment = moment._replace(source=fields.get("request", moment.source))
        key = str(fields.get("key") or "")
        target = target_in(fields)
        is_in_place = fields.get("anchor") == self._talk.moment(moment.at).source
        reach = Reach(**fields["reach"]) if is_in_place else self.reach(target, moment.at)
        if "reach" in fields and not is_in_place:  # It was carried to another branch, with other positions.
            reach.values += [(value, name, -1) for value, name, _ in fields["reach"].get("values", ())]
        self._forget(moment, fields.get("by", "application"), key, target, reach, recorded=True)

    def expire(self, moment: Moment) -> None:
        """Forget what the log's time has overtaken."""
        for version in self._ledger.expiring if moment.time else ():
            item = version.item
            if (
                moment.time
                and item.expires_at
                and item.expires_at <= moment.time
                and version.state != "forgotten"
            ):
                others = (each for each in self._ledger.current(version.name) if each is not version)
                is_set_again = any(squashed(each.item.value) == squashed(item.value) for each in others)
                self._ledger.note(version, moment, "forgotten", "forgotten")
                if not is_set_again:
                    reach = Reach(values=[(item.value, version.name, item.position)])
                    self._masks.add(
                        Forgetting(moment, "expiry", "", Target(), reach, True, len(self._ledger.events))
                    )

    def restore(self, source: str, moment: Moment) -> None:
        self._masks.restore(source, moment, len(self._ledger.events))
        for version in self._ledger.versions:
            if version.state == "forgotten" and version.events[-1].moment.source == source:
                self._bring_back(version, moment._replace(source=source))

    def _bring_back(self, version: Version, moment: Moment) -> None:
        """Unless a later request reaches it too: then it is that one's to give back."""
        first = next(each for each in reversed(version.events) if each.action == "forgotten")
        is_masked = self._masks.masked(version.item.value, version.item.position) != version.item.value
        for other in self._masks.forgettings:
            stands = not other.restored and other.moment.at >= first.moment.at
            if stands and (is_masked or self._is_reached(version, other.reach, _values_of(other.reach))):
                self._ledger.note(version, moment._replace(source=other.moment.source), "forgotten")
                return
        newer = any(each.serial > version.serial for each in self._ledger.current(version.name))
        before = next(each.state for each in reversed(version.events) if each.state != "forgotten")
        self._ledger.note(version, moment, "replaced" if newer else before, "restored")

    def _forget(
        self, moment: Moment, by: str, key: str, target: Target, reach: Reach, *, recorded: bool
    ) -> None:
        self._masks.add(Forgetting(moment, by, key, target, reach, recorded, len(self._ledger.events)))
        values = _values_of(reach)
        for version in self._ledger.unforgotten() if reach else ():
            if self._is_reached(version, reach, values):
                self._ledger.note(version, moment, "forgotten", "forgotten")

    def _is_reached(self, version: Version, reach: Reach, values: set[str]) -> bool:
        item, letters = version.item, squashed(version.item.value)
        if EVERYTHING in reach.keys or (
            letters in values and (version.name in reach.keys or len(letters) > 6)
        ):
            return True
        return item.by != "application" and self._masks.masked(item.value, item.position) != item.value


def _values_of(reach: Reach) -> set[str]:
    return {squashed(value) for value, _, _ in reach.values}


def fields_of(source: str, by: str, key: str, target: Target, reach: Reach, anchor: str) -> dict[str, Any]:
    """The metadata of the record that keeps a forgetting. `anchor` is the message that the record follows."""
    asked, reached = (
        {name: value for name, value in asdict(each).items() if value} for each in (target, reach)
    )
    return {
        "op": "forget",
        "by": by,
        "key": key,
        "request": source,
        "target": asked,
        "reach": reached,
        "anchor": anchor,
    }


def target_in(fields: Mapping[str, Any]) -> Target:
    if "target" not in fields:
        return target_of_key(str(fields.get("key") or ""), tuple(map(str, fields.get("values") or ())))
    given: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields["target"].items()}
    return Target(**given)
