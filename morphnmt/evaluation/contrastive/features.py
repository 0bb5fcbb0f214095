"""The features that a contrastive pair changes, and the comparison of two tags by them."""

import functools
from collections.abc import Mapping

from morphnmt.morphology import features
from morphnmt.morphology.features import Features

_VALUES_BY_FEATURE = {
    "case": features.CASES,
    "number": features.NUMBERS,
    "gender": features.GENDERS,
    "person": frozenset("123"),
    "tense": frozenset(["Pres", "Past", "Fut"]),
    "negation": frozenset(["Pos", "Neg"]),
}
FEATURES = tuple(_VALUES_BY_FEATURE)

_IGNORED_VALUES = features.DECLENSIONS.union(
    features.ANIMACIES, ["NoGend", "NA"], *_VALUES_BY_FEATURE.values()
)
# A Slavic past tense is a participle, which has no mood.
_VALUES_THAT_CHANGE_WITH_TENSE = frozenset(["Fin", "Part", "Ind"])


@functools.lru_cache(1 << 14)
def get_values(tag: str) -> Mapping[str, Features]:
    """Returns the values of each of `FEATURES` in `tag`: none, one, or several if ambiguous."""
    values = {x for value in features.get_features(tag) for x in value.split(",")}
    # Czech has one tag for the feminine singular participle and the much rarer neuter plural.
    if {"Sing", "Plur"} <= values:
        values -= {"Plur", "Neut"}
    values = values - {"Pos"} if "Neg" in values else values | {"Pos"}  # `Pos` is also a degree.
    return {name: all_values & values for name, all_values in _VALUES_BY_FEATURE.items()}


@functools.lru_cache(1 << 16)
def list_conflicts(tag: str, other_tag: str) -> list[str]:
    """Returns the features that both tags have, without a common value."""
    values, other_values = get_values(tag), get_values(other_tag)
    return [
        x for x in FEATURES if values[x] and other_values[x] and not values[x] & other_values[x]
    ]


def can_realize(tag: str, original_tag: str) -> bool:
    """Returns whether a form for `tag` has the features of `original_tag`, as far as it marks them.

    A form without number, such as an infinitive, does not realize one that has it.
    """
    lacks_number = get_values(original_tag)["number"] and not get_values(tag)["number"]
    return not (lacks_number or list_conflicts(tag, original_tag))


@functools.lru_cache(1 << 16)
def find_changed_feature(tag: str, new_tag: str) -> str | None:
    """Returns the one feature in which `new_tag` differs from `tag`, if all else is equal.

    `new_tag` may lack a feature, as a German plural lacks gender. It may add only the third person,
    since any other value could violate a second agreement.
    """
    conflicts = list_conflicts(tag, new_tag)
    if len(conflicts) != 1 or features.get_word_class(tag) != features.get_word_class(new_tag):
        return None
    values, new_values = get_values(tag), get_values(new_tag)
    all_values, all_new_values = features.get_features(tag), features.get_features(new_tag)
    other_changes = {x for x in all_values ^ all_new_values if set(x.split(",")) - _IGNORED_VALUES}
    if conflicts == ["tense"]:
        if "Sub" in all_values:  # German reported speech permits both subjunctives.
            return None
        other_changes -= _VALUES_THAT_CHANGE_WITH_TENSE
    adds_value = any(new_values[x] - {"3"} for x in FEATURES if not values[x])
    changes_animacy = features.ANIMACIES.issubset(all_values ^ all_new_values)
    return None if other_changes or adds_value or changes_animacy else conflicts[0]
