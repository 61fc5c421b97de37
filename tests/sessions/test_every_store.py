from backends import location, sqlite_url  # noqa: F401
from servers import cluster_url, postgres_url, redis_url  # noqa: F401
from talks import said, small_talk, text_of

from contextmode import Policy, Store


def test_two_workers_share_a_users_sessions(location):  # noqa: F811
    policy = Policy(budget=500, summariser=lambda _: "They talked about hobbies.")
    with Store(location, policy=policy) as one, Store(location, policy=policy) as other:
        old = one.session("old", user="u")
        old.add(
            [
                "My address is 12 Juniper Lane, Springfield.",
                said("assistant", "Noted."),
                *small_talk(20),
                "Go on",
            ]
        )
        old.prompt(mode="summary")
        one.wait()
        assert other.usage().summaries == 1

        new = other.session("new", user="u")
        new.add("Where do I live?")
        assert "Juniper" in text_of(new.prompt())
        written = one.sessions()[-1]
        new.forget("address")
        assert one.sessions()[-1] == written  # Being told to forget does not make a session newer.
        assert "Juniper" not in text_of(old.prompt())
        assert one.erase(user="u") == 2 and new.records() == []
