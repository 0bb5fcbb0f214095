"""Substring hashes and the tables that they index."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from morphnmt.morphology.analyzers.neural.hashing import (
    HashedWords,
    compute_feature_keys,
    compute_keys,
    find_keys,
    index_feature_keys,
)


@given(st.lists(st.text(max_size=6), min_size=1, max_size=4), st.integers(-2, 9), st.integers(0, 9))
def test_hash_is_the_polynomial_of_the_clipped_substring(words, start, length):
    base = 0x9E3779B97F4A7C15
    substrings = [f"\x02{x}\x03"[max(0, start) : max(0, start + length)] for x in words]
    expected = [sum(ord(x) * base**i for i, x in enumerate(text)) % 2**64 for text in substrings]
    word_indices = np.arange(len(words))
    actual = HashedWords(words).hash_substrings(word_indices, start, start + length)
    assert actual[:, 0].tolist() == expected


def test_keys_depend_on_the_word_and_the_salt():
    hashes = HashedWords(["talo", "talon", "talo"]).hash_words()
    for compute in (compute_keys, compute_feature_keys):
        keys, salted_keys = compute(hashes), compute(hashes, 1 << 32)
        assert keys[0] == keys[2] != keys[1]
        assert not set(keys) & set(salted_keys)


def test_absent_keys_have_no_entry():
    keys, queries = np.array([3, 7]), np.array([7, 0, 3, 5, 9])
    assert find_keys(keys, queries).tolist() == [1, -1, 0, -1, -1]
    assert index_feature_keys(keys)[queries].tolist() == [2, 0, 1, 0, 0]
