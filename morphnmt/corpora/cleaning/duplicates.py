"""Hashes sentence pairs, and finds repeated hashes in little memory."""

import hashlib
from collections.abc import Iterable

import numpy as np


def hash_pairs(sources: Iterable[str], targets: Iterable[str]) -> np.ndarray:
    """Returns a 64-bit hash of each normalized pair, which is the same in every process."""
    digests = (
        hashlib.blake2b(f"{source}\n{target}".encode(), digest_size=8).digest()
        for source, target in zip(sources, targets, strict=True)
    )
    return np.frombuffer(b"".join(digests), "<u8")


class HashSet:
    """A set of 64-bit hashes, which takes 8 bytes for each, and up to 16 during a merge.

    It is a log-structured merge tree: sorted arrays, each over twice as long as the next.
    """

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []

    def add_hashes(self, hashes: np.ndarray) -> np.ndarray:
        """Adds `hashes`, and returns the mask of those that occurred before, also within it."""
        new_hashes, first_indices = np.unique(hashes, return_index=True)
        for run in self._runs:
            is_new = run.take(run.searchsorted(new_hashes), mode="clip") != new_hashes
            new_hashes, first_indices = new_hashes[is_new], first_indices[is_new]
        if len(new_hashes):
            while self._runs and len(self._runs[-1]) <= 2 * len(new_hashes):
                new_hashes = np.concatenate([self._runs.pop(), new_hashes])
            new_hashes.sort()
            self._runs.append(new_hashes)
        is_repeated = np.ones(len(hashes), bool)
        is_repeated[first_indices] = False
        return is_repeated
