import pytest
from slot_talks import Heard
from talks import small_talk


@pytest.mark.parametrize(
    ("first", "correction", "old", "new"),
    [
        ("我想买个笔记本，预算5000", "预算改成 8000", "5000", "8000"),
        ("我的预算是5000元", "预算提高到八千", "5000元", "八千"),
        ("我想买手机，预算三千", "算了，还是五千吧", "三千", "五千"),
        ("预算5000", "不是5000，是6000", "5000", "6000"),
        ("帮我订周五的位子", "改成周六吧", "周五", "周六"),
        ("帮我订一张从北京到上海的机票", "不去上海了，去杭州", "上海", "杭州"),
        ("明天送", "改成后天", "明天", "后天"),
        ("我在阿里工作", "我跳槽到腾讯了", "阿里", "腾讯"),
        ("我的手机号是13800138000", "我换号了，新号码是13700137000", "13800138000", "13700137000"),
        ("地址是朝阳区建国路88号", "写错了，应该是朝阳区建国路99号", "朝阳区建国路88号", "朝阳区建国路99号"),
        ("我住在杭州", "我搬到成都了", "杭州", "成都"),
        ("Book a table for Thursday at 7pm", "actually make it Friday", "Thursday", "Friday"),
        ("Book a table for 7 pm", "No, at 8 pm", "7 pm", "8 pm"),
        ("The review is on Thursday", "It has been moved to Friday", "Thursday", "Friday"),
        ("Book a room for 2 nights", "can we do 3 nights instead?", "2 nights", "3 nights"),
        ("Book a flight from Boston to Denver", "Not Denver, Austin", "Denver", "Austin"),
        ("Book a flight on March 3", "Could you change the date to March 5?", "March 3", "March 5"),
        ("Order a blue shirt", "red instead of blue", "blue", "red"),
        ("I need a laptop, budget 5000", "make it 8000", "5000", "8000"),
        ("I need a laptop under $1000", "Let's raise the budget to $1500", "under $1000", "$1500"),
        ("My budget is $1,200", "Actually, my budget is now $1,500", "$1,200", "$1,500"),
        ("My address is 12 Oak Street", "I've moved to 5 Elm Road", "12 Oak Street", "5 Elm Road"),
        ("Ship it to 12 Oak Street", "Please use my new address: 5 Elm Road", "12 Oak Street", "5 Elm Road"),
        ("My email is a@example.com", "Use b@example.org instead", "a@example.com", "b@example.org"),
        ("my phone is 415-555-0101", "oops, typo, it's 415-555-0102", "415-555-0101", "415-555-0102"),
        ("My order number is A-1009", "Sorry, my order number is A-1090", "A-1009", "A-1090"),
        (
            "My budget for the trip is $3,000",
            "I think I can stretch the budget to $4,000",
            "$3,000",
            "$4,000",
        ),
        ("Our deadline is March 15", "The deadline got pushed to April 2", "March 15", "April 2"),
        ("Schedule the call for Monday", "Monday doesn't work, how about Tuesday?", "Monday", "Tuesday"),
        ("我的预算是3000", "预算没那么多了，只有2000", "3000", "2000"),
        ("我想要黑色的", "换白色的吧", "黑色", "白色"),
        ("I work at Acme", "I got a new job at Globex last week", "Acme", "Globex"),
        ("My favorite color is blue", "my favourite colour is green", "blue", "green"),
    ],
)
def test_a_correction_replaces_the_old_value(first, correction, old, new):
    heard = Heard(first, correction)
    assert heard.values("stale") == [old]
    assert heard.items[-1].value == new
    assert f"{old} [replaced]" in heard.quote(0)
    assert f"{new} [replaced]" not in heard.quoted


@pytest.mark.parametrize(
    ("lines", "ends"),
    [
        (["北京明天的天气", "那后天呢", "算了，换成上海"], ["后天", "上海"]),
        (["上海今天天气怎么样？", "那杭州呢", "周六呢？"], ["杭州", "周六"]),
        (["Will it rain in Paris tomorrow?", "What about Friday?", "And in Rome?"], ["Friday", "Rome"]),
    ],
)
def test_an_ellipsis_changes_one_value_of_the_last_question(lines, ends):
    goal, *values = Heard(*lines).items
    assert goal.value.count("[replaced]") == 2
    assert [item.value for item in values] == ends


