"""The encoding gives back exactly what it was given, or refuses."""

from array import array
from collections import Counter, OrderedDict, defaultdict
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextmode.memory.talk import Said, Talk
from contextmode.snapshots.classes import Unsupported
from contextmode.snapshots.paged import Paged
from contextmode.snapshots.snapshot import Capture, restored
from contextmode.state.mentions import Mention

KEYS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(st.characters()),
    st.binary(),
    st.dates(),
    st.timedeltas(),
    st.datetimes(
        datetime(1990, 1, 1),
        datetime(2100, 1, 1),
        timezones=st.sampled_from([None, UTC, ZoneInfo("Asia/Tokyo")]),
    ),
)
VALUES = st.recursive(
    KEYS | st.builds(array, st.just("I"), st.lists(st.integers(0, 99))) | st.builds(range, st.integers(0, 9)),
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.builds(Mention, inner, inner),
        st.frozensets(KEYS, max_size=1),
        st.sets(KEYS, max_size=1),
        *(
            st.dictionaries(KEYS, inner).map(kind)
            for kind in (dict, OrderedDict, lambda d: defaultdict(list, d))
        ),
    ),
    max_leaves=12,
)


def section_of(value, known=None, now_known=None):
    return Capture(value, lambda _: None).section(known or {}, {} if now_known is None else now_known)


def again(value):
    return restored(section_of(value))[0]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(VALUES)
def test_values_keep_their_types_and_order(value):
    assert ascii(again(value)) == ascii(value)


def test_values_that_compare_equal_are_still_told_apart():
    value = [[0.0, -0.0], [1, True, 1.0], [2**40] + [1] * 3000, [*range(3000)], [*map(str, range(3000))]]
    value += [Counter("aab"), ["\ud83d\ude00", "\U0001f600"]]
    assert ascii(again(value)) == ascii(value)


def test_what_is_shared_stays_shared_and_cycles_close():
    talk, shared = Talk(), []
    talk.said = [(talk, shared), shared, []]
    copy = again(talk)
    assert type(copy) is Talk and copy.said[0][0] is copy
    assert copy.said[0][1] is copy.said[1] is not copy.said[2]


@pytest.mark.parametrize(
    "value",
    [
        print,
        lambda: 0,
        Talk,
        iter([]),
        object(),
        defaultdict(lambda: 0),
        [Mention(0, Talk())] * 99,
        Unsupported(),
    ],
)
def test_what_cannot_be_restored_exactly_is_refused(value):
    with pytest.raises(Unsupported):
        section_of({"state": value})


def test_a_page_is_encoded_again_only_if_it_has_changed():
    rows, known = [Said(n, f"Text {n}.") for n in range(64)], {}
    first = section_of(rows, now_known=known)
    rows[20] = Said(20, "Another.")
    assert rows[40].topic
    second = section_of(rows, known)
    assert [old is new for old, new in zip(first[2:], second[2:], strict=True)] == [True, False, False, True]
    copy = restored(second)[0]
    assert copy[20].text == "Another." and "topic" in vars(copy[40])


INDEXES = st.integers(-60, 60)
SLICES = st.builds(slice, st.none() | INDEXES, st.none() | INDEXES, st.sampled_from([None, None, -1, 2]))
NEW = Mention(-1, "new")
CHANGES = [
    lambda items, where: items[where],
    lambda items, where: items.__delitem__(where),
    lambda items, where: items.__setitem__(where, [NEW] * 3 if isinstance(where, slice) else NEW),
    lambda items, where: items.insert(where, NEW),
    lambda items, where: items.pop(where if isinstance(where, int) else -1),
    lambda items, _: items.append(NEW),
    lambda items, _: [NEW] + items.copy() + [NEW],  # noqa: RUF005
]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(CHANGES), INDEXES | SLICES), max_size=4))
def test_a_list_in_pages_behaves_as_a_list(changes):
    plain = [Mention(n, str(n)) for n in range(50)]
    paged = again(plain)
    assert isinstance(paged, Paged)
    for change, where in changes:
        results = []
        for items in (plain, paged):
            try:
                results.append(change(items, where))
            except (IndexError, TypeError, ValueError):
                results.append("refused")
        assert results[0] == results[1]
    assert again(paged) == plain == paged
