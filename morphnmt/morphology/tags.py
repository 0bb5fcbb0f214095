"""Tags of analyzed words: `<+POS>…` precedes a lemma, and the literal tag `[POS]` a word form."""

import functools
import re
from collections.abc import Sequence

from morphnmt.morphology.german_tags import compute_german_tags
from morphnmt.morphology.words import Word, join_features, parse_features

TAG = re.compile(r"<\+[^\s|]+>|\[[^\s|]+\]")

_INFLECTING_POS = {"NOUN", "PROPN", "ADJ", "DET", "PRON", "NUM", "VERB", "AUX"}
_CZECH_GRADED_FORM = re.compile(r"(nej)?.+[šč]í(ho|mu|m|ch|mi|ma)?")
_INVALID_TAG_CHARACTER = re.compile(r"[^\w,.:+$-]")


def compute_tags(language: str, tokens: Sequence[str], words: Sequence[Word]) -> list[str]:
    """Returns the tag of each of a sentence's `tokens`, given their analyses `words`."""
    if language == "de":
        return [
            tag or get_literal_tag(word)
            for tag, word in zip(compute_german_tags(tokens, words), words, strict=True)
        ]
    if language == "cs":
        words = list(map(_correct_czech_features, tokens, words))
    return [_compute_tag(token, word) for token, word in zip(tokens, words, strict=True)]


def is_literal(tag: str) -> bool:
    """Returns whether `tag` precedes a word form, which needs no inflection."""
    return tag.startswith("[")


def get_literal_tag(word: Word) -> str:
    """Returns the literal tag of `word`, which holds only its part of speech."""
    # Some fine-grained tag sets encode all features, and have thousands of tags.
    name = word.fine_pos if re.fullmatch(r"[A-Z+]{2,12}", word.fine_pos) else word.pos
    return f"[{_INVALID_TAG_CHARACTER.sub('', name) or 'X'}]"


def _correct_czech_features(token: str, word: Word) -> Word:
    """Derives degree and polarity from the form and the lemma, since taggers often mistag them."""
    form, lemma = token.lower(), word.lemma.lower()
    if word.pos not in ("ADJ", "VERB", "AUX", "ADV"):
        return word
    features = dict(parse_features(word.features))
    degree_match = _CZECH_GRADED_FORM.fullmatch(form)
    if word.pos == "ADJ" and degree_match and not _CZECH_GRADED_FORM.fullmatch(lemma):
        features["Degree"] = "Sup" if degree_match[1] else "Cmp"
    elif features.get("Degree") == "Sup" and not form.startswith("nej"):
        features["Degree"] = "Pos"
    if features.get("Degree") == "Sup":
        form = form.removeprefix("nej")
    if form.startswith("ne") and not lemma.startswith("ne"):
        features["Polarity"] = "Neg"
    elif features.get("Polarity") == "Neg" and not form.startswith("ne"):
        features["Polarity"] = "Pos"
    return word._replace(features=join_features(features))


def _compute_tag(token: str, word: Word) -> str:
    is_inflected = word.pos in _INFLECTING_POS or (
        word.pos == "ADV" and token.lower() != word.lemma.lower()
    )
    return (
        get_feature_tag(word.pos, word.features)
        if is_inflected and word.features
        else get_literal_tag(word)
    )


@functools.cache
def get_feature_tag(pos: str, features: str) -> str:
    """Returns a tag such as `<+NOUN><Gen><Fem><Plur>`, with the features sorted by name."""
    values = (_format_feature(*feature) for feature in sorted(parse_features(features).items()))
    return "".join(f"<{_INVALID_TAG_CHARACTER.sub('', value)}>" for value in (f"+{pos}", *values))


def _format_feature(name: str, value: str) -> str:
    if value == "Yes":
        return name
    _, _, layer = name.partition("[")  # A layered feature: Gender[psor] is the possessor's.
    return f"{layer}:{value}" if layer else value
