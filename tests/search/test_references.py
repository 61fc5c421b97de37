from types import SimpleNamespace

import pytest

import contextmode
from contextmode.formats.view import View
from contextmode.search.references import References

OTHER_EN = [
    ("It has been raining here all week.", "That sounds dreary. I hope it clears up soon."),
    ("What's the capital of Australia?", "It is Canberra, though many people guess Sydney."),
    ("My sister is learning the cello.", "The cello is a lovely instrument, and hard at first."),
    (
        "How do I get a stain out of a shirt?",
        "1. Blot it gently.\n2. Rinse in cold water.\n3. Wash as usual.",
    ),
    ("Tell me about black holes.", "Black holes are regions where gravity traps even light."),
    ("I slept badly.", "Sorry to hear that. A regular bedtime and a dark room can help."),
    ("Can you recommend a film for tonight?", "You might enjoy a light comedy after a long day."),
    ("The traffic was awful this morning.", "Leaving a little earlier can make a big difference."),
    ("Who painted The Night Watch?", "Rembrandt painted The Night Watch in 1642."),
    ("I should exercise more.", "A short walk each day is a fine start."),
]
OTHER_ZH = [
    ("这几天一直在下雨。", "连着下雨确实让人心烦，希望早点放晴。"),
    ("澳大利亚的首都是哪里？", "是堪培拉，很多人会以为是悉尼。"),
    ("我妹妹在学大提琴。", "大提琴很好听，不过入门比较难。"),
    ("衣服上的油渍怎么洗？", "1. 先用纸吸干\n2. 涂上洗洁精\n3. 再用温水冲洗"),
    ("讲讲黑洞吧。", "黑洞是引力强到连光都逃不出去的天体。"),
    ("昨晚没睡好。", "规律作息、睡前少看手机会有帮助。"),
    ("今天天气怎么样？", "我查不到实时天气，出门前可以看看预报。"),
    ("早上堵车堵得厉害。", "早一点出门会好很多。"),
    ("红楼梦是谁写的？", "红楼梦的作者是曹雪芹。"),
    ("我该多运动了。", "每天散散步就是不错的开始。"),
]
PAIRS_EN = {
    ("Product A", "Product B"): [
        ("Tell me about Product A.", "Product A is a protein bar. It keeps for 12 months."),
        ("And Product B?", "Product B is a yogurt drink. It keeps for 21 days."),
    ],
    ("oat milk", "almond milk"): [
        ("do you have oat milk", "Yes, oat milk is $3 a carton."),
        ("what about almond milk", "We have almond milk too, at $4."),
    ],
    ("Aurora blender", "Nimbus kettle"): [
        ("I'm looking at the Aurora blender.", "It has a 900 W motor and costs $89."),
        ("I'm also interested in the Nimbus kettle.", "That holds 1.7 litres and costs $45."),
    ],
    ("sourdough", "rye loaf"): [
        (
            "Is the sourdough vegan?",
            "Yes, the sourdough is baked without dairy. Its shelf life is four days.",
        ),
        ("Is the rye loaf vegan?", "Yes, the rye loaf is baked without dairy. Its shelf life is a week."),
    ],
    ("Zenith serum", "Lumo cream"): [
        ("What are the ingredients of the Zenith serum?", "Vitamin C and glycerin."),
        ("What are the ingredients of the Lumo cream?", "Shea butter and oil."),
    ],
    ("greek yogurt", "cheddar"): [
        ("I want to buy some greek yogurt", "Our greek yogurt is $2."),
        ("I also need cheddar", "Cheddar is $5."),
    ],
    ("GreenLeaf tea", "SunRoast coffee"): [
        ("How much is GreenLeaf tea?", "Twelve dollars a tin."),
        ("How much is SunRoast coffee?", "Fifteen dollars a bag."),
    ],
}
PAIRS_ZH = {
    ("产品A", "产品B"): [
        ("介绍一下产品A", "产品A是一款蛋白棒，保质期12个月。"),
        ("产品B呢？", "产品B是一款酸奶，保质期21天。"),
    ],
    ("燕麦奶", "杏仁露"): [
        ("你们的燕麦奶怎么样？", "燕麦奶口感顺滑，每盒12元。"),
        ("那杏仁露呢", "杏仁露偏甜，每罐6元。"),
    ],
    ("云南白茶", "有机蜂蜜"): [
        ("我想了解一下云南白茶", "这是今年的新茶，一罐88元。"),
        ("再看看有机蜂蜜", "这是山里采的，一瓶60元。"),
    ],
    ("A产品", "B产品"): [("A产品多少钱？", "A产品99元。"), ("B产品多少钱？", "B产品199元。")],
    ("蓝莓果酱", "花生酱"): [
        ("蓝莓果酱含糖吗", "蓝莓果酱含少量蔗糖，开封后需冷藏。"),
        ("花生酱含糖吗", "花生酱不含蔗糖，开封后需冷藏。"),
    ],
}
ASKED_EN = {
    "what about the first one's shelf life?": 0,
    "How long does the first one keep?": 0,
    "Is the former still in stock?": 0,
    "And the one before?": 0,
    "Back to the product I asked about first: can I freeze it?": 0,
    "I'll take the second.": 1,
    "What's the shelf life of the last one?": 1,
    "How big is the latter?": 1,
}
ASKED_ZH = {
    "那第一个的保质期呢": 0,
    "第一款还有货吗": 0,
    "最开始说的那个能放多久": 0,
    "上一款的保质期是多久": 0,
    "前者贵吗": 0,
    "我要第２个": 1,
    "最后一款的保质期呢": 1,
}


