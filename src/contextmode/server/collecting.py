"""Keeping the garbage collector's pauses short.

A full collection stops every stream while it looks through all the cached conversations: about 10 ms for a
thousand messages. They hold no cycles, and are freed without it. So what has survived one collection is left
out of the next ones, but for a rare collection of everything, which finds the few cycles among it.
"""

import gc
import time
from collections.abc import Mapping

_OLDEST = 2
_THAW_SECONDS = 600


def keep_pauses_short() -> None:
    thawed = time.monotonic()

    def after(phase: str, details: Mapping[str, int]) -> None:
        nonlocal thawed
        if phase != "stop" or details["generation"] != _OLDEST:
            return
        if time.monotonic() - thawed < _THAW_SECONDS:
            gc.freeze()
        else:
            thawed = time.monotonic()
            gc.unfreeze()

    gc.callbacks.append(after)
    gc.collect()
