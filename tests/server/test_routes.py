"""The proxy's own routes, who may use them, and the command."""

import pytest
from proxies import KEY, as_command, body, long_talk, session
from typer.testing import CliRunner
from upstream import eventually

from contextmode import ContextModeError, fit
from contextmode.access import Access
from contextmode.cli import app

OTHER = {"Authorization": "Bearer sk-second-secret"}
PRIVATE = [
    ("POST", "/v1/fit", body("Hello")),
    ("POST", "/context/sessions/s/facts", '{"key": "plan", "value": "Gold"}'),
    ("DELETE", "/context/sessions/s", None),
    ("DELETE", "/context/users/u", None),
    ("GET", "/inspect/api/sessions", None),
]


def statuses(proxy, headers=None):
    return {
        proxy.request(verb, path, content=data, headers=headers).status_code for verb, path, data in PRIVATE
    }


def test_fit_explains_a_prompt_without_calling_or_storing(proxy, upstream):
    prompt = fit(long_talk(), budget=300)
    for headers in ({}, session("s")):
        answer = proxy.post("/v1/fit", content=body(long_talk(), budget=300), headers=headers).json()
        assert (answer["tokens"] <= 300, answer["messages"][-1]) == (True, prompt.messages[-1])
        assert headers or (answer["messages"], answer["explanation"]) == (
            prompt.messages,
            prompt.explain(data=True),
        )
    claude = proxy.post("/v1/fit?format=anthropic", content=body("Hello", system="Be brief.")).json()
    assert claude["system"] == "Be brief."
    assert (upstream.seen, proxy.stored("s")) == ([], [])


def test_a_remembered_fact_is_in_later_prompts(proxy, upstream):
    fact = {"key": "plan", "value": "Platinum"}
    assert proxy.post("/context/sessions/a%2Fb/facts", json=fact).json() == {"version": 1}
    assert proxy.ask("Hello", format="anthropic", headers=session("a/b")).status_code == 200
    assert b"Platinum" in upstream.seen[-1].body
    for wrong in (
        {},
        {"key": "plan"},
        fact | {"colour": 1},
        fact | {"task": "yes"},
        fact | {"expires_at": "soon"},
    ):
        assert proxy.post("/context/sessions/s/facts", json=wrong).status_code == 400


def test_only_its_owner_erases_a_session_or_a_user(proxy, upstream):
    for name in "abc":
        proxy.ask("Hello", headers=session(name, User="u"))
    for path, erased in (("/context/sessions/a", 1), ("/context/users/u", 2)):
        assert proxy.delete(path, headers=OTHER).json() == {"erased": 0}
        assert proxy.delete(path).json() == {"erased": erased}
    assert [proxy.stored(name) for name in "abc"] == [[], [], []]
    assert proxy.get("/context/sessions/a").status_code == 405 and len(upstream.seen) == 3


def test_the_inspector_shows_the_callers_sessions_only(proxy):
    proxy.ask("Hello", headers=session("ticket-42"))
    assert "ticket-42" in proxy.get("/inspect/api/sessions").text
    assert "ticket-42" not in proxy.get("/inspect/api/sessions", headers=OTHER).text
    assert "<html" in proxy.get("/inspect", follow_redirects=True).text


def test_off_loopback_stored_text_needs_the_token(start):
    assert statuses(start(access=Access("0.0.0.0"))) == {403}
    proxy = start(access=Access("0.0.0.0", "t0ken"))
    assert statuses(proxy) == statuses(proxy, {"X-Context-Token": "wrong"}) == {401}
    assert statuses(proxy, {"X-Context-Token": "t0ken"}) == {200}
    assert proxy.get("/inspect/").status_code == proxy.ask("Hello").status_code == 200


def test_under_a_configured_tenant_a_key_alone_opens_nothing(start):
    assert statuses(start(tenant="shop"), session("s")) == {403}
    assert statuses(start(tenant="shop", access=Access(token="t")), session("s", Token="t")) == {200}


def test_another_sites_name_or_page_is_refused(start):
    proxy = start(access=Access(names=["chat.example"]))
    for header in ({"Host": "other.example"}, {"Host": "[:"}, {"Origin": "https://other.example"}):
        assert statuses(proxy, header) == {403}
    for header in ({"Host": "Chat.example:80"}, {"Host": "[::1]:80"}, {"Origin": "http://localhost:3000"}):
        assert statuses(proxy, header) == {200}
    assert proxy.ask("Hello", headers=session("s") | {"Origin": "null"}).status_code == 403


def test_the_command_serves_and_keeps_no_key_and_logs_no_text(upstream, tmp_path):
    (tmp_path / "returns.md").write_text("A kettle may be returned within 30 days.")
    flags = (
        "--policy",
        "support",
        "--budget",
        400,
        "--db",
        tmp_path / "c.db",
        "--knowledge",
        tmp_path / "returns.md",
    )
    with as_command(tmp_path / "log", "--upstream", f"{upstream.url}/v1", *flags) as proxy:
        assert proxy.url.startswith("http://127.0.0.1:")
        proxy.ask(
            long_talk(question="Can my plum kettle be returned?"), model="plum", headers=session("plum")
        )
        assert b"within 30 days" in upstream.seen[0].body
        proxy.get(f"/v1/plum?key={KEY}")
        proxy.ask([{"role": "plum"}])
        eventually(lambda: (tmp_path / "log").read_text().count("\n") == 4)
        metrics = proxy.get("/metrics").text
    assert 'contextmode_requests_total{route="chat",status="200"} 1.0' in metrics
    assert 'contextmode_tokens_total{kind="output"} 7.0' in metrics
    assert "plum" not in metrics + (tmp_path / "log").read_text()
    assert not [path for path in tmp_path.iterdir() if KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "url", ["localhost:1", "ftp://127.0.0.1", "http://user:secret@127.0.0.1", "http://[:"]
)
def test_a_wrong_upstream_is_refused_at_the_start(url):
    error = CliRunner().invoke(app, ["serve", "--upstream", url]).exception
    assert isinstance(error, ContextModeError) and "base URL" in str(error) and "secret" not in str(error)


def test_the_public_routes_and_headers_stay(proxy):
    """What is public keeps working for good. Add to these lists; never take from them."""
    asked = {"Session": "s", "User": "u", "History": "full", "Budget": "900", "Mode": "hybrid", "Token": "t"}
    response = proxy.ask("Hello", headers={f"X-Context-{name}": value for name, value in asked.items()})
    told = ("mode", "budget", "tokens-before", "tokens-after")
    assert {f"x-context-{name}" for name in told} <= set(response.headers)
    for method, path, content in [
        ("POST", "/v1/fit", body("Hello")),
        ("POST", "/context/sessions/s/facts", '{"key": "plan", "value": "Pro", "version": 0}'),
        ("DELETE", "/context/sessions/s", None),
        ("DELETE", "/context/users/u", None),
        *(("GET", path, None) for path in ("/inspect/", "/health", "/health/store", "/metrics")),
    ]:
        assert proxy.request(method, path, content=content).status_code == 200, path
