from collections import Counter

from morphnmt.evaluation.word_analysis import analyze_words
from morphnmt.formats.results import FrequencyBand


def test_any_reference_confirms_but_recall_uses_the_first():
    references = [["Der Hund"], ["Die Katze, die Katze"]]
    analysis = analyze_words(["Katze Katze Katze Hund"], references, Counter(hund=5), "de")
    assert analysis.frequency_bands["0"] == FrequencyBand(3, 1, 2, precision=66.67, recall=0)
    assert analysis.frequency_bands["5-9"] == FrequencyBand(1, 1, 1, precision=100, recall=100)
    assert analysis.confirmed_novel_examples == ["katze"]


def test_inflection_errors_are_counted_only_with_a_stemmer():
    arguments = ["Baum"], [["Bäume"]], Counter()
    assert analyze_words(*arguments, "de").inflection_error_count == 1
    assert analyze_words(*arguments, "en").inflection_error_count is None


def test_inflection_errors_use_a_snowball_stemmer_without_rules():
    analysis = analyze_words(["talossa kissa"], [["talosta koira"]], Counter(), "fi")
    assert analysis.inflection_error_count == 1
