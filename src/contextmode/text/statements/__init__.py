"""Reading one message: its writer's own words, what they state, and the values in them."""

from contextmode.text.statements.grammar import has, is_all, lowered
from contextmode.text.statements.keys import bare_key, name_of, spellings, squashed
from contextmode.text.statements.own_words import own_words
from contextmode.text.statements.rules import Statement, is_stated, statements
from contextmode.text.statements.values import Value, names, sole_value, values

__all__ = [
    "Statement",
    "Value",
    "bare_key",
    "has",
    "is_all",
    "is_stated",
    "lowered",
    "name_of",
    "names",
    "own_words",
    "sole_value",
    "spellings",
    "squashed",
    "statements",
    "values",
]
