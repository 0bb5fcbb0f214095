"""The reversible tokenizer."""

from morphnmt.text.tokenizer import Tokenizer


def test_joiners_mark_sides_without_a_space():
    line, encoded = (
        "„EU-Staaten“ (3,5 %), a@b.",
        "„@ EU @-@ Staaten @“ (@ 3,5 % @) @, a @&at;@ b @.",
    )
    assert Tokenizer().encode(line) == encoded
    assert Tokenizer().decode(encoded) == line
