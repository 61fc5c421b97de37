import pytest
from slot_talks import Heard
from talks import small_talk

LAPTOP = "I want to buy a laptop, my budget is $900"
LAPTOP_ZH = "我想买个笔记本，预算5000"


def test_a_task_has_a_goal_constraints_and_progress():
    heard = Heard(LAPTOP, "It must run Linux", "no glossy screens", "I already tried the outlet store")
    assert heard.lines == [
        "goal: I want to buy a laptop",
        "budget: $900",
        "constraint: It must run Linux",
        "constraint: no glossy screens",
        "progress: I already tried the outlet store",
    ]


def test_a_constraint_with_no_known_key_is_pinned_in_the_users_words():
    assert Heard("帮我订张机票", "不要红眼航班，最好是靠窗的").lines[1:] == [
        "constraint: 不要红眼航班",
        "constraint: 最好是靠窗的",
    ]


def test_a_goal_takes_in_the_clauses_that_describe_it():
    assert Heard("我要买台电脑，主要用来写代码，另外预算5000").lines == [
        "goal: 我要买台电脑，主要用来写代码",
        "预算: 5000",
    ]
    assert (
        Heard("Find a flat in Perth, WA, and my budget is $600").lines[0] == "goal: Find a flat in Perth, WA"
    )


def test_a_limit_keeps_its_direction():
    assert Heard("Find me a hotel", "A: What kind?", "4 stars or more").lines[-1] == "rating: 4 stars or more"
    assert Heard("帮我找个酒店", "A: 什么价位？", "500元以内").lines[-1] == "预算: 500元以内"


@pytest.mark.parametrize(
    ("lines", "bound"),
    [
        ([LAPTOP_ZH, "便宜点"], "便宜点 (relative to 5000)"),
        ([LAPTOP_ZH, "A: 这款4600元。", "有没有更便宜的"], "有没有更便宜的 (relative to 4600元)"),
        ([LAPTOP, "Anything cheaper?"], "Anything cheaper (relative to $900)"),
        (["Find a gym within 5 km", "closer"], "closer (relative to within 5 km)"),
        (["Book a table at 8 pm", "a bit earlier"], "a bit earlier (relative to 8 pm)"),
        (["Find me a gym", "closer"], "closer"),
    ],
)
def test_a_vague_constraint_is_tied_to_the_last_value_and_replaces_nothing(lines, bound):
    heard = Heard(*lines)
    assert heard.lines[-1] == f"constraint: {bound}"
    assert heard.values("stale") == []


@pytest.mark.parametrize(
    ("task", "ending"),
    [
        (LAPTOP, "Bought it, all done"),
        (LAPTOP, "Never mind, I don't need the laptop anymore"),
        (LAPTOP, "cancel that"),
        (LAPTOP, "Let's start over"),
        (LAPTOP, "Forget the laptop"),
        (LAPTOP_ZH, "不买了"),
        (LAPTOP_ZH, "已经买好了，谢谢"),
        (LAPTOP_ZH, "算了，不买笔记本了"),
    ],
)
def test_ending_a_task_expires_its_items_and_masks_nothing(task, ending):
    heard = Heard("My name is Dana", task, ending)
    assert heard.lines == ["name: Dana"]
    assert len(heard.values("expired")) == 2
    assert heard.quote(2) == task
    assert 2 in heard.slots.task_messages(4)
    assert 2 not in heard.slots.task_messages(heard.at)


@pytest.mark.parametrize("replacement", ["I'd like to buy a tablet instead", "不买笔记本了，帮我找个平板"])
def test_a_task_can_be_replaced(replacement):
    (goal,) = Heard(LAPTOP if replacement.isascii() else LAPTOP_ZH, replacement).items
    assert goal.position == 2


@pytest.mark.parametrize(
    "later",
    ["Write me a poem about rain", "Thanks, that's all for now", "Cancel my order A-1009", "帮我查下天气"],
)
def test_a_change_of_topic_keeps_the_constraints(later):
    assert "budget: $900" in Heard(LAPTOP, later, *small_talk(15), "All done with lunch").lines


def test_the_messages_of_a_task_outweigh_the_small_talk_around_them():
    heard = Heard(
        "Lovely weather, isn't it?",
        "Can you believe that match?",
        *(f"My neighbour told a long story about his {thing}." for thing in ("boat", "knee", "shed", "cat")),
        "I need a plumber for a leaking boiler",
        "A: Where, and when?",
        "In Leeds, on Tuesday at 9 am",
        "A: Shall I book Hart Heating for Tuesday?",
        "Yes",
        *(f"I liked the film about the {thing}." for thing in ("whale", "train", "chef", "moon")),
    )
    weights = heard.slots.task_messages(heard.at)
    assert set(sorted(weights, key=weights.get)[-2:]) == {12, 14}
    assert 15 in weights
    assert all(0 <= weight <= 1 for weight in weights.values())
    assert weights.get(2, 0) < weights[12] / 4
