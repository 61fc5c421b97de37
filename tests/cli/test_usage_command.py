import json

import pytest
from typer.testing import CliRunner

from contextmode import ContextModeError, Store
from contextmode.cli import app

REPLY = {
    "model": "gpt-4o",
    "choices": [{"message": {"role": "assistant", "content": "Hi"}}],
    "usage": {"prompt_tokens": 1_234_567, "completion_tokens": 1},
}


@pytest.fixture
def usage(tmp_path):
    with Store(tmp_path / "chats.db") as store:
        for tenant in ("shop", "bank"):
            store.for_tenant(tenant).session("[b]ticket").add(["Hello", REPLY])
    command = ["usage", "--db", str(tmp_path / "chats.db")]
    return lambda *flags: CliRunner().invoke(app, [*command, *flags], catch_exceptions=False).stdout


def test_two_tenants_sessions_of_one_id_are_kept_apart(usage):
    rows = json.loads(usage("--json"))["rows"]
    assert {row["session"]: row["calls"] for row in rows} == {"shop/[b]ticket": 1, "bank/[b]ticket": 1}
    with pytest.raises(ContextModeError, match="Give --tenant"):
        usage("[b]ticket")


def test_no_name_or_figure_is_cut_to_the_terminal(usage):
    assert usage("--tenant", "shop").splitlines()[1].split()[:3] == ["[b]ticket", "1", "1,234,567"]
