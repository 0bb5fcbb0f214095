"""The feature values of tags, under their names in Universal Dependencies, and their agreement."""

import functools
import re

Features = frozenset[str]
"""A part of speech and feature values."""

NOUNS = frozenset(["NOUN", "PROPN"])
GENDERS = frozenset(["Masc", "Fem", "Neut", "Com"])
ANIMACIES = frozenset(["Anim", "Inan"])
NUMBERS = frozenset(["Sing", "Plur", "Dual"])
CASES = frozenset(
    "Nom Acc Dat Gen Voc Loc Ins Abl Par Ess Tra Ine Ill Ela Ade All Abe Abs Erg Ter".split()
)
DECLENSIONS = frozenset(["St", "Wk"])
"""Of German adjectives."""

_AGREEMENT_CATEGORIES = GENDERS, ANIMACIES, NUMBERS, CASES, DECLENSIONS
_AGREEMENT_VALUES = frozenset(["NoGend"]).union(*_AGREEMENT_CATEGORIES)
_TAG_VALUE = re.compile(r"<\+?([^<>]+)>")
_UNIVERSAL_NAMES = {
    **{"NN": "NOUN", "V": "VERB", "Sg": "Sing", "Pl": "Plur"},
    **{"Comp": "Cmp", "PPast": "Part", "Subj": "Sub"},
}


@functools.lru_cache(1 << 14)
def get_features(tag: str) -> Features:
    """Returns the part of speech and the feature values of `tag`."""
    return frozenset(_UNIVERSAL_NAMES.get(value, value) for value in _TAG_VALUE.findall(tag))


@functools.lru_cache(1 << 14)
def get_word_class(tag: str) -> Features:
    """Returns what is constant for a lemma: the part of speech, and a noun's gender and animacy."""
    pos = get_features(tag.partition(">")[0] + ">")
    return pos | (get_features(tag) & (GENDERS | ANIMACIES)) if pos <= NOUNS else pos


def is_in_agreement(modifier: Features, head: Features) -> bool:
    """Returns whether both have the same case, and no different values in another category."""
    return bool(modifier & head & CASES) and not any(
        modifier & category and head & category and not modifier & head & category
        for category in _AGREEMENT_CATEGORIES
    )


def get_own_features(modifier: Features) -> Features:
    """Returns the values that do not come from agreement, such as the degree."""
    return modifier - _AGREEMENT_VALUES