def resolve(turns, question):
    texts = [text for turn in turns for text in turn]
    return References(entries_of(texts)).resolve(question, len(texts))


def entries_of(texts):
    return [
        SimpleNamespace(view=View("assistant" if n % 2 else "user", text)) for n, text in enumerate(texts)
    ]


def cases(pairs, other, asked):
    return [
        pytest.param(turns, other, question, names[which], which, id=f"{names[0]}-{question}")
        for names, turns in pairs.items()
        for question, which in asked.items()
    ]


CASES = cases(PAIRS_EN, OTHER_EN, ASKED_EN) + cases(PAIRS_ZH, OTHER_ZH, ASKED_ZH)


@pytest.mark.parametrize("before", [0, 3])
@pytest.mark.parametrize(("turns", "other", "question", "name", "which"), CASES)
def test_two_things_are_told_apart_thirty_turns_later(turns, other, question, name, which, before):
    reference = resolve(other[:before] + turns + other[before:] * 4, question)
    assert reference.subject == name
    assert reference.positions[:2] == (2 * (before + which), 2 * (before + which) + 1)


@pytest.mark.parametrize(("turns", "other", "question", "name", "which"), CASES[::3])
def test_the_prompt_brings_the_thing_back(turns, other, question, name, which):
    texts = [text for turn in turns + other * 3 for text in turn] + [question]
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
    prompt = contextmode.fit(messages, budget=350)
    shown = "\n".join(message["content"] for message in prompt.messages)
    assert all(text in shown for text in turns[which])
    assert prompt.mode == "retrieval"


@pytest.mark.parametrize(
    "reply",
    [
        "Three:\n1. Harbor Inn - by the sea\n   - free parking\n2. Maple Lodge - quiet\n3. City Suites",
        "- **Harbor Inn**: by the sea\n- **Maple Lodge**: quiet\n- **City Suites**: central",
        "### 1. Harbor Inn\nBy the sea.\n### 2. Maple Lodge\nQuiet.\n### 3. City Suites\nCentral.",
        "I'd suggest Harbor Inn, Maple Lodge or City Suites.",
        "We have three: the Harbor Inn ($90, by the sea), the Maple Lodge ($70), and the City Suites.",
        "You could try (1) Harbor Inn, (2) Maple Lodge, or (3) City Suites.",
        "The first is Harbor Inn, by the sea. The second is Maple Lodge. The third is City Suites.",
    ],
)
@pytest.mark.parametrize("later", [0, 30])
def test_an_item_of_the_assistants_list(reply, later):
    turns = [("Which hotels would you recommend?", reply), *(OTHER_EN * 3)[:later]]
    assert resolve(turns, "Does the second hotel have a pool?") == ("Maple Lodge", (1, 0))
    assert resolve(turns, "Book the last one.").subject == "City Suites"
    assert resolve(turns, "I'll go with option 1").subject == "Harbor Inn"
    assert resolve(turns, "And the fifth one?") is None


