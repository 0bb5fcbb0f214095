"""Fitting a subword vocabulary."""

from collections import Counter

import pytest

from morphnmt import UserError
from morphnmt.text.subwords import Subwords


def test_too_small_vocab_size_error_has_the_minimum():
    with pytest.raises(UserError, match="needs at least 263"):
        Subwords.fit(Counter(["abc"]), "bpe", 100, [])


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_marker_absent_from_training_has_one_id(algorithm):
    markers = ["@-@", "#keep"]
    subwords = Subwords.fit(Counter(Hund=5, Hunde=3, keep=4), algorithm, 300, markers)
    for marker in markers:
        assert [subwords.pieces[index] for index in subwords.to_ids(marker)] == [f"▁{marker}"]
