import json
import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from agent_runs import busywork, step
from typer.testing import CliRunner

import contextmode
from contextmode import BudgetTooSmall, ContextModeError, Policy
from contextmode.cli import app
from contextmode.comparison.advice import advised
from contextmode.comparison.replay import sampled
from contextmode.comparison.tally import Tally
from contextmode.state.fold import Fold

EXAMPLES = Path(__file__).parents[2] / "examples"
MODES = ("auto", "full", "window", "summary", "structured", "retrieval", "hybrid", "layered")
FILLER = "The weather stayed mild and the garden kept growing without much help from anyone. "


def talk(turns, wordiness=1):
    """An order number in the first turn, which the last reply repeats."""
    texts = ["My order number is A-1009 and it arrived broken.", "I am sorry to hear that."]
    texts += [f"Remark {'x' * (n % 7)}. {FILLER * wordiness}" for n in range(2 * turns - 4)]
    texts += ["What was my order number?", "It was A-1009."]
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


@pytest.fixture
def save(tmp_path):
    def write(value, name="talk.json"):
        (tmp_path / name).write_text(value if name.endswith(".toml") else json.dumps(value), encoding="utf-8")
        return tmp_path / name

    return write


def run(*arguments):
    return CliRunner().invoke(app, ["compare", *map(str, arguments)], catch_exceptions=False).stdout


def report(*arguments):
    return json.loads(run(*arguments, "--json"))


@pytest.mark.parametrize("example", ["support_en.json", "support_zh.json"])
def test_each_modes_tokens_are_those_that_fit_gives_turn_by_turn(example, save):
    messages = json.loads((EXAMPLES / example).read_text(encoding="utf-8"))[:30]
    modes = report(save(messages), "--budget", 400)["modes"]

    assert set(modes) == set(MODES)
    for mode in ("full", "auto", "window", "structured"):
        budget = 99_999 if mode == "full" else 400
        prompts = [contextmode.fit(messages[:n], budget=budget, mode=mode) for n in range(2, 31, 2)]
        assert modes[mode]["tokens"] == sum(prompt.tokens for prompt in prompts)


def test_each_route_is_shown_beside_hybrid_on_the_same_calls(save):
    messages = [*talk(20), {"role": "user", "content": "Thanks!"}]
    expected = {}
    for length in range(1, len(messages) + 1, 2):
        auto, hybrid = (contextmode.fit(messages[:length], budget=300, mode=m) for m in ("auto", "hybrid"))
        sums = expected.setdefault(auto.mode, Counter())
        sums.update(calls=1, auto=auto.tokens, hybrid=hybrid.tokens)

    assert report(save(messages), "--budget", 300)["routes"] == expected
    thanks = expected["window"]
    assert thanks["auto"] < thanks["hybrid"]
    assert re.search(
        rf"to window +1 +{thanks['auto']} +{thanks['hybrid']} +-", run(save(messages), "--budget", 300)
    )


def test_a_window_loses_the_value_that_a_later_reply_used(save):
    modes = report(save(talk(20)), "--budget", 300)["modes"]

    assert modes["window"]["reused"] == {"held": 0, "of": 1}
    assert modes["auto"]["reused"] == modes["full"]["reused"] == {"held": 1, "of": 1}


def test_a_value_that_a_tool_call_copies_is_needed(save):
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"id": "A-1009"}'}}
    messages = [*talk(20)[:-1], {"role": "assistant", "content": None, "tool_calls": [call]}]

    assert report(save(messages), "--budget", 300)["modes"]["window"]["reused"] == {"held": 0, "of": 1}


def test_a_value_that_a_reply_makes_up_is_not_needed(save):
    messages = [*talk(4)[:-1], {"role": "assistant", "content": "Your ticket is A-2020."}]

    assert report(save(messages), "--budget", 300)["modes"]["full"]["reused"]["of"] == 0


def test_a_warm_cache_is_read_at_a_tenth_and_written_at_a_premium(save):
    messages = [{"role": "system", "content": FILLER * 100}, *talk(2)]
    first, second = (contextmode.fit(messages[:n], budget=9000).tokens for n in (2, 4))
    modes = report(save(messages), "--budget", 9000)["modes"]

    cached = first - 3  # The request's own tokens come last.
    assert modes["full"]["cost_cold"] == first + second
    assert modes["full"]["cost_warm"] == pytest.approx(1.25 * (first + second - cached) + 0.1 * cached)
    assert modes["auto"]["cost_warm"] == modes["full"]["cost_warm"]


def test_a_known_model_is_priced_in_dollars(save):
    result = report(save({"model": "gpt-4o", "messages": talk(3)}), "--budget", 500)

    assert result["unit"] == "USD"
    assert result["modes"]["full"]["cost_cold"] == pytest.approx(
        result["modes"]["full"]["tokens"] * 2.5e-6, abs=1e-6
    )


