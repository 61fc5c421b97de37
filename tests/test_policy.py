import pickle

import pytest

from contextmode import ContextModeError, Endpoint, Policy, Slot

FILE = """
preset = "support"
timezone = "Asia/Shanghai"

[summariser]
url = "http://127.0.0.1:8080/v1"
model = "small"

[[slots]]
name = "套餐"
values = ["Basic", "Pro"]
"""


@pytest.mark.parametrize("saved", [FILE.encode(), FILE.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_builds_on_its_preset(tmp_path, saved):
    (tmp_path / "policy.toml").write_bytes(saved)
    assert Policy.load(tmp_path / "policy.toml") == Policy.preset(
        "support",
        timezone="Asia/Shanghai",
        summariser=Endpoint("http://127.0.0.1:8080/v1", "small"),
        slots=[Slot("套餐", values=("Basic", "Pro"))],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budgit = 5", "Did you mean 'budget'"),
        ("budget = 0", "at least 1"),
        ('budget = "600"', "not the text '600'"),
        ("budget: 600", "line 1.*TOML"),
        ('preset = "SUPPORT"', "Did you mean 'support'"),
        ('preset = ""', "Unknown preset"),
        ('preset = "rag"\nname = "mine"', "Unknown setting 'name'"),
        ("[shares]\nfacts = 0.2\nbudget = 600", "budget is the policy's own setting"),
        ('[summariser]\nurl = "http://127.0.0.1/v1"\nmodle = "a"', "Did you mean 'model'"),
        ('[summariser]\nurl = "http://127.0.0.1/v1"', "model must be a model's name"),
        ('[[slots]]\nvalues = ["Pro"]', "name must be text"),
        ('timezone = "Beijing"', "IANA"),
        ("[shares]\nwindow = 0.8\nrecall = 0.8", "sum of shares"),
        ('[routes]\nchat = "tiny"', "Unknown route"),
        ('[[slots]]\nname = "a"\npattern = "("', "pattern of slot 'a'"),
        ('summariser = "gpt-4o"', "url, model"),
    ],
)
def test_a_bad_file_names_itself_and_the_cause(tmp_path, text, cause):
    (tmp_path / "policy.toml").write_text(text + "\n")
    with pytest.raises(ContextModeError, match=f"policy.toml: .*{cause}"):
        Policy.load(tmp_path / "policy.toml")


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda: Policy(summarizer=print), "Did you mean 'summariser'"),
        (lambda: Policy(max_tokens=900), "Choose from allocation, budget"),
        (lambda: Policy(idle_turns=None), "whole number"),
        (lambda: Policy(budget=900, history_budget=600), "not both"),
        (lambda: Policy(helper_timeout=0), "a number from"),
        (lambda: Slot("plan", ["Basic", "Pro"]), "values="),
        (lambda: Slot("seats", values=[1, 2]), "list of texts"),
        (lambda: Endpoint("small", "http://127.0.0.1/v1"), "starts with http"),
        (lambda: Endpoint("http://127.0.0.1/v1", "small", api_key="k"), "key_variable"),
        (lambda: Endpoint("http://127.0.0.1/v1", "small", context_window="8k"), "whole number"),
    ],
)
def test_a_mistake_in_code_is_refused_at_once_with_its_remedy(mistake, remedy):
    with pytest.raises(ContextModeError, match=remedy):
        mistake()


def test_a_budget_replaces_a_preset_s_own():
    policy = Policy.preset("support").replace(budget=900)
    assert (policy.budget, policy.history_budget) == (900, None)


def test_a_policy_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(Policy.preset("agent"))) == Policy.preset("agent")
