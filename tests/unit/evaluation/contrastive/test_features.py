import pytest

from morphnmt.evaluation.contrastive.features import find_changed_feature

FEMININE_PAST = "<+VERB><Imp><Fem,Neut><Plur,Sing><Pos><Past><Part><Act>"
CZECH_PRESENT = "<+VERB><Imp><Ind><Sing><3><Pos><Pres><Fin><Act>"


@pytest.mark.parametrize(
    ("tag", "new_tag", "expected"),
    [
        ("<+ART><Masc><Nom><Sg><Wk>", "<+ART><Masc><Acc><Sg><St>", "case"),
        ("<+ART><Masc><Nom><Sg><St>", "<+ART><Fem><Nom><Sg><St>", "gender"),
        ("<+ART><Masc><Nom><Sg><St>", "<+ART><NoGend><Nom><Pl><St>", "number"),
        ("<+ART><NoGend><Nom><Pl><St>", "<+ART><Masc><Nom><Sg><St>", None),
        ("<+ART><Masc><Nom><Sg><St>", "<+ART><Fem><Dat><Sg><St>", None),
        ("<+NN><Masc><Nom><Sg><NA>", "<+NN><Fem><Nom><Sg><NA>", None),
        ("<+ADJ><Fem><Nom><Sg><Wk>", "<+ADJ><Comp><Fem><Dat><Sg><Wk>", None),
        ("<+V><3><Sg><Pres><Ind>", "<+V><1><Sg><Pres><Ind>", "person"),
        ("<+V><3><Sg><Pres><Ind>", "<+V><3><Sg><Past><Ind>", "tense"),
        ("<+V><3><Sg><Pres><Ind>", "<+V><3><Sg><Past><Subj>", None),
        ("<+V><3><Sg><Pres><Subj>", "<+V><3><Sg><Past><Subj>", None),
        ("<+ADJ><Nom><Pos><Fem><Sing><Pos>", "<+ADJ><Nom><Pos><Fem><Sing><Neg>", "negation"),
        ("<+ADJ><Anim><Nom><Masc><Plur>", "<+ADJ><Inan><Acc><Masc><Plur>", None),
        (FEMININE_PAST, CZECH_PRESENT, "tense"),
        (FEMININE_PAST, CZECH_PRESENT.replace("3", "1"), None),
        (CZECH_PRESENT, FEMININE_PAST, None),
        (FEMININE_PAST, "<+VERB><Imp><Neut><Sing><Pos><Past><Part><Act>", "gender"),
        (FEMININE_PAST, "<+VERB><Imp><Neut><Sing><Neg><Past><Part><Act>", None),
    ],
)
def test_exactly_one_feature_may_change(tag, new_tag, expected):
    assert find_changed_feature(tag, new_tag) == expected
