"""A word is found in any of its forms."""

import pytest

from contextmode import Knowledge
from contextmode.text.languages import STEMS_ONLY

TEXTS = [
    ("Доставка занимает три дня.", "Срок доставки?"),
    ("Οι επιστροφές είναι δωρεάν.", "επιστροφή"),
    ("الكتاب على الطاولة", "كتاب"),
    ("लड़कियों का स्कूल", "लड़की"),
    ("Die Lieferung ist für Mitglieder kostenlos.", "Wie teuer sind Lieferungen?"),
    ("Aceptamos devoluciones de los productos.", "¿Cómo pido una devolución?"),
    ("Nous remboursons les frais dans la semaine.", "Quand est prévu le remboursement ?"),
]


@pytest.mark.parametrize(("text", "question"), TEXTS)
def test_another_form_of_a_word_finds_its_passage(text, question):
    knowledge = Knowledge.from_texts({f"p{number}": each for number, (each, _) in enumerate(TEXTS)})
    assert knowledge.search(question)[0].text == text


def test_a_question_too_short_to_tell_its_language_finds_the_form_that_it_has():
    assert Knowledge.from_texts({"p": "Die Lieferungen sind für Mitglieder kostenlos."}).search("Lieferungen")


def test_every_language_can_be_read():
    texts = {code: f"{language.common} слова λέξεις words" for code, language in STEMS_ONLY.items()}
    assert len(Knowledge.from_texts(texts).search("words", limit=100)) == len(STEMS_ONLY)


def test_a_summary_does_not_cut_a_german_sentence_at_a_date():
    sentence = "Die Lieferung der bestellten Waren an das Lager erfolgt am 14. November durch uns."
    text = "".join(f"# Teil {n}\n\n{sentence} {'Danach folgt nichts. ' * 40}\n\n" for n in range(60))
    found = Knowledge.from_texts({"plan.md": text}).search("Summarise the document")
    assert f"{sentence} …" in [passage.text for passage in found]
