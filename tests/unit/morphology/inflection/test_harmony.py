"""Learning vowel harmony from a lexicon."""

import pytest

from morphnmt.morphology.inflection.lexicon import Lexicon, learn_lexicon

from support.lexicons import FINNISH, TURKISH, add_endings, count_entries


def learn_harmony(corpus):
    return Lexicon(learn_lexicon(count_entries(corpus)), revision=2).harmony


@pytest.mark.parametrize(("corpus", "expected"), [(FINNISH, ["aä"]), (TURKISH, ["ae", "iuüı"])])
def test_classes_are_the_alternating_vowels(corpus, expected):
    assert ["".join(sorted(x.vowels)) for x in learn_harmony(corpus).classes] == expected


def test_alternation_that_no_vowel_predicts_is_not_a_class():
    lemmas = "bal bol kan kon mat mot sal sol", "dal dol lan lon pat pot tal tol"
    assert learn_harmony({"<+NOUN><Gen>": add_endings(lemmas, "as os")}).classes == []


def test_template_keeps_a_vowel_that_violates_harmony():
    harmony = learn_harmony(TURKISH)
    template = harmony.create_template("yaz", "arken")
    assert [harmony.attach(stem, template) for stem in ("bak", "gid")] == ["bakarken", "giderken"]


@pytest.mark.parametrize(
    ("forms", "expected"), [(["saatler"], "saatin"), (["saatlar"], "saatın"), ([], "saatın")]
)
def test_known_forms_override_the_vowel_of_the_stem(forms, expected):
    harmony = learn_harmony(TURKISH)
    template = harmony.create_template("yol", "un")
    assert harmony.attach("saat", template, harmony.find_trigger("saat", forms)) == expected
