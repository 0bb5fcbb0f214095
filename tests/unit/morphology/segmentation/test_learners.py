"""Which sides of a language pair are segmented, and how."""

import pytest

from morphnmt.formats.migrations import FORMAT_VERSION
from morphnmt.morphology.segmentation.endings import EndingLearner
from morphnmt.morphology.segmentation.learners import get_segmentation_learners


def list_methods(pair, aggressive=False, stored_format=FORMAT_VERSION):
    """Returns "stemmer" or "rules" for each segmented language of `pair`."""
    learners = get_segmentation_learners(pair.split("-"), aggressive, True, stored_format)
    return {
        code: "stemmer" if first == EndingLearner(code, aggressive) else "rules"
        for code, (first, *_) in learners.items()
    }


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ("en-de", {"de": "rules"}),
        ("cs-en", {"cs": "rules"}),
        ("en-fi", {"fi": "stemmer"}),
        ("ru-tr", {"ru": "stemmer", "tr": "stemmer"}),
        ("fr-de", {"fr": "stemmer", "de": "rules"}),
        ("ja-en", {"en": "stemmer"}),
        ("ja-fi", {"fi": "stemmer"}),
    ],
)
def test_rules_precede_stemmers_and_english_is_last(pair, expected):
    assert list_methods(pair) == expected


def test_one_stemmer_suffices_for_aggressive_suffixes():
    assert list_methods("fr-de", aggressive=True) == {"fr": "stemmer", "de": "rules"}


def test_earlier_format_uses_stemmers_only_for_pairs_that_it_rejected():
    assert list_methods("fr-de", stored_format=4) == {"de": "rules"}
    assert list_methods("en-fi", stored_format=4) == {"fi": "stemmer"}
