"""Token id sequences in flat arrays: the in-memory form of TFRecord files."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from morphnmt.formats.tokens import EOS_ID, split_factors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_Length = TypeVar("_Length", int, np.ndarray)


@dataclass(frozen=True)
class TokenSequences:
    """Concatenated sequences of token ids, each ending in EOS, with their lengths."""

    ids: np.ndarray
    lengths: np.ndarray

    @classmethod
    def from_lists(cls, sequences: Sequence[Sequence[int]]) -> "TokenSequences":
        """Concatenates `sequences`, appending EOS to each."""
        ids = itertools.chain.from_iterable([*sequence, EOS_ID] for sequence in sequences)
        lengths = np.array([len(sequence) + 1 for sequence in sequences], np.int64)
        return cls(np.fromiter(ids, np.int32), lengths)

    @classmethod
    def concatenate(cls, parts: Sequence["TokenSequences"]) -> "TokenSequences":
        """Returns the sequences of all `parts`, in order."""
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[int]]:
        ids = self.ids.tolist()
        return (ids[start:end] for start, end in itertools.pairwise([0, *self.lengths.cumsum()]))

    def take(self, indices: np.ndarray) -> "TokenSequences":
        """Returns the sequences at `indices`."""
        lengths = self.lengths[indices]
        start_offsets = get_start_offsets(self.lengths)[indices]
        return TokenSequences(self.ids[concatenate_ranges(start_offsets, lengths)], lengths)

    def remove_tags(self, vocab_size: int) -> "TokenSequences":
        """Returns the sequences with only the subword of each token."""
        return TokenSequences(split_factors(self.ids, vocab_size)[0], self.lengths)

    def get_incidence_matrix(self, vocab_size: int) -> "csr_array":
        """Returns [sequences, V], which is 1 where the sequence has the subword."""
        from scipy.sparse import coo_array  # slow to import, and not needed for translation

        indices = np.arange(len(self)).repeat(self.lengths), self.remove_tags(vocab_size).ids
        entries = np.ones(len(self.ids), np.float32), indices
        return coo_array(entries, (len(self), vocab_size)).tocsr().sign()

    def reverse_tokens(self) -> "TokenSequences":
        """Returns each sequence in reverse order, with EOS still last."""
        eos_indices = self.lengths.cumsum() - 1
        indices = np.repeat(eos_indices - 1, self.lengths) - concatenate_ranges(0, self.lengths)
        indices[eos_indices] = eos_indices
        return TokenSequences(self.ids[indices], self.lengths)


@dataclass(frozen=True)
class SequencePairs:
    """Aligned source and target sequences."""

    source: TokenSequences
    target: TokenSequences

    @classmethod
    def concatenate(cls, parts: Sequence["SequencePairs"]) -> "SequencePairs":
        """Returns the pairs of all `parts`, in order."""
        return cls(
            TokenSequences.concatenate([part.source for part in parts]),
            TokenSequences.concatenate([part.target for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.source)

    def take(self, indices: np.ndarray) -> "SequencePairs":
        """Returns the pairs at `indices`."""
        return SequencePairs(self.source.take(indices), self.target.take(indices))

    def reverse_targets(self) -> "SequencePairs":
        """Returns the pairs with each target reversed, for a right-to-left model."""
        return SequencePairs(self.source, self.target.reverse_tokens())

    @property
    def lengths(self) -> np.ndarray:
        """The length of each pair's longer side."""
        return np.maximum(self.source.lengths, self.target.lengths)

    def compute_length_histogram(self) -> list[tuple[int, int]]:
        """Returns each value of `round_up_length(self.lengths)` with its number of pairs."""
        lengths, counts = np.unique(round_up_length(self.lengths), return_counts=True)
        return list(zip(lengths.tolist(), counts.tolist(), strict=True))


def round_up_length(length: _Length) -> _Length:
    """Returns `length` rounded up to a multiple of 8, which suits the matmuls of accelerators."""
    return length + -length % 8


def get_start_offsets(lengths: np.ndarray) -> np.ndarray:
    """Returns the exclusive cumulative sum of `lengths`."""
    return lengths.cumsum() - lengths


def concatenate_ranges(starts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """Returns the concatenation of `range(start, start + length)` for each start and length."""
    return np.repeat(starts - get_start_offsets(lengths), lengths) + np.arange(lengths.sum())
