from contextlib import ExitStack

import pytest
from proxies import in_thread
from upstream import Upstream


@pytest.fixture
def upstream():
    with Upstream().running() as running:
        yield running


@pytest.fixture
def start(upstream):
    """Starts a proxy in front of the fake upstream."""
    with ExitStack() as stack:
        yield lambda base="/v1", **options: stack.enter_context(in_thread(upstream.url + base, **options))
        upstream.hold = None


@pytest.fixture
def proxy(start):
    return start()
