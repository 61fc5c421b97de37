import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextmode.text.entities import entities

FOUND = {
    "address": [
        ("地址是{}。", "浙江省杭州市西湖区文三路90号3栋902"),
        ("收货人王小明{}", "浙江省杭州市西湖区文三路９０号３栋９０２"),
        ("寄到{}，收件人李雷", "北京市朝阳区建国路88号SOHO现代城A座1203室"),
        ("送到{}", "成都市武侯区天府大道北段1700号"),
        ("改成{}", "杭州市西湖区文一西路969号"),
        ("我搬到{}了", "阳光花园小区5号楼2单元301"),
        ("{}", "上海市静安区南京西路1266弄5号201室"),
        ("老家在{}", "湖南省长沙县黄花镇大路村三组18号"),
        ("I live at {}. It's nice.", "1600 Pennsylvania Avenue NW, Washington, DC 20500"),
        ("send to {} please", "12 main st, springfield, il 62704"),
        ("{}", "Flat 2, 10 Downing Street, London SW1A 2AA"),
        ("It's {} and I'm in all day", "350 5th Ave, Suite 3400, New York, NY 10118"),
        ("We moved to {}. Please update it.", "9 Elm Dr"),
        ("my address is {}", "Hauptstraße 5, 10115 Berlin"),
        ("Use {}", "PO Box 123, Austin, TX 78701, USA"),
    ],
    "phone": [
        ("It is {}.", "415-555-0132"),
        ("Try {} instead", "(415) 555-0199 ext. 12"),
        ("my phone is {}", "2125550147"),
        ("From abroad, {}", "+44 20 7946 0958"),
        ("打{}就行", "138 0013 8000"),
        ("打{}就行", "１３８００１３８０００"),
        ("座机{}", "010-62345678"),
    ],
    "id": [
        ("My order {} arrived broken", "A-1009"),
        ("订单{}坏了", "Ａ－１００９"),
        ("order {}", "a-1009"),
        ("订单号是{}", "13800138000"),
        ("it was {}, I think", "#48213"),
        ("I am {}", "mia_li_3668"),
        ("Cancel {}.", "ZFA04Y"),
        ("the booking reference is {}", "QWERTY"),
        ("the card ending in {}", "4242"),
        ("快递{}到哪了", "SF1234567890123"),
    ],
    "amount": [
        ("It was {}.", "$1,299.00"),
        ("It was {}.", "€1.299,00"),
        ("about {} or so", "five hundred dollars"),
        ("say {}", "£20-£30"),
        ("my budget is {}", "8000"),
        ("预算{}", "八千块"),
        ("大概{}吧", "1.5万元"),
        ("一共{}", "￥３，２９９．００"),
        ("预算改成{}吧", "一万二"),
        ("这个{}", "五元三毛"),
    ],
    "date": [
        ("Come {}.", "next Friday at 3pm"),
        ("It is on {}", "Friday, May 5 at 9:30 a.m. EST"),
        ("logged {}", "2023-05-03T14:30:00Z"),
        ("I'm free {}", "3 to 5pm tomorrow"),
        ("{}送", "明天下午三点半"),
        ("约在{}", "下周三上午10:30"),
        ("{}见", "周五三点"),
    ],
    "email": [("Write to {}.", "dana.w+shop@example.com"), ("邮箱是{}请发我", "wang@example.com")],
    "url": [("See ({}).", "https://example.com/a?b=1"), ("网址{}。", "www.example.com/help")],
}


@pytest.mark.parametrize(
    ("kind", "frame", "value"), [(kind, *case) for kind, cases in FOUND.items() for case in cases]
)
def test_a_value_is_found_whole_and_verbatim(kind, frame, value):
    assert [(entity.kind, entity.value) for entity in entities(frame.format(value))] == [(kind, value)]


@pytest.mark.parametrize(
    "text",
    [
        "I may go, and we march on.",
        "I walked 2 miles down the road to a 4 lane highway",
        "I weigh 180 pounds and want to order 100 pizzas",
        "COVID-19, GPT-4, iPhone 15, UTF-8, Python 3.11.7, 192.168.1.100, 1080p, SHA-256",
        "x[1:20]; color: #123456; port 8080; a = 1000000000; size=2048; i+12345678",
        "我知道3号线怎么走，这个市场不错",
        "我们一块去吧，给我两块蛋糕",
        "有一点贵，第三点很重要",
    ],
)
def test_lookalikes_are_left_alone(text):
    assert entities(text) == []


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("Hi, my sister's phone is 415-555-0132, thanks", ["my sister's phone is 415-555-0132"]),
        ("我叫王小明，订单号 A-1009，东西坏了", ["订单号 A-1009"]),
        ("415-555-0132 is my sister's. Bye.", ["415-555-0132 is my sister's"]),
        ("Send it to my office, 12 Main Street", ["Send it to my office, 12 Main Street"]),
        ("I paid $20 for the cable and the case was $35", ["I paid $20 for the cable", "the case was $35"]),
    ],
)
def test_the_phrase_says_whose_or_what_it_is(text, phrases):
    assert [entity.phrase for entity in entities(text)] == phrases


PIECES = [value for cases in FOUND.values() for _, value in cases] + list(" ,.，。-1\n\0\ud800İ")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join))
def test_spans_are_verbatim_and_never_overlap(text):
    end = 0
    for entity in entities(text):
        assert end <= entity.start < entity.end
        assert text[entity.start : entity.end] == entity.value
        assert entity.value in entity.phrase and entity.phrase in text
        end = entity.end


@pytest.mark.parametrize("kind", FOUND)
def test_a_long_text_gives_what_its_sentences_do(kind):
    padding = "The weather stayed fine all along the coast. " * 12
    for frame, value in FOUND[kind]:
        text = f"{padding}{frame.format(value)}\n\n{padding}"
        assert [(each.kind, each.value) for each in entities(text)] == [(kind, value)]


def test_a_link_longer_than_a_rules_reach_is_whole():
    link = f"https://shop.example/track?token={'a1' * 300}"
    assert [each.value for each in entities(f"See {link} for more.")] == [link]
