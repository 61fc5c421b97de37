"""Reading one message: its writer's own words, what they state, and the values in them."""

from contextmode.memory.statements.facts import fact_of, role_key
from contextmode.memory.statements.grammar import cue, has, is_all, split, without
from contextmode.memory.statements.keys import bare_key, name_of, spellings
from contextmode.memory.statements.own_words import own_words
from contextmode.memory.statements.rules import (
    Statement,
    clause_around,
    holds,
    is_stated,
    is_supposed,
    needs_met,
    statements,
)
from contextmode.memory.statements.values import (
    EXACT_KINDS,
    Value,
    figures,
    is_locality,
    is_only,
    names,
    numbers,
    satisfies,
    sole_value,
    values,
)

__all__ = [
    "EXACT_KINDS",
    "Statement",
    "Value",
    "bare_key",
    "clause_around",
    "cue",
    "fact_of",
    "figures",
    "has",
    "holds",
    "is_all",
    "is_locality",
    "is_only",
    "is_stated",
    "is_supposed",
    "name_of",
    "names",
    "needs_met",
    "numbers",
    "own_words",
    "role_key",
    "satisfies",
    "sole_value",
    "spellings",
    "split",
    "statements",
    "values",
    "without",
]
