"""What a format must do."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from contextmode.formats.api import Api
from contextmode.formats.view import Call, Edit, Part, View
from contextmode.policy import Policy
from contextmode.records import Message


class Format(Protocol):
    """A provider's message shape. No method changes the message that it is given."""

    name: str
    title: str
    """What an error calls it."""
    api: Api
    system_apart: bool
    """Whether a request has a field of its own for the system prompt."""
    system_inline: bool
    """Whether the list of messages may open with system messages."""

    def owns(self, message: Message) -> bool:
        """Whether a message or a response has something that no other format does."""

    def parse(self, raw: Any) -> list[Message]:
        """Checked, plain copies of a str, a dict, an SDK message or a whole response."""

    def view(self, message: Message) -> View: ...

    def canonical(self, message: Message) -> Any:
        """What a message's id is made from: the same however a client spells or marks it."""

    def continues(self, previous: View, view: View) -> bool:
        """Whether two assistant messages are pieces of one reply, which no cut may part."""

    def takes_system(self, message: Message, model: str | None) -> bool:
        """Whether a model takes this system message in mid-conversation. If not, it joins the first."""
        return self.system_inline

    def takes_system_between(self, message: Message, before: View | None, after: View | None) -> bool:
        """Whether a system message may stand between two others. None is an end of the list."""
        return not (before and before.leads) and not (after and after.role == "tool")

    def user(self, text: str) -> Message: ...

    def prefixed(self, message: Message, text: str) -> Message:
        """A user message with `text` and a blank line in front of its own text."""

    def joined(self, messages: Sequence[Message]) -> Message:
        """One message with the content of several of the same role."""

    def edited(self, message: Message, edit: Edit, *, media: bool = True) -> Message:
        """The message with each piece of text passed through `edit`, and its media kept or noted.

        Signed reasoning cannot be changed: where `edit` would change it, it is removed. A result's
        text is one piece, as in its `Result`. Blocks of unknown kinds stay, unless all text goes.
        """

    def mended(self, message: Message) -> Message | None:
        """A flawed message without its flaws, or None if nothing is left of it."""

    def with_results(self, message: Message, keep: Sequence[bool]) -> Message | None:
        """A tool message with only some of its results, or None if nothing is left of it."""

    def result(self, caller: Message, call: Call, text: str) -> Message:
        """A tool message that answers one of the calls in `caller`."""

    def without_calls(self, reply: Sequence[Message], note: str) -> Message:
        """A reply as one message that makes no call, with a note after its own text."""

    def finished(
        self, messages: list[Message], *, fresh: int, stable: int, policy: Policy, marked: int = 0
    ) -> list[Message]:
        """Apply the provider's own rules to a prompt that differs from the caller's history.

        The model wrote `messages[fresh:]` after seeing what is now in front of them, and
        `messages[:stable]` will open the next turn's prompt too. The result has the same length,
        takes no more tokens, and holds the same objects where nothing changed. `marked` is how many
        cache marks the rest of the request holds.
        """


def texts_of(format: Format, message: Message, parts: Collection[Part]) -> list[str]:
    """A message's pieces of text of some kinds, in the order in which `edited` meets them."""
    texts = []

    def collect(part: Part, text: str) -> str:
        if part in parts:
            texts.append(text)
        return text

    format.edited(message, collect)
    return texts
