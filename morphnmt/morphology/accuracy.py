"""Compares an analyzer's output with a treebank's annotation."""

from collections.abc import Iterable, Sequence

from morphnmt.morphology.treebank import clean_word
from morphnmt.morphology.words import Analyses, Word, to_lowercase

_CASE_MARKED_POS = ("NOUN", "ADJ", "DET", "PRON")
_LEMMATIZED_POS = ("NOUN", "VERB", "ADJ")


def compute_accuracies(
    treebank: Iterable[Analyses], predictions: Iterable[Sequence[Word]], language: str | None
) -> dict[str, float]:
    """Returns percentages by name, and omits those that apply to no word of `treebank`.

    `parts_of_speech` and `tags`, which adds all features, are over all words. `features` is over
    the case-marked nouns, adjectives, determiners and pronouns. `lemmas` is over nouns, verbs and
    adjectives, and ignores casing and the treebank's compound marks.
    """
    pairs = [
        (clean_word(form, gold), clean_word(form, predicted))
        for analyses, words in zip(treebank, predictions, strict=True)
        for (form, gold), predicted in zip(analyses, words, strict=True)
    ]
    results = {
        "parts_of_speech": [gold.pos == predicted.pos for gold, predicted in pairs],
        "tags": [gold[1:3] == predicted[1:3] for gold, predicted in pairs],
        "features": [
            _has_nominal_features(gold, predicted, language)
            for gold, predicted in pairs
            if gold.pos in _CASE_MARKED_POS and gold.get("Case")
        ],
        "lemmas": [
            to_lowercase(gold.lemma) == to_lowercase(predicted.lemma)
            for gold, predicted in pairs
            if gold.pos in _LEMMATIZED_POS
        ],
    }
    return {name: round(100 * sum(x) / len(x), 2) for name, x in results.items() if x}


def _has_nominal_features(gold: Word, predicted: Word, language: str | None) -> bool:
    """Returns whether `predicted` has the case, number and gender that `gold` specifies."""
    is_genderless = language == "de" and gold.get("Number") == "Plur" and gold.pos != "NOUN"
    names = ["Case", "Number"] if is_genderless else ["Case", "Number", "Gender"]
    return all(gold.get(name) in ("", predicted.get(name)) for name in names)
