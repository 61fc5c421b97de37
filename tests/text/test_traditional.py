"""Traditional Chinese is read as simplified Chinese is, and quoted as it was written."""

from datetime import date

from talks import said, small_talk, text_of

from contextmode import Knowledge, Store, fit
from contextmode.text.entities import entities
from contextmode.text.times import periods

NOTED = said("assistant", "好的。")


def test_a_correction_replaces_and_a_request_to_forget_masks():
    chat = Store(budget=2000).session("a")
    for text in (
        "我的電話是13800138000。",
        "幫我訂一間飯店，預算五千塊",
        "預算改成八千塊",
        "請忘記我的電話號碼",
    ):
        chat.add([text, NOTED])
    chat.add("就這樣吧")
    assert [item.value for item in chat.slots() if item.key != "goal"] == ["八千塊"]
    assert "13800138000" not in text_of(chat.prompt())


def test_entities_and_times_keep_their_own_characters():
    found = entities("寄到廣東省廣州市天河區體育東路108號，運費是兩萬圓")
    assert [each.value for each in found] == ["廣東省廣州市天河區體育東路108號", "兩萬圓"]
    assert [(each.words, each.start) for each in periods("下個禮拜三見", date(2025, 3, 3))] == [
        ("下個禮拜三", date(2025, 3, 12))
    ]


def test_a_question_in_one_script_finds_what_was_written_in_the_other():
    history = [*small_talk(20), said("user", "我養的貓叫團團。"), NOTED, *small_talk(40, 20)]
    assert "我養的貓叫團團" in text_of(fit([*history, "我养的猫叫什么？"], budget=400))
    knowledge = Knowledge.from_texts({"a.md": "簽收後七天內可以退貨。", "b.md": "會員每月有優惠券。"})
    assert knowledge.search("怎么退货？")[0].source == "a.md"
