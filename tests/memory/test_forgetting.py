import json
from datetime import timedelta

import pytest
from slot_talks import START, Heard
from talks import said, small_talk

ADDRESS = "My address is 12 Oak Street, Springfield"
ADDRESS_ZH = "我的地址是浙江省杭州市西湖区文三路90号3栋902"


@pytest.mark.parametrize(
    ("given", "request_"),
    [
        (ADDRESS, "forget my address"),
        (ADDRESS, "Could you please forget my home address?"),
        (ADDRESS, "Please remove my address from your memory"),
        (ADDRESS, "I want you to forget my phone number and my address"),
        (ADDRESS, "Delete my address"),
        (ADDRESS, "Forget where I live"),
        (ADDRESS, "Forget 12 Oak Street"),
        ("The parcel can go to 12 Oak Street, I suppose", "Forget my address."),
        (ADDRESS_ZH, "忘掉我的地址"),
        (ADDRESS_ZH, "把我的地址忘了吧"),
        (ADDRESS_ZH, "请忘记我的收货地址"),
        (ADDRESS_ZH, "不要保存我的地址和电话"),
    ],
)
def test_a_forgotten_value_is_masked_and_leaves_the_items(given, request_):
    heard = Heard(given, "I work at Acme", *small_talk(3), request_)
    assert "Oak" not in heard.quoted
    assert "文三路" not in heard.quoted
    assert "[forgotten]" in heard.quote(0)
    assert heard.lines == [item.line for item in heard.slots.items(4)] == ["employer: Acme"]
    assert heard.slots.forgotten_at == heard.at - 1


@pytest.mark.parametrize(
    "message",
    [
        "don't forget the receipt",
        "Don't forget my address",
        "I forgot my password",
        "I always forget my address",
        "Did you forget my address?",
        "Oh, forget it",
        "Delete my last commit",
        "Forget about the tests for now",
        'The button says "forget my address"',
        "If I ask you to, forget my address",
        "别忘了开发票",
        "不要忘记我的地址",
        "我忘了我的密码",
        "忘记密码怎么办",
        "忘记我的地址了吗",
        "我把我的地址忘了",
    ],
)
def test_other_talk_of_forgetting_forgets_nothing(message):
    assert Heard(ADDRESS, message).slots.forgotten_at == 0


@pytest.mark.parametrize(
    ("given", "request_", "echo", "masked"),
    [
        (ADDRESS, "forget my address", "To 12  OAK street, then", "To [forgotten], then"),
        (ADDRESS, "forget my address", "Oak Street has an oak.", "[forgotten] has an oak."),
        (ADDRESS_ZH, "忘掉我的地址", "已寄到文三路 90 号", "已寄到[forgotten]"),
        ("My phone is +1 415 555 0101", "forget my phone", "Calling 415.555.0101.", "Calling [forgotten]."),
        ("我的电话是13800138000", "忘掉我的电话", "１３８-００１３-８０００", "[forgotten]"),
        (
            "My name is Dana Reyes",
            "forget my name",
            "Hi Dana, try a bandana",
            "Hi [forgotten], try a bandana",
        ),
        (
            "I'm 34 years old",
            "forget my age",
            "Your age is 34. See page 34.",
            "Your age is [forgotten]. See page 34.",
        ),
    ],
)
def test_echoes_are_masked_however_they_are_spelled(given, request_, echo, masked):
    assert Heard(given, "Hello", request_).quote(3, echo) == masked


def test_masked_json_stays_valid():
    heard = Heard(ADDRESS_ZH, "我的电话是13800138000", "忘掉我的地址", "忘掉我的电话")
    fields = {"to": "文三路90号", "phone": 13800138000, "count": 2}
    text = json.dumps(fields | {"inner": json.dumps(fields), "note": 'say "hi"\n13800138000'})
    masked = json.loads(heard.slots.masked(text, 1))
    gone = {"to": "[forgotten]", "phone": "[forgotten]", "count": 2}
    assert masked | {"inner": json.loads(masked["inner"])} == gone | {
        "inner": gone,
        "note": 'say "hi"\n[forgotten]',
    }
    assert "u6587" not in heard.slots.masked(text[:-5], 1)


