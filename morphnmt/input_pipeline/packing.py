"""Packs sentence pairs into fixed-length rows, to minimize padding."""

from typing import Any, NamedTuple

import numpy as np

from morphnmt.formats.sequences import (
    SequencePairs,
    TokenSequences,
    concatenate_ranges,
    get_start_offsets,
)


class PackedSequences(NamedTuple):
    """One side of a batch, as [rows, length] NumPy or JAX arrays. Padding is 0 in all three."""

    ids: Any
    segment_ids: Any
    """The 1-based index of each token's sentence within its row."""
    positions: Any
    """The 0-based position of each token within its sentence."""


class Batch(NamedTuple):
    """Packed pairs. A source and its target have the same row and segment id."""

    source: PackedSequences
    target: PackedSequences

    @property
    def row_count(self) -> int:
        """The number of rows, including those that are all padding."""
        return len(self.target.ids)

    @property
    def pair_count(self) -> int:
        """The number of sentence pairs."""
        return int(self.target.segment_ids.max(axis=1).sum())

    @property
    def target_token_count(self) -> int:
        """The number of non-padding target tokens."""
        return int(np.count_nonzero(self.target.segment_ids))

    def take_rows(self, row_indices: np.ndarray, row_count: int) -> "Batch":
        """Returns the rows at `row_indices`, padded with empty rows to `row_count`."""

        def take_padded_rows(array: np.ndarray) -> np.ndarray:
            rows = np.zeros((row_count, array.shape[1]), array.dtype)
            rows[: len(row_indices)] = array[row_indices]
            return rows

        return Batch(*(PackedSequences(*map(take_padded_rows, side)) for side in self))


def pack_pairs(pairs: SequencePairs, row_length: int) -> Batch:
    """Packs all `pairs` greedily into rows. Pairs with equal lengths keep their relative order."""
    return pack_pairs_with_indices(pairs, row_length)[0]


def pack_pairs_with_indices(pairs: SequencePairs, row_length: int) -> tuple[Batch, np.ndarray]:
    """Returns the result of `pack_pairs`, and each segment's index in `pairs`, row by row."""
    total_lengths = pairs.source.lengths + pairs.target.lengths
    sort_keys = pairs.source.lengths - total_lengths * (row_length + 1)
    _, first_indices, pair_bins, bin_sizes = np.unique(
        sort_keys, return_index=True, return_inverse=True, return_counts=True
    )
    segment_bins, segment_counts = _plan_rows(
        pairs.source.lengths[first_indices],
        pairs.target.lengths[first_indices],
        bin_sizes.tolist(),
        row_length,
    )
    pair_indices = np.empty(len(pairs), np.int64)
    pair_indices[np.argsort(segment_bins, kind="stable")] = np.argsort(pair_bins, kind="stable")
    pairs = pairs.take(pair_indices)
    sides = (_pack_side(side, segment_counts, row_length) for side in (pairs.source, pairs.target))
    return Batch(*sides), pair_indices


def pack_long_pairs(
    pairs: SequencePairs, is_long: np.ndarray, row_length: int, rows_per_batch: int
) -> tuple[Batch, SequencePairs]:
    """Packs the pairs that the mask `is_long` selects, and returns the unused pairs too.

    Other pairs fill the gaps in the rows, and the last batch of `rows_per_batch` rows.
    """
    # Greedy packing leaves rows at least about half full, so gaps need at most as many tokens.
    max_filler_tokens = pairs.lengths[is_long].sum() + 2 * rows_per_batch * row_length
    is_filler = (pairs.lengths * ~is_long).cumsum() <= max_filler_tokens
    candidates = np.flatnonzero(is_long | is_filler)
    packed, packing_order = pack_pairs_with_indices(pairs.take(candidates), row_length)
    segment_pairs = candidates[packing_order]
    segment_rows = np.repeat(np.arange(packed.row_count), packed.target.segment_ids.max(axis=1))
    long_rows = np.unique(segment_rows[is_long[segment_pairs]])
    filler_rows = np.setdiff1d(np.arange(packed.row_count), long_rows)
    filler_count = -len(long_rows) % rows_per_batch
    # Too few remaining rows would become a batch whose gradient has a high variance.
    if len(filler_rows) - filler_count >= rows_per_batch / 2:
        filler_rows = filler_rows[:filler_count]
    rows = np.concatenate([long_rows, filler_rows])
    unused_pairs = np.delete(np.arange(len(pairs)), segment_pairs[np.isin(segment_rows, rows)])
    return packed.take_rows(rows, len(rows)), pairs.take(unused_pairs)


def _plan_rows(
    source_lengths: np.ndarray, target_lengths: np.ndarray, bin_sizes: list[int], row_length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fills each row with the longest pairs that still fit on both sides.

    Bin `i` has `bin_sizes[i]` pairs of lengths `source_lengths[i]` and `target_lengths[i]`. The
    bins are sorted by descending total length, and `bin_sizes` is modified. A row's pattern repeats
    while enough pairs remain, so the cost depends on the number of bins, not of pairs. Returns the
    bin of every segment, row by row, and the number of segments in each row.
    """
    is_nonempty = np.ones(len(bin_sizes), bool)
    segment_bins: list[int] = []
    segment_counts: list[int] = []
    while is_nonempty.any():
        pattern: dict[int, int] = {}
        source_capacity = target_capacity = row_length
        fits = is_nonempty.copy()
        while fits[index := int(fits.argmax())]:
            source, target = int(source_lengths[index]), int(target_lengths[index])
            count = min(bin_sizes[index], source_capacity // source, target_capacity // target)
            pattern[index], fits[index] = count, False
            source_capacity -= count * source
            target_capacity -= count * target
            fits &= (source_lengths <= source_capacity) & (target_lengths <= target_capacity)
        repeat_count = min(bin_sizes[index] // count for index, count in pattern.items())
        for index, count in pattern.items():
            bin_sizes[index] -= repeat_count * count
            is_nonempty[index] = bin_sizes[index] > 0
        row_bins = [index for index, count in pattern.items() for _ in range(count)]
        segment_bins += row_bins * repeat_count
        segment_counts += [len(row_bins)] * repeat_count
    return np.array(segment_bins), np.array(segment_counts)


def _pack_side(
    sequences: TokenSequences, segment_counts: np.ndarray, row_length: int
) -> PackedSequences:
    """Writes `sequences` in order, with `segment_counts[i]` of them in row `i`."""
    token_counts = np.add.reduceat(sequences.lengths, get_start_offsets(segment_counts))
    token_mask = np.arange(row_length) < token_counts[:, None]

    def scatter_values(values: np.ndarray) -> np.ndarray:
        rows = np.zeros(token_mask.shape, np.int32)
        rows[token_mask] = values
        return rows

    segment_ids = np.repeat(concatenate_ranges(1, segment_counts), sequences.lengths)
    return PackedSequences(
        ids=scatter_values(sequences.ids),
        segment_ids=scatter_values(segment_ids),
        positions=scatter_values(concatenate_ranges(0, sequences.lengths)),
    )
