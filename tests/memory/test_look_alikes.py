"""Messages that name a fact beside a word of change or of deleting, and ask for neither."""

import pytest
from slot_talks import Heard

KNOWN_EN = (
    "my name is Dana Reyes, my email is d@x.org, my phone is 415-555-0132, my password is abc12345",
    "my address is 12 Oak Street, my budget is $500",
    "how do bees fly",
)
KNOWN_ZH = (
    "我叫王小明，我的邮箱是d@x.org，我的电话是13812345678",
    "我的地址是白桦路7号，预算500",
    "蜜蜂怎么飞",
)


@pytest.mark.parametrize(
    "message",
    [
        "can you drop my last commit",
        "remove that",
        "I never remember my email",
        "why did you forget my address",
        "you keep forgetting my name",
        "i don't know my phone number by heart",
        "I can't remember my password",
        "delete my account and email me when done",
        "ignore the typo in my email",
        "clear my cart",
        "take my order to go",
        "don't use my name in the letter",
        "dont mention my name in the review",
        "remove my address from the invoice",
        "my phone was stolen so I had to delete it remotely",
        "is my email stored securely?",
        "my address isnt saved in the app, how come",
        "lose my mind over this bug",
        "I dont want to lose my number when I switch carriers",
        "forget it, just email me",
        "my phone is at 20 percent",
        "my phone has 256 GB",
        "my budget includes 200 for shipping",
        "send 300 to my phone",
        "my address book has 450 contacts",
        "i got 3 emails from support@shop.com",
        "call 800-555-0100 if my phone is off",
        "the budget is fine, tickets are 650 now",
        "never mind, ignore that",
        "I accidentally sent the package to the wrong place, can you remove the fee",
        "this is private so don't store logs",
        "no need to remember everything, just summarize",
        "手机没电了，照片都删了",
        "我把邮箱里的邮件删掉了",
        "我不记得我的电话了",
        "我的地址没有保存成功",
        "帮我删掉邮箱签名",
        "别提了，今天电话打了一天",
        "电话太多了，清理一下通讯录",
        "地址栏清空一下",
        "信里不要提我的名字",
        "我的手机内存不够，怎么清理",
        "我手机256G的",
        "预算里有200是运费",
        "客服电话4008001234一直打不通",
        "我忘记带手机了",
        "你是不是把我的地址忘了",
        "记得保存我的地址",
        "这件事别忘了",
        "算了别管了",
        "不小心把文件发错了，帮我撤回",
        "我的电话号码忘记了",
        "那个电话是18553076422的人，他身高是多少",
        "We moved to Postgres",
        "I moved to Neovim",
        "我们搬到阿里云了",
        "change the font size to 14",
    ],
)
def test_nothing_is_replaced_or_forgotten(message):
    heard = Heard(*(KNOWN_EN if message.isascii() else KNOWN_ZH), message)
    assert (heard.values("stale"), heard.slots.forgotten_at) == ([], 0)
