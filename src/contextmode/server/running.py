"""The server that runs the app: its socket, its start and its end."""

import asyncio
import logging
import socket
import sys
from contextlib import suppress

import uvicorn

from contextmode.errors import ContextModeError
from contextmode.server.app import proxy_app
from contextmode.server.collecting import keep_pauses_short
from contextmode.server.service import Service
from contextmode.server.telemetry import logger
from contextmode.server.warming import warm_up

_STORING_SECONDS = 15
"""After the grace, for storing the replies that were cut off."""
_IDLE_SECONDS = 75
"""Longer than clients and load balancers keep a connection, so that it is never we who close one in use."""
_MOST_FILES = 65_536


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            proxy_app(service),
            http="h11",  # Unlike httptools, it limits the size of headers.
            ws="none",
            log_config=None,
            access_log=False,  # A query can hold a key.
            server_header=False,  # The upstream's own are relayed.
            date_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=service.grace + _STORING_SECONDS,
        )
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn alone would cancel what is left and close the store, with no word to the clients."""
        asyncio.get_running_loop().call_later(self._service.grace, self._service.calls.cut_off)
        await super().shutdown(sockets)


def listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise ContextModeError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a small chunk waits for the next.
    return listener


def run(service: Service, port: int) -> None:
    """Serve in this process until interrupted."""
    listener, server = listening(service.access.host, port), prepared(service)
    announce(service.access.host, listener)
    server.run([listener])


def prepared(service: Service) -> Server:
    """Set this process up for serving. Nothing answers before that, the health check included."""
    server = Server(service)
    log_to_stderr()
    _allow_more_files()
    server.config.load()
    warm_up(service)
    keep_pauses_short()
    # While a thread builds a long prompt, the event loop waits this long for each of its turns.
    sys.setswitchinterval(0.001)
    return server


def announce(host: str, listener: socket.socket) -> None:
    address = f"[{host}]" if ":" in host else host
    print(f"Listening on http://{address}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)


def _allow_more_files() -> None:
    """A stream takes two, and the usual soft limit is 1,024."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit.
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
