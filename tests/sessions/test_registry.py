import weakref

from talks import contents

from contextmode import Store
from contextmode.sessions.registry import Registry
from contextmode.stores.backend import Key


def touched(registry, name):
    with registry.locked(Key("", name)) as log:
        return weakref.ref(log)


def test_the_least_recently_used_logs_leave_when_the_bound_is_passed():
    registry = Registry(most_bytes=200_000)
    logs = [touched(registry, name) for name in "abcad"]
    assert [log() is not None for log in logs] == [True, False, True, True, True]


def test_a_log_in_use_stays_and_so_does_the_latest():
    registry = Registry(most_bytes=0)
    with registry.locked(Key("", "held")) as held:
        first, latest = touched(registry, "a"), touched(registry, "b")
        assert first() is None and latest() is not None
        assert touched(registry, "held")() is held


def test_a_session_that_left_the_cache_is_read_again():
    store = Store(cache_bytes=0)
    for turn in "123":
        for id in "ab":
            store.session(id).add(id + turn)
    assert contents(store.session("a")) == ["a1", "a2", "a3"]
