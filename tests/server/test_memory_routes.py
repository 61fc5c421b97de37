"""A user's memory through the proxy."""

import pytest
from proxies import session

from contextmode.access import Access

MEMORY, FORGETTINGS = "/context/memory/team%2Fann", "/context/forgettings/team%2Fann"
OTHER = {"Authorization": "Bearer sk-second-secret"}
PLAN = {"key": "plan", "value": "Platinum"}
ROUTES = [
    ("GET", MEMORY, None),
    ("POST", MEMORY, PLAN),
    ("POST", FORGETTINGS, {"key": "*"}),
    ("GET", FORGETTINGS, None),
    ("DELETE", f"{FORGETTINGS}?id=x", None),
]


def texts(proxy, headers=None):
    return [entry["text"] for entry in proxy.get(MEMORY, headers=headers).json()["entries"]]


def test_memory_is_listed_added_to_forgotten_and_restored(proxy, upstream):
    def sent(id):
        proxy.ask("What should I cook?", headers=session(id, User="team/ann"))
        return upstream.seen[-1].body.decode()

    proxy.ask("I'm allergic to peanuts.", headers=session("first", User="team/ann"))
    assert proxy.post(MEMORY, json=PLAN).json() == {"remembered": "plan"}
    said, added = proxy.get(MEMORY).json()["entries"]
    assert (said["by"], said["session"], added["key"], added["session"]) == ("user", "first", "plan", None)
    assert all(word in sent("second") for word in ("peanuts", "plan: Platinum"))

    ids = [
        proxy.post(FORGETTINGS, json=e).json()["id"] for e in ({"source": said["source"]}, {"key": "plan"})
    ]
    assert not any(word in sent("third") for word in ("peanuts", "Platinum"))
    assert [each["id"] for each in proxy.get(FORGETTINGS).json()["forgettings"]] == ids
    assert proxy.delete(FORGETTINGS, params={"id": ids[1]}).json() == {"restored": ids[1]}
    assert texts(proxy) == ["Platinum"]


def test_another_key_neither_sees_nor_forgets_it(proxy):
    proxy.post(MEMORY, json=PLAN)

    assert texts(proxy, OTHER) == []
    proxy.post(FORGETTINGS, json={"key": "*"}, headers=OTHER)
    assert texts(proxy) == ["Platinum"]


def test_a_bad_request_changes_nothing_and_goes_nowhere(proxy, upstream):
    proxy.post(MEMORY, json=PLAN)
    wrong = [
        *(
            (MEMORY, each)
            for each in ({}, [], {"key": "plan"}, PLAN | {"task": 1}, PLAN | {"expires_at": "soon"})
        ),
        *(
            (FORGETTINGS, each)
            for each in ({}, {"key": ["plan"]}, {"source": "x"}, {"key": "plan", "all": 1})
        ),
        ("/context/memory/", PLAN),
    ]

    assert {proxy.post(path, json=body).status_code for path, body in wrong} == {400}
    assert {proxy.delete(FORGETTINGS + query).status_code for query in ("", "?id=x", "?id=x&id=y")} == {400}
    assert (texts(proxy), upstream.seen) == (["Platinum"], [])


@pytest.mark.parametrize(
    ("settings", "headers", "status"),
    [
        ({"access": Access(token="secret")}, {}, 401),
        ({"tenant": "acme"}, {}, 403),
        ({}, {"Origin": "https://elsewhere.example"}, 403),
    ],
)
def test_they_are_guarded_as_the_sessions_routes_are(start, settings, headers, status):
    proxy = start(**settings)
    answers = (proxy.request(verb, path, json=body, headers=headers) for verb, path, body in ROUTES)

    assert {answer.status_code for answer in answers} == {status}
