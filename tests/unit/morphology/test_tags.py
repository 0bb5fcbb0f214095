"""Computing tags from analyses."""

import pytest

from morphnmt.morphology.tags import compute_tags
from morphnmt.morphology.words import Word


@pytest.mark.parametrize(
    ("form", "lemma", "features", "expected"),
    [
        ("nejnepříjemnější", "příjemný", "Degree=Pos|Polarity=Pos", "<+ADJ><Sup><Neg>"),
        ("vhodnějších", "vhodný", "Degree=Pos|Polarity=Pos", "<+ADJ><Cmp><Pos>"),
        ("nažloutlá", "nažloutlý", "Degree=Sup|Polarity=Neg", "<+ADJ><Pos><Pos>"),
        ("nejasný", "jasný", "Degree=Pos|Polarity=Pos", "<+ADJ><Pos><Neg>"),
        ("dnešních", "dnešní", "Degree=Pos|Polarity=Pos", "<+ADJ><Pos><Pos>"),
        ("dalšího", "další", "Degree=Pos|Polarity=Pos", "<+ADJ><Pos><Pos>"),
    ],
)
def test_czech_degree_and_polarity_are_derived_from_the_form(form, lemma, features, expected):
    assert compute_tags("cs", [form], [Word(lemma, "ADJ", features)]) == [expected]
