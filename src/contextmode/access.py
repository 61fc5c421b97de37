"""Who may reach the routes that return stored text: a check of the Host header, and a token."""

import hmac
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

TOKEN_HEADER = "X-Context-Token"
TOKEN_VARIABLE = "CONTEXTMODE_TOKEN"


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    """The address that the server is bound to. Anywhere but on loopback, nothing is shown without a token."""
    token: str | None = field(default=None, repr=False)
    names: Collection[str] = ()
    """The server's other names, such as that of a gateway in front of it."""

    def knows_host(self, header: str) -> bool:
        """A stranger's name may have been pointed at this machine. An address cannot have been."""
        name = _name_in(f"//{header}")
        return self._is_own(name) or _is_address(name)

    def knows_origin(self, headers: Headers) -> bool:
        """False for a request that a browser makes for another site's page."""
        origin, host = headers.get("origin"), headers.get("host", "")
        if origin is None or self._is_own(_name_in(origin)):
            return True
        return origin == f"http://{host}" and _is_address(_name_in(origin))

    def refusal(self, headers: Headers, *, private: bool) -> tuple[int, str] | None:
        """The status and the reason, or None to let it in. A `private` route returns stored text."""
        if not (self.knows_host(headers.get("host", "")) and self.knows_origin(headers)):
            return 403, "The Host or Origin header is not one of this server's names. See --allow-host."
        if not private or (not self.token and is_loopback(self.host)):
            return None
        if not self.token:
            return 403, f"Off loopback this route needs a token. Set {TOKEN_VARIABLE} and restart the server."
        if hmac.compare_digest(headers.get(TOKEN_HEADER, "").encode("latin-1"), self.token.encode()):
            return None
        return 401, f"Send the server's token in the {TOKEN_HEADER} header."

    def _is_own(self, name: str) -> bool:
        return is_loopback(name) or name in {each.lower() for each in (self.host, *self.names)}


@dataclass(frozen=True)
class Guard:
    """ASGI middleware. Only the paths under `private` need the token, so a page can load and ask for it."""

    app: ASGIApp
    access: Access
    private: str = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] != "lifespan":
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            private = path.startswith(self.private)
            if refusal := self.access.refusal(Headers(scope=scope), private=private):
                body = json.dumps({"error": {"message": refusal[1]}})
                app = Response(body, refusal[0], media_type="application/json")
        await app(scope, receive, send)


def is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if _is_address(host) else host.lower() == "localhost"


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _name_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
