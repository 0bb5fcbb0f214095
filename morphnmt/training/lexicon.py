"""Finds the subwords that translate each other, by aligning the training pairs.

Resuming repeats the alignment, so its result must not change.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from morphnmt.formats.sequences import (
    SequencePairs,
    TokenSequences,
    concatenate_ranges,
    get_start_offsets,
)
from morphnmt.input_pipeline.word_alignment import Words, compute_posteriors, compute_priors

_MIN_DICE_COEFFICIENT = 0.02
_MIN_RELATIVE_SCORE = 0.2
_CHUNK_CELL_COUNT = 200_000
_COUNT_SMOOTHING = 2
_MIN_PROBABILITY = 0.05


def learn_lexicon(pairs: SequencePairs, vocab_size: int) -> csr_array:
    """Returns [V, V]: the probability that the row's subword is aligned with the column's.

    `pairs` must have no tags. Copies and improbable entries are omitted.
    """
    source, target = _to_words(pairs.source), _to_words(pairs.target)
    chunks = _generate_cells(pairs, source, target, _compute_dice_coefficients(pairs, vocab_size))
    cell_sources, cell_targets = np.hstack(list(chunks))
    counts = np.multiply(*compute_posteriors(source, target, cell_sources, cell_targets))
    ids = source.types[cell_sources], target.types[cell_targets]
    alignments = csr_array((counts, ids), (vocab_size, vocab_size))
    lexicon = (alignments + alignments.T).tocoo()
    frequencies = np.bincount(np.hstack([source.types, target.types]), minlength=vocab_size)
    lexicon.data /= frequencies[lexicon.row] + _COUNT_SMOOTHING
    lexicon.data *= (lexicon.data > _MIN_PROBABILITY) & (lexicon.row != lexicon.col)
    lexicon.eliminate_zeros()
    return lexicon.tocsr()


def _to_words(sequences: TokenSequences) -> Words:
    """Returns each token as a word of its own."""
    sentences = np.arange(len(sequences)).repeat(sequences.lengths)
    starts = concatenate_ranges(0, sequences.lengths)
    positions = (starts + 0.5) / sequences.lengths[sentences]
    return Words(sentences, starts, starts + 1, sequences.ids.astype(np.int64), positions)


def _compute_dice_coefficients(pairs: SequencePairs, vocab_size: int) -> csr_array:
    """Returns [V, V] for the source and target subwords that often occur in the same pair."""
    source, target = (x.get_incidence_matrix(vocab_size) for x in (pairs.source, pairs.target))
    table = (source.T @ target).tocoo()
    table.data *= 2 / (source.sum(axis=0)[table.row] + target.sum(axis=0)[table.col])
    table.data *= table.data >= _MIN_DICE_COEFFICIENT
    table.eliminate_zeros()
    return table.tocsr().sorted_indices()  # sorted rows enable binary search


def _generate_cells(
    pairs: SequencePairs, source: Words, target: Words, coefficients: csr_array
) -> Iterator[np.ndarray]:
    """Yields [2, N] source and target indices: each target token with its few likely sources."""
    first_sources = get_start_offsets(pairs.source.lengths)[target.sentences]
    cell_counts = pairs.source.lengths[target.sentences]
    chunk_count = math.ceil(cell_counts.sum() / _CHUNK_CELL_COUNT)
    for chunk in np.array_split(np.arange(len(cell_counts)), chunk_count):
        counts = cell_counts[chunk]
        sources, targets = concatenate_ranges(first_sources[chunk], counts), chunk.repeat(counts)
        scores = compute_priors(source.positions[sources], target.positions[targets])
        scores *= coefficients[source.types[sources], target.types[targets]]
        best_scores = np.maximum.reduceat(scores, get_start_offsets(counts)).repeat(counts)
        is_likely = scores > _MIN_RELATIVE_SCORE * best_scores
        yield np.array([sources[is_likely], targets[is_likely]], np.int32)
