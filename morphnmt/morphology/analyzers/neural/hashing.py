"""Hashes of the substrings of many words at once, and tables that such hashes index."""

from collections.abc import Sequence

import numpy as np

_BASE = 0x9E3779B97F4A7C15
_INVERSE_BASE = pow(_BASE, -1, 1 << 64)
_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_FEATURE_KEY_BITS = 22


class HashedWords:
    """Polynomial hashes over `words`. Offsets count a boundary character at both ends of a word."""

    def __init__(self, words: Sequence[str]) -> None:
        text = "\x02" + "\x03\x02".join(words) + "\x03"
        characters = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        self.lengths = np.fromiter(map(len, words), np.int64, len(words)) + 2
        self._offsets = np.cumsum(self.lengths) - self.lengths
        self._sums = np.zeros(len(text) + 1, np.uint64)
        np.cumsum(characters * np.full(len(text), _BASE, np.uint64).cumprod(), out=self._sums[1:])
        self._inverse_powers = np.full(len(text) + 1, _INVERSE_BASE, np.uint64).cumprod()

    def hash_substrings(
        self, word_indices: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        """Returns the hashes [N, K] of K ranges in each of N words, clipped to the word."""
        lengths, offsets = self.lengths[word_indices, None], self._offsets[word_indices, None]
        starts, ends = (offsets + np.clip(x, 0, lengths) for x in (starts, ends))
        return (self._sums[ends] - self._sums[starts]) * self._inverse_powers[starts]

    def hash_words(self) -> np.ndarray:
        """Returns the hash of each whole word."""
        word_indices = np.arange(len(self.lengths))
        return self.hash_substrings(word_indices, np.array(0), self.lengths[:, None])[:, 0]


def compute_keys(hashes: np.ndarray, salts: np.ndarray | int = 0) -> np.ndarray:
    """Returns 32-bit keys, which differ for equal `hashes` with different `salts`."""
    mixed = (hashes + np.asarray(salts, np.uint64)) * _MULTIPLIER
    return ((mixed ^ (mixed >> np.uint64(32))) * _MULTIPLIER >> np.uint64(32)).astype(np.uint32)


def compute_feature_keys(hashes: np.ndarray, salts: np.ndarray | int = 0) -> np.ndarray:
    """Returns keys that are short enough to index an array."""
    mixed = (hashes + np.asarray(salts, np.uint64)) * _MULTIPLIER
    return (mixed >> np.uint64(64 - _FEATURE_KEY_BITS)).astype(np.int32)


def index_feature_keys(vocabulary: np.ndarray) -> np.ndarray:
    """Returns the embedding row of every feature key. Keys outside `vocabulary` get row 0."""
    rows = np.zeros(1 << _FEATURE_KEY_BITS, np.int32)
    rows[vocabulary] = np.arange(1, len(vocabulary) + 1)
    return rows


def find_keys(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Returns the index of each of `keys` in the non-empty `sorted_keys`, or -1 if it is absent."""
    indices = np.searchsorted(sorted_keys, keys).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[indices] == keys, indices, -1)