def test_a_value_that_only_a_tool_gave_is_forgotten_too():
    result = said("tool", '{"email": "dana@example.com", "support": "help@example.org"}', tool_call_id="c")
    heard = Heard("Look me up", result, "Forget my email")
    assert json.loads(heard.quote(2, result["content"])) == {
        "email": "[forgotten]",
        "support": "help@example.org",
    }


def test_forgetting_a_key_forgets_all_its_versions_and_nobody_elses():
    phones = ["My phone is 415-555-0101", "My new phone is 415-555-0102", "My sister's phone is 415-555-0199"]
    heard = Heard(*phones, "Forget my phone number")
    assert heard.quoted.count("415") == 1
    assert heard.lines == ["sister's phone: 415-555-0199"]
    assert "0101" not in repr(heard.slots.changes())


@pytest.mark.parametrize(
    "request_", ["forget what I just said", "Please forget that.", "刚才说的不算", "当我没说"]
)
def test_the_last_turn_can_be_forgotten_whole(request_):
    heard = Heard("I work at Acme", "I am thinking of quitting", "A: Why quit?", request_)
    assert heard.quoted.split("\n")[:4] == ["I work at Acme", "OK.", "[forgotten]", "[forgotten]"]
    assert json.loads(heard.slots.masked('{"reason": "quitting"}', 3)) == {"content": "[forgotten]"}


@pytest.mark.parametrize("request_", ["忘掉刚才那些", "把刚才说的那些都忘了吧", "Forget all that"])
def test_several_recent_turns_can_be_forgotten(request_):
    heard = Heard("今天天气不错", ADDRESS_ZH, "我叫王小明", request_, "A: 好的，王小明")
    assert heard.quoted.split("\n") == [
        "今天天气不错",
        "OK.",
        *["[forgotten]"] * 4,
        request_,
        "好的，[forgotten]",
    ]
    assert heard.lines == []


@pytest.mark.parametrize("request_", ["Forget what I told you about my divorce", "Forget my divorce"])
def test_a_topic_can_be_forgotten(request_):
    heard = Heard("The divorce is final in May", "A: I am sorry.", "I work at Acme", request_)
    assert heard.quoted.split("\n")[:3] == ["[forgotten]", "[forgotten]", "I work at Acme"]


def test_everything_can_be_forgotten():
    heard = Heard(ADDRESS, "Nice day").apply(key="plan", value="Pro").say("Forget everything about me")
    assert heard.lines == []
    assert heard.quoted.count("[forgotten]") == 4
    assert heard.slots.forgettings()[0].key == "*"


def test_a_value_that_is_stated_again_is_usable_from_there():
    heard = Heard(
        ADDRESS, "forget my address", "Do you still have 12 Oak Street?", ADDRESS, "A: To Oak Street."
    )
    assert [heard.quote(position).count("Oak") for position in (0, 4, 6, 7)] == [0, 0, 1, 1]
    assert heard.lines == ["address: 12 Oak Street, Springfield"]


def test_an_expiry_acts_as_a_forgetting_once_the_logs_time_passes_it():
    heard = Heard("Hello").apply(key="door code", value="7741", expires_at=START + timedelta(hours=1))
    heard.say("Which code?", "A: It is 7741.")
    assert heard.lines == ["door code: 7741"]
    heard.say("And now?", after=timedelta(hours=1))
    assert (heard.lines, heard.quote(3), heard.slots.forgotten_at) == ([], "It is [forgotten].", 5)


def test_setting_a_value_again_extends_its_life():
    heard = Heard("Hello").apply(key="door code", value="7741", expires_at=START + timedelta(hours=1))
    heard.apply(key="door code", value="7741").say("And now?", after=timedelta(hours=2))
    assert heard.lines == ["door code: 7741"]


def test_personal_information_covers_the_facts_of_another_session_too():
    (asked,) = Heard("Please delete my personal information").slots.forgettings()
    other = Heard("My salary is $85,000", "Always answer in French").apply("forget", key=asked.key)
    assert other.lines == ["instruction: Always answer in French"]


def test_a_forgetting_can_be_carried_to_another_session():
    (asked,) = Heard("Forget my address").slots.forgettings()
    assert (asked.key, asked.values, asked.time) == ("address", (), START + timedelta(seconds=1))
    other = Heard(ADDRESS_ZH, "Bluebird is the word").apply("forget", key=asked.key, values=["bluebird"])
    assert other.quoted.split("\n")[::2] == ["我的地址是[forgotten]", "[forgotten] is the word"]
