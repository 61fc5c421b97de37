import pytest

from contextmode.text.intents import is_pleasantry, looks_back

RAMBLE = "The train was late and the cat knocked a plant over. " * 40


@pytest.mark.parametrize(
    "text",
    [
        "What was my order number?",
        "what was my order number",
        "hey whats the address i gave",
        "Remind me of the total.",
        "OK, book it.",
        "Proceed with the reservation.",
        "Anyway, back to the hotel.",
        "About that refund.",
        "I forgot which size I picked",
        "I'd like the same as last time",
        "Thanks, and the price?",
        RAMBLE + "so which day did we settle on",
        "我的订单号是多少",
        "怎么退货",
        "那后天呢",
        "帮我订一下",
        "就按之前说的办吧",
        "说回酒店的事",
        "今天天气真不错，我出去走了一圈。对了我表弟的生日是哪天",
    ],
)
def test_questions_requests_and_returns_look_back(text):
    assert looks_back(text)
    assert not is_pleasantry(text)


@pytest.mark.parametrize(
    "text",
    [
        "I went hiking with the kids.",
        "What a lovely day!",
        "That's what I thought.",
        "When I was young we had a dog, which was great.",
        "Nice weather, right?",
        "That means a lot. If I need anything, I'll reach out.",
        "Let me know if you ever need help.",
        "Good coffee is hard to find",
        "No, the blue one",
        RAMBLE,
        "",
        "我今天去爬山了。",
        "没什么特别的，我什么都吃",
        "好看的电影不多",
    ],
)
def test_statements_do_not(text):
    assert not looks_back(text)
    assert not is_pleasantry(text)


@pytest.mark.parametrize(
    "text",
    [
        "thanks",
        "OK, great. Thank you so much for your help!",
        "Hi there, how are you?",
        "Got it 👍",
        "👍",
        "That's all for now, bye",
        "好的，谢谢你！",
        "嗯嗯，明白了",
        "ＯＫ",
        "你好呀",
    ],
)
def test_a_pleasantry_asks_for_nothing(text):
    assert is_pleasantry(text)
    assert not looks_back(text)
