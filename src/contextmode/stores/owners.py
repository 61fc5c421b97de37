"""Whose a document is: everyone's, or a tenant's, a user's or a session's."""

import json
from typing import NamedTuple

from contextmode.stores.codec import digest

_TAG_LENGTH = 24


class Owner(NamedTuple):
    tenant: str | None = None
    """None for everyone. "" is the tenant of a store that names none."""
    user: str | None = None
    session: str | None = None

    @property
    def tag(self) -> str:
        """Stands for it in an index. Empty for everyone."""
        return "" if self.tenant is None else digest(json.dumps(self))[:_TAG_LENGTH]

    def sees(self) -> list["Owner"]:
        """The owners whose documents are searched for this one, from everyone to itself."""
        tenant, user, session = self
        wider = SHARED, Owner(tenant), Owner(tenant, user), Owner(tenant, None, session)
        return [*dict.fromkeys(each for each in wider if each != self), self]


SHARED = Owner()