def test_the_full_history_is_best_when_it_fits(save):
    advice = report(save(talk(4)), "--budget", 2000)["recommendation"]

    assert advice["mode"] == "full"
    assert Policy.load(save(advice["policy"], "policy.toml")) == Policy(budget=2000)


def test_the_full_history_is_best_when_its_cache_makes_it_cheaper(save):
    messages = talk(20, wordiness=6)
    prices = save("[prices]\ninput = 1\ncache_read = 0.01", "prices.toml")
    result = report(save(messages), "--budget", 2000, "--policy", prices)
    auto, full, advice = result["modes"]["auto"], result["modes"]["full"], result["recommendation"]

    assert auto["tokens"] < full["tokens"] and auto["cost_warm"] > full["cost_warm"]
    assert (advice["mode"], advice["within_budget"] != "full") == ("full", True)
    policy = Policy.load(save(advice["policy"], "policy.toml"))
    assert contextmode.fit(messages[:-1], policy=policy).messages == messages[:-1]


@pytest.mark.parametrize(
    ("needed", "held", "cost", "mode"),
    [(0, 0, 50, "auto"), (50, 50, 50, "window"), (50, 50, 95, "auto"), (50, 40, 50, "auto")],
)
def test_only_evidence_and_a_real_saving_move_the_advice_from_the_default_mode(needed, held, cost, mode):
    figures = dict.fromkeys(MODES, (100, needed)) | {"full": (1000, needed), "window": (cost, held)}
    tallies = {name: Tally(cost_warm=warm, cost_cold=warm) for name, (warm, _) in figures.items()}
    for name, (_, count) in figures.items():
        tallies[name].count("questions", count, needed)
    assert advised(tallies, Policy(budget=500), 500, longest=5000).mode == mode


@pytest.mark.parametrize(
    ("window", "mode"),
    [
        ({"held": 50}, "window"),
        ({"held": 47}, "auto"),
        ({"held": 50, "stated": 35}, "auto"),
        ({"held": 50, "stale": 10}, "auto"),
    ],
)
def test_no_mode_is_advised_for_a_slight_lead_or_if_it_loses_details_or_shows_stale_code(window, mode):
    tallies = {name: Tally(cost_warm=1000 if name == "full" else 100, edited=50) for name in MODES}
    for name, tally in tallies.items():
        figures = {"held": 45, "stated": 96, "stale": 0} | (window if name == "window" else {})
        tally.count("questions", figures["held"], 50)
        tally.count("stated", figures["stated"], 100)
        tally.stale = figures["stale"]

    assert advised(tallies, Policy(budget=500), 500, longest=5000).mode == mode


def test_one_question_is_too_little_to_choose_a_mode(save):
    questions = save([{"question": "What was that about the garden?", "expected": ["garden"]}], "q.json")
    arguments = save(talk(20)), "--budget", 300, "--questions", questions
    result = report(*arguments)
    auto, retrieval = (result["modes"][mode] for mode in ("auto", "retrieval"))

    assert retrieval["questions"] == auto["questions"] and retrieval["cost_warm"] < 0.9 * auto["cost_warm"]
    assert (result["recommendation"]["mode"], result["recommendation"]["ranked"]) == ("auto", False)
    assert "Too little evidence to choose a mode" in run(*arguments)


@pytest.mark.parametrize(("undone", "stale"), [(False, 1), (True, 0)])
def test_code_that_an_edit_replaced_is_stale_without_the_new_code(save, undone, stale):
    old, new = "timeout = seconds_for(request)", "timeout = deadline_of(session)"
    edits = [(old, new), (new, old)] if undone else [(old, new)]
    messages = [
        {"role": "user", "content": "Fix the timeout."},
        *step("read", f"import time\n{old}\n", path="app.py"),
        *(m for a, b in edits for m in step("edit", "Done.", path="app.py", old_string=a, new_string=b)),
        *busywork(4),
        {"role": "assistant", "content": "It is fixed."},
        {"role": "user", "content": f"Why did it say `{old}`?"},
    ]
    modes = report(save(messages), "--budget", 700)["modes"]

    assert (modes["window"]["stale"]["calls"], modes["full"]["stale"]["calls"]) == (stale, 0)
    assert modes["window"]["stale"]["of"] == modes["full"]["stale"]["of"] > 1
    assert re.search(r"Stale\s*\n.* of \d+\s*\n", run(save(messages), "--budget", 700))


def test_the_examples_take_the_routes_for_small_talk_and_for_a_recap():
    for example in EXAMPLES.glob("*.json"):
        messages = json.loads(example.read_text(encoding="utf-8"))

        assert [contextmode.fit(messages[:n], budget=600).mode for n in (-4, -2)] == ["summary", "window"]


def test_the_full_history_is_not_advised_beyond_the_models_window(save):
    policy = save("context_window = 2000", "small.toml")
    advice = report(save(talk(20, wordiness=6)), "--budget", 1000, "--policy", policy)["recommendation"]

    assert advice["mode"] != "full"
    assert "does not fit the model's window" in advice["reasons"][-1]


