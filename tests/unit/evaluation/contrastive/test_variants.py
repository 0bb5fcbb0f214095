import pytest

from morphnmt.evaluation.contrastive.variants import VariantFinder
from morphnmt.morphology.lemma_tag import AnnotatedToken

from support.lexicons import create_stage

GERMAN = {
    "<+V><3><Sg><Pres><Ind>": "haben hat, loben lobt",
    "<+V><3><Sg><Pres><Subj>": "haben habe",
    "<+V><1><Sg><Pres><Ind>": "haben habe, loben lobe",
    "<+V><3><Pl><Pres><Ind>": "loben loben",
    "<+V><Inf>": "loben loben",
    "<+V><2><Sg><Pres><Ind>": "haben hast",
    "<+V><3><Sg><Past><Ind>": "haben hatte",
    "<+PPRO><NoGend><Nom><Sg><NA>": "ich ich",
    "<+PPRO><NoGend><Nom><Pl><NA>": "ich mich",
    "<+ART><Fem><Nom><Sg><St>": "eine eine, die die",
    "<+INDEF><Fem><Nom><Sg><St>": "kein keine",
    "<+INDEF><NoGend><Nom><Pl><St>": "kein keine",
}


def find_forms(stage, token, context=()):
    finder = VariantFinder(stage, map(AnnotatedToken.parse, context))
    return {x.form: x.feature for x in finder.find_variants(AnnotatedToken.parse(token))}


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        # `habe` is also the third person, in the subjunctive.
        ("Hat|<+V><3><Sg><Pres><Ind>|haben", {"hast": "person", "hatte": "tense"}),
        # So is `lobe`, which the lexicon lacks. An infinitive does not realize the singular.
        ("lobt|<+V><3><Sg><Pres><Ind>|loben", {"loben": "number"}),
        ("HAT|<+V><3><Sg><Pres><Ind>|haben", {}),
        ("ist|<+V><3><Sg><Pres><Ind>|haben", {}),
        ("eine|<+ART><Fem><Nom><Sg><St>|eine", {"keine": "negation"}),
        ("die|<+ART><Fem><Nom><Sg><St>|die", {}),
        ("keine|<+INDEF><Fem><Nom><Sg><St>|kein", {"eine": "negation"}),
        ("keine|<+INDEF><NoGend><Nom><Pl><St>|kein", {}),
    ],
)
def test_german_variants(token, expected):
    assert find_forms(create_stage("de", GERMAN), token) == expected


def test_running_text_overrides_a_mistagged_entry():
    stage, token = create_stage("de", GERMAN), "ich|<+PPRO><NoGend><Nom><Sg><NA>|ich"
    assert find_forms(stage, token) == {"mich": "number"}
    assert not find_forms(stage, token, ["mich|<+PPRO><NoGend><Acc><Sg><NA>|ich"] * 10)


def test_doublet_of_the_original_form_is_no_variant():
    lexicon = {
        "<+NOUN><Nom>": "hrad hrad",
        "<+NOUN><Gen>": "hrad hradu",
        "<+NOUN><Loc>": "hrad hradě, úřad úřadu, sad sadu, západ západě",
    }
    assert find_forms(create_stage("cs", lexicon), "hradě|<+NOUN><Loc>|hrad") == {"hrad": "case"}