@pytest.mark.parametrize(
    "lines",
    [
        ["My phone is 415-555-0101", "My sister's phone is 415-555-0199"],
        ["我的电话是13800138000", "我姐姐的电话是13900139000"],
        ["My order number is A-1009", "My order number is A-1010"],
        ["订单号是A-1009", "还有一个订单，订单号是A-1010"],
        ["My email is a@example.com", "My work email is b@example.org"],
        ["My address is 12 Oak Street", "I live in Springfield"],
        ["My sister is Anna", "My sister is Beth"],
        ["My phone is 415-555-0101", "My phone is now a Pixel 9"],
        ["Book a car from March 3 to March 9", "Make it March 5"],
        ["Book a table on Friday", "Also book one on Saturday"],
        ["I want to buy a laptop, my budget is $900", "Find me a hotel, my budget is $200"],
        ["My budget is 5000", "If I change the budget to 8000, what could I get?"],
        ["My budget is 5000", "Don't change the budget to 8000"],
        ["My budget is $900", "The new one is $1,400, which is over my budget"],
        ["My phone is 415-555-0101", "They changed the hotel's phone to 415-555-0177"],
        ["My home address is 12 Oak Street", "My shipping address is 5 Elm Road"],
        ["I work at Acme", "My company is hiring"],
        ["I work as a nurse", "My job is stressful"],
        ["我在腾讯上班", "我的公司是做游戏的"],
        ["预算5000", "如果预算改成8000呢"],
        ["预算5000", "预算不要改成8000"],
    ],
)
def test_when_unsure_nothing_is_replaced(lines):
    assert Heard(*lines).values("stale") == []


def test_of_three_employers_the_last_is_current():
    heard = Heard("I work at Acme", "I now work at Globex", "I just started working at Initech")
    assert heard.lines == ["employer: Initech"]
    assert heard.quoted.count("[replaced]") == 2
    assert [item.value for item in heard.slots.items(4)] == ["Globex"]
    assert heard.slots.marked("I now work at Globex", 2, 4) == "I now work at Globex"


def test_a_value_that_comes_back_is_no_longer_marked():
    heard = Heard("My budget is 5000", "Make it 8000", "Change the budget back to 5000")
    assert heard.quoted.count("[replaced]") == heard.quoted.count("8000 [replaced]") == 1


def test_a_correction_finds_its_task_after_a_change_of_topic():
    heard = Heard("I want to buy a laptop, my budget is $900", "Find me a hotel, my budget is $200")
    assert heard.say(*small_talk(20), "Change the laptop budget to $1,100").values("stale") == ["$900"]


def test_echoes_are_marked_and_other_uses_of_the_number_are_not():
    heard = Heard(
        "My budget is 5000",
        "A: With $5,000 you can have a 5000 mAh battery.",
        *small_talk(8),
        "The population of my village is 5000",
        "Change my budget to 8000",
    )
    assert heard.quote(1) == "With $5,000 [replaced] you can have a 5000 mAh battery."
    assert heard.quote(18) == "The population of my village is 5000"
    assert heard.quote(17, '{"budget": 5000, "id": 15000}') == '{"budget": 5000 [replaced], "id": 15000}'


def test_part_of_an_old_address_is_marked_unless_the_new_one_shares_it():
    heard = Heard(
        "My address is 12 Oak Street, Salem", "A: To 12 OAK ST it is.", "I've moved to 40 Oak Street"
    )
    assert heard.quote(1) == "To 12 OAK ST [replaced] it is."
    assert heard.quote(2) == "I've moved to 40 Oak Street"


def test_an_accepted_alternative_replaces_what_was_asked_for():
    offer = "A: Sorry, that is taken. Would 7:30 pm do?"
    assert Heard("Book a table at 7 pm", offer, "Yes").values("stale") == ["7 pm"]
    assert Heard("Book a table at 19:30", "A: Please confirm: 7:30 pm?", "Yes").values("stale") == []