def test_the_printed_policy_loads_and_keeps_the_given_settings(save):
    given = save(
        '[summariser]\nurl = "http://127.0.0.1:never"\nmodel = "m"\n[prices]\ninput = 2\n'
        "[[slots]]\nname = '套餐'\npattern = '(\\w+) \\[plan\\]'\n",
        "given.toml",
    )
    output = run(save(talk(20)), "--budget", 300, "--policy", given)
    printed = output.partition("Policy.load:\n")[2]

    mode = tomllib.loads(printed)["mode"]
    assert f"Use {mode} with 300 tokens" in output and mode != "window"
    assert Policy.load(save(printed, "policy.toml")) == Policy.load(given).replace(budget=300, mode=mode)
    assert "helper models were not called" in output


def test_a_folder_is_split_by_length_and_asked_the_users_questions(save, tmp_path):
    for name, turns in (("a.json", 3), ("b.json", 12), ("c.json", 40)):
        save(talk(turns)[:-2], name)
    questions = [
        {"question": "Which order was broken?", "expected": ["ａ-1009"]},
        {"question": "Which order?", "expected": "A-1009", "conversation": "c.json"},
        {"question": "Who am I?", "expected": ["Nobody said this"]},
    ]
    result = report(tmp_path, "--budget", 300, "--questions", save(questions, "questions.json"))

    assert {name: group["calls"] for name, group in result["lengths"].items()} == {
        "short": 2,
        "medium": 11,
        "long": 39,
    }
    assert result["modes"]["auto"]["questions"] == {"held": 4, "of": 4}
    assert result["modes"]["window"]["questions"] == {"held": 1, "of": 4}
    assert result["notes"][-1].endswith("expected texts: 3.")


def test_a_long_conversation_is_sampled_and_read_about_once(save, monkeypatch):
    added, add = [], Fold.add
    monkeypatch.setattr(Fold, "add", lambda fold, record: added.append(add(fold, record)))
    messages = talk(500)
    result = report(save(messages), "--budget", 300, "--sample", 40)

    assert (result["calls"], result["replayed"]) == (500, 40)
    assert len(added) < 2 * len(messages)
    assert any("sampled" in note for note in result["notes"])
    whole = contextmode.fit(messages, budget=300).full_tokens
    assert result["modes"]["full"]["tokens_per_call"] == pytest.approx(whole / 2, rel=0.02)


@pytest.mark.parametrize("most", [1, 7, 20, 40, 59])
def test_a_sample_takes_no_call_twice_and_none_that_is_not_there(most):
    for count in range(1, 200):
        calls = [call for run in sampled(count, most) for call in run]
        assert calls == sorted(set(calls)) and 0 < len(calls) <= most and set(calls) <= set(range(count))


def test_a_call_that_no_prompt_fits_is_no_saving(save):
    messages = [*talk(2), {"role": "user", "content": FILLER * 50}]
    result = report(save(messages), "--budget", 300)

    assert result["modes"]["window"]["over_budget"] == 1
    assert result["modes"]["window"]["tokens"] == result["modes"]["full"]["tokens"]


def test_bad_input_is_refused_with_its_cause(save, tmp_path):
    with pytest.raises(ContextModeError, match="holds no file"):
        run(tmp_path, "--budget", 300)
    with pytest.raises(BudgetTooSmall):
        run(save(talk(3)), "--budget", 5)
    with pytest.raises(ContextModeError, match="Give a budget"):
        run(save(talk(3)))
    with pytest.raises(ContextModeError, match="nothing to replay"):
        run(save([{"role": "system", "content": "Hello"}]), "--budget", 300)
    with pytest.raises(ContextModeError, match="question 1 needs"):
        run(save(talk(3)), "--budget", 300, "--questions", save([{"question": "Why?"}], "q.json"))
    misnamed = [{"question": "Which order?", "expected": ["A-1009"], "conversation": "talk"}]
    with pytest.raises(ContextModeError, match=r"no such conversation.*'talk\.json'"):
        run(save(talk(3)), "--budget", 300, "--questions", save(misnamed, "q.json"))
    with pytest.raises(ContextModeError, match="--html takes a file"):
        run(save(talk(3)), "--budget", 300, "--html", tmp_path)


def test_the_page_names_no_other_file_and_a_files_name_stays_text(save, tmp_path):
    run(save(talk(5), "<img src=x>\x1b[31m.json"), "--budget", 100, "--html", tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")

    assert "drawChart" in page and "<img" not in page and "\x1b" not in page
    assert not re.search(
        r"<[^<>]*\b(?:src|href)=|^import |url\(", page.replace("\\u003cimg src=x>", ""), re.M
    )


def test_it_needs_no_server_extra(save, tmp_path):
    code = (
        "import sys; sys.modules.update(starlette=None, uvicorn=None); import contextmode.cli as c; c.main()"
    )
    arguments = ["compare", save(talk(3)), "--budget", "300", "--html", tmp_path / "out.html"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)

    assert "Recommendation" in done.stdout, done.stderr
