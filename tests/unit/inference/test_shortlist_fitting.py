"""The measure by which the size of a shortlist is chosen."""

import numpy as np
import pytest

from morphnmt.formats.tokens import join_factors
from morphnmt.inference.shortlist import Shortlist
from morphnmt.inference.shortlist_fitting import get_missed_fraction

# The ids below 4 are common, 99 translates every subword, and 4 to 18 fill the other positions.
SHORTLIST = Shortlist("", np.arange(100), np.full((100, 1), 99), np.ones((100, 1)), 4, 1, True)


def test_missed_fraction_weights_subwords_by_their_probability():
    pairs = [([5], [3, join_factors(99, 2, 100), 50])] * 1000
    actual = get_missed_fraction(SHORTLIST, pairs, [np.array([0.5, 0.4, 0.1])] * 1000)
    assert actual == pytest.approx(101 / 1001)


def test_few_pairs_never_have_a_small_missed_fraction():
    assert get_missed_fraction(SHORTLIST, [([5], [3])] * 9, [np.ones(1)] * 9) == 0.1
    assert get_missed_fraction(SHORTLIST, [], []) == 1
