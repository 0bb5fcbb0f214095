"""Recasing, with the vocabulary of the front end's test model."""

import pytest

from morphnmt.text.casing import Recaser, to_lowercase, to_uppercase

from support.frontend import create_pipeline


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("JOHN SEES A DOG AT NASA.", "John sees a dog at NASA."),
        ("LAWSON SEES A DOG", "Lawson sees a dog"),
        ("A Big Dog Plays With Lawson", "A big dog plays with Lawson"),
        ("Big Dog", "Big dog"),
        ("A dog runs on Big Red Street.", "A dog runs on Big Red Street."),
        ("John Smith", "John Smith"),
        ("The WHO says a dog runs.", "The WHO says a dog runs."),
    ],
)
def test_names_and_acronyms_keep_their_case(text, expected):
    source = create_pipeline().source
    recaser = Recaser("en", source.subwords, source.shared_stages[-1].lowercase_word_set)
    assert recaser.recase_sentence(text) == expected


def test_turkish_distinguishes_dotted_and_dotless_i():
    assert to_lowercase("İKİ IŞIK", "tr") == "iki ışık"
    assert to_uppercase("iki ışık", "tr") == "İKİ IŞIK"
    assert to_uppercase("iki", "de") == "IKI"
