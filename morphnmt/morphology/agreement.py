"""Makes the determiners and adjectives before a noun agree with its gender."""

from morphnmt.morphology.features import (
    CASES,
    DECLENSIONS,
    GENDERS,
    NOUNS,
    NUMBERS,
    Features,
    get_features,
    get_word_class,
    is_in_agreement,
)
from morphnmt.morphology.inflection.word_classes import ADJECTIVE
from morphnmt.morphology.lemma_tag import LemmaTag

_MODIFIER_POS = frozenset(["ADJ", "DET", "ART", "POSS", "DEM", "INDEF"])
_CONFUSED_CASES = frozenset(["Nom", "Acc"])  # they often have one form, so taggers mix them


def correct_gender(stage: LemmaTag, tokens: list[str], noun: Features) -> list[str]:
    """Returns `tokens`, which are tags and lemmas, with the modifiers at their end fit to `noun`.

    Those are the words that already have its case and number.
    """
    start = len(tokens)
    while start >= 2 and noun & NOUNS and _is_modifier(stage, tokens[start - 2], noun):
        start -= 2
    tokens, indices = list(tokens), range(start, len(tokens), 2)
    other_genders = GENDERS - noun if noun & GENDERS else frozenset()
    if not any(get_features(tokens[index]) & other_genders for index in indices):
        return tokens
    declension = "St"
    for index in indices:
        tag, lemma = tokens[index : index + 2]
        tokens[index] = _select_tag(stage, tag, lemma, noun - DECLENSIONS, declension)
        # A German adjective is weak after a determiner that has an ending, unlike `ein`.
        if get_word_class(tokens[index]) != ADJECTIVE:
            declension = "St" if "Wk" in get_features(tokens[index]) else "Wk"
    return tokens


def _is_modifier(stage: LemmaTag, tag: str, noun: Features) -> bool:
    cases = _CONFUSED_CASES if noun & _CONFUSED_CASES else noun & CASES
    return (
        tag in stage.lexicon
        and get_word_class(tag) <= _MODIFIER_POS
        and is_in_agreement(get_features(tag), cases | noun & NUMBERS)
    )


def _select_tag(stage: LemmaTag, tag: str, lemma: str, noun: Features, declension: str) -> str:
    """Returns `tag` in agreement with `noun`. A determiner's declension is that of a known form."""
    declensions = [declension] if get_word_class(tag) == ADJECTIVE else ["Wk", "St"]
    candidates = [stage.word_classes.get_agreeing_tag(tag, noun | {x}) for x in declensions]
    known_forms = stage.word_generator.lexicon.forms
    tags = sorted(
        filter(None, candidates), key=lambda x: stage.casing.lower(lemma) not in known_forms[x]
    )
    return tags[0] if tags else tag