@pytest.mark.parametrize(
    "reply",
    [
        "1、海景酒店：靠海\n2、枫叶客栈：安静\n3、城市公寓：方便",
        "推荐海景酒店、枫叶客栈和城市公寓。",
        "有三家：①海景酒店，靠海；②枫叶客栈，安静；③城市公寓。",
        "第一家是海景酒店，靠海。第二家是枫叶客栈，很安静。第三家是城市公寓。",
        "海景酒店、枫叶客栈、城市公寓都不错。",
    ],
)
def test_an_item_of_a_chinese_list(reply):
    turns = [("有什么酒店推荐？", reply), *OTHER_ZH * 3]
    assert resolve(turns, "第二家酒店有早餐吗").subject == "枫叶客栈"
    assert resolve(turns, "订最后一家吧").subject == "城市公寓"


def test_a_list_just_given_is_nearer_than_older_things():
    turns = [
        *PAIRS_EN["Product A", "Product B"],
        *OTHER_EN,
        ("Any board games?", "Try chess, checkers or shogi."),
    ]
    assert resolve(turns, "How do I learn the first one?").subject == "chess"
    assert resolve(turns, "How many months does the first product keep?").subject == "Product A"


def test_things_that_the_assistant_recommends_one_by_one():
    turns = [
        ("Recommend a laptop for travel", "I recommend the ThinkPad X1. It weighs 1.1 kg."),
        ("Anything else?", "You could also try the MacBook Air, at 1.2 kg."),
        *OTHER_EN * 3,
    ]
    assert resolve(turns, "How much is the first laptop you recommended?") == ("ThinkPad X1", (1, 0))
    assert resolve(turns, "What about that one from earlier?").subject == "MacBook Air"
    assert resolve(turns, "Compare the first and the second.") == ("ThinkPad X1, MacBook Air", (1, 0, 3, 2))


def test_the_users_own_alternatives():
    turns = [("Should I learn Rust or Go?", "It depends on your goals."), *OTHER_EN * 3]
    assert resolve(turns, "Is the former hard?").subject == "Rust"
    assert resolve(turns, "Tell me more about the latter").subject == "Go"


def test_old_steps_are_found_only_as_steps():
    assert resolve(OTHER_EN, "How much is the third one?") is None
    assert resolve(OTHER_EN, "Why step 2?").subject == "Rinse in cold water"
    assert resolve(OTHER_ZH, "第二步是什么来着").subject == "涂上洗洁精"


def test_the_opening_of_a_very_long_conversation_is_still_read():
    turns = PAIRS_EN["Product A", "Product B"] + OTHER_EN * 5000
    assert resolve(turns, "And the first product?") == ("Product A", (0, 1))


def test_follow_ups_belong_to_the_thing_in_hand():
    first, second = PAIRS_ZH["燕麦奶", "杏仁露"]
    turns = [first, ("保质期多久？", "保质期九个月。"), ("它含糖吗", "不含。"), second]
    assert resolve(turns + OTHER_ZH * 3, "那第一个的保质期呢") == ("燕麦奶", (0, 1, 2, 3, 4, 5))
    assert resolve(turns, "第二个呢").subject == "杏仁露"
    assert resolve(turns, "刚才那个多少钱").subject == "杏仁露"
    assert resolve(turns, "上一款呢") == ("燕麦奶", (0, 1, 2, 3, 4, 5))


@pytest.mark.parametrize(
    "text",
    [
        "It's the first time I've tried it.",
        "First of all, thanks.",
        "Why did I buy it in the first place?",
        "I was the first one to arrive.",
        "What was the first book she read?",
        "The last few days were hard.",
        "Deliver it on the first.",
        "Wait a second.",
        "The former president spoke.",
        "这是我第一次买",
        "第一个月免费吗",
        "他是第一个到的",
        "再加上一个杯子",
    ],
)
def test_other_uses_of_the_words_point_at_nothing(text):
    assert resolve(PAIRS_EN["oat milk", "almond milk"] + PAIRS_ZH["燕麦奶", "杏仁露"], text) is None


def test_only_what_came_before_counts_and_a_fork_forgets_the_rest():
    entries = entries_of(["Any ideas?", "Try chess or shogi.", "Any ideas?", "Or try tennis or squash."])
    references = References(entries)
    assert references.resolve("the first one?", 2).subject == "chess"
    assert references.resolve("the first one?", 4).subject == "tennis"
    references.truncate(3)
    entries[2:] = entries_of(["Any ideas?", "Or try rowing or judo."])
    assert references.resolve("the first one?", 4).subject == "rowing"
