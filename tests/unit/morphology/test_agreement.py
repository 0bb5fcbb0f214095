"""Correcting the gender of the words before a noun."""

import pytest

from morphnmt import Pipeline
from morphnmt.morphology.agreement import correct_gender


@pytest.mark.parametrize(
    ("text", "noun", "expected"),
    [
        ("Die Frau sieht einen kleinen Hund.", "Fem Acc Sing", "Die Frau sieht eine kleine"),
        ("Die Frau sieht eine kleine Katze.", "Neut Acc Sing", "Die Frau sieht ein kleines"),
        (
            "Ein kleines Kind sieht das alte Haus.",
            "Masc Acc Sing",
            "Ein kleines Kind sieht den alten",
        ),
        ("Die Frau hilft dem Hund.", "Fem Dat Sing", "Die Frau hilft der"),
        ("Die Frau hilft dem Hund.", "Masc Dat Sing", "Die Frau hilft dem"),
        ("Die Frau hilft dem Hund.", "Fem Acc Sing", "Die Frau hilft dem"),
    ],
)
def test_modifiers_in_the_same_case_take_the_gender(data_dirs, text, noun, expected):
    target = Pipeline.load(data_dirs["lemma_tag"]).target
    tokens = target.encode(text, subwords=False).split()[:-3]  # up to the last noun
    tokens = correct_gender(target.lemma_tag, tokens, frozenset(["NOUN", *noun.split()]))
    assert target.decode(" ".join(tokens), subwords=False) == expected
