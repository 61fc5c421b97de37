"""A knowledge base that a release wrote opens in every later one. Never write `format-1.db` again."""

import shutil
from pathlib import Path

from contextmode import Knowledge


def test_the_first_format_opens_whole_and_takes_more(tmp_path):
    path = shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path)
    with Knowledge(path, create=False) as knowledge:
        knowledge.add_texts({"hours.md": "We open at nine."})
        assert knowledge.sources() == {"hours.md": 1, "returns.md": 1, "配送.md": 1}
        found = knowledge.search("Are broken goods replaced?")[0]
        assert (found.text, found.headings) == ("Broken goods are replaced free of charge.", ("Returns",))
        assert knowledge.search("偏远地区要几天？")[0].source == "配送.md"
