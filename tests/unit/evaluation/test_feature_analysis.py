import pytest

from morphnmt import UserError
from morphnmt.evaluation.feature_analysis import analyze_features, find_analyzer
from morphnmt.evaluation.metrics import Scoring
from morphnmt.formats.results import FeatureCounts
from morphnmt.morphology.words import Word

WORDS = {
    "der": Word("der", "DET", "Case=Nom|Gender=Masc"),
    "den": Word("der", "DET", "Case=Acc|Gender=Masc"),
    "dem": Word("der", "DET", "Case=Dat|Gender=Masc,Neut"),
    "hund": Word("Hund", "NOUN", "Number=Sing"),
    "hunde": Word("hund", "NOUN", "Number=Plur"),
    "v": Word("v", "ADP"),
    "ve": Word("v", "ADP"),
    "sieht": Word("sehen", "VERB", "Tense=Pres"),
    "sah": Word("sehen", "VERB", "Tense=Past"),
}


class DictionaryAnalyzer:
    version = "dictionary"

    def analyze(self, sentences):
        return [
            [WORDS.get(token.lower(), Word(token, "NOUN")) for token in sentence.tokens]
            for sentence in sentences
        ]


def analyze_line(hypothesis, reference, analyzer=None):
    ((analysis, (errors,)),) = analyze_features(
        analyzer or DictionaryAnalyzer(), [reference], [[hypothesis]], excerpt_size=1
    )
    return analysis, errors


@pytest.mark.parametrize(
    ("hypothesis", "reference", "expected"),
    [
        ("Hunde, Mann", "Mann; Hund", [(0, "Hund", {"number": ("Plur", "Sing")})]),
        ("DER HUND", "der Hund", []),
        ("dem Hund", "der Hund", [(0, "der", {"case": ("Dat", "Nom")})]),
        ("den Mann", "der Hund", []),  # unrelated articles
        ("Hunde Hund", "Hund", []),  # the reference's word is already matched
        (
            "den Hund sieht der Mann",
            "der Hund sieht den Mann",
            [(0, "der", {"case": ("Acc", "Nom")}), (15, "den", {"case": ("Nom", "Acc")})],
        ),
        ("v Praze", "ve Praze", []),  # a variant of a preposition
        ("", "der Hund", []),
    ],
)
def test_errors_name_the_differing_features(hypothesis, reference, expected):
    assert analyze_line(hypothesis, reference)[1] == expected


def test_counts_cover_the_words_whose_reference_has_the_feature():
    analysis, _ = analyze_line("Der Hund sah Hunde 3.", "Der Hund sieht Hund 3.")
    assert analysis.forms == FeatureCounts(4, 2)
    expected = {"case": (1, 0), "number": (2, 1), "gender": (1, 0), "person": (0, 0)}
    expected |= {"tense": (1, 1), "negation": (1, 0)}
    assert analysis.features == {name: FeatureCounts(*x) for name, x in expected.items()}


def test_shipped_analyzer_finds_czech_negation_and_number():
    analyzer = find_analyzer(Scoring(language="cs"))
    _, errors = analyze_line("Vláda neschválila zákony.", "Vláda schválila zákon.", analyzer)
    assert [error.differences for error in errors] == [
        {"negation": ("Neg", "Pos")},
        {"number": ("Plur", "Sing")},
    ]


@pytest.mark.parametrize(
    ("analyzer", "message"), [("conllu", "raw text"), ("builtin", "analyzes de, not cs")]
)
def test_unsuitable_analyzer_is_refused(analyzer, message):
    with pytest.raises(UserError, match=message):
        find_analyzer(Scoring(language="cs", analyzer=analyzer))
