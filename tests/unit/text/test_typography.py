"""Conversion of characters to the forms in a vocabulary."""

import string

import pytest

from morphnmt.text.typography import Typography

SPECIAL_PIECES = ["<pad>", "</s>", "<unk>"]


@pytest.mark.parametrize(
    ("frequent_pieces", "language", "expected"),
    [
        (['▁"@', "▁@'@"], "en", 'A "fine" man\'s "hat" - x...'),
        (["▁“@", "▁@”", "▁@’@", '▁"@', "▁@'@"], "en", "A “fine” man’s “hat” - x..."),
        (["▁„@", "▁@“", '▁"@', "▁@'@"], "en", 'A "fine" man\'s "hat" - x...'),
        (["▁„@", "▁@“", '▁"@', "▁@'@"], "de", "A „fine“ man's „hat“ - x..."),
    ],
)
def test_most_frequent_form_of_the_source_language_is_chosen(frequent_pieces, language, expected):
    pieces = [*SPECIAL_PIECES, *frequent_pieces, *string.ascii_letters, *" .-\"'’“”„ﬁ"]
    assert Typography(pieces, language).normalize_text('A “ﬁne” man’s "hat" — x…') == expected


def test_input_is_lowercased_only_for_a_vocabulary_without_capitals():
    pieces = [*SPECIAL_PIECES, *string.ascii_lowercase]
    assert Typography(pieces, "en").normalize_text("Old Dog") == "old dog"
    assert Typography([*pieces, "D"], "en").normalize_text("Old Dog") == "Old Dog"


def test_entities_of_a_corpus_escaped_by_moses_are_text():
    assert Typography([*SPECIAL_PIECES, "▁apos"], "en").is_known("&apos;")
    assert not Typography([*SPECIAL_PIECES, "▁apos", "▁@'@"], "en").is_known("&apos;")
