"""Forced decoding: the log-probability that an ensemble assigns to given sentence pairs."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from morphnmt.formats.sequences import (
    SequencePairs,
    TokenSequences,
    concatenate_ranges,
    get_start_offsets,
)
from morphnmt.inference import devices
from morphnmt.inference.ensemble import Ensemble, EnsembleMember, EnsemblePredictor
from morphnmt.inference.frontend.alignment import IdPair
from morphnmt.inference.trace_cache import call_with_cached_trace
from morphnmt.input_pipeline.packing import Batch, pack_pairs_with_indices
from morphnmt.models.architecture import Architecture
from morphnmt.ops.platform import get_dispatch_sizes

MAX_SCORED_LENGTH = 1024
"""Subwords on each side, including EOS. Attention's memory is quadratic in the length."""

_MIN_ROW_LENGTH = 64


def score_pairs(ensemble: Ensemble, pairs: SequencePairs) -> np.ndarray:
    """Returns the log-probability of each target, including EOS.

    Targets are in reading order, also for a right-to-left ensemble.
    """
    offsets = get_start_offsets(pairs.target.lengths)
    return np.add.reduceat(_score_targets(ensemble, pairs), offsets)


def score_tokens(ensemble: Ensemble, id_pairs: Sequence[IdPair]) -> list[np.ndarray]:
    """Implements `TokenScorer`."""
    pairs = SequencePairs(*map(TokenSequences.from_lists, zip(*id_pairs, strict=True)))
    scores = np.split(_score_targets(ensemble, pairs), get_start_offsets(pairs.target.lengths)[1:])
    return [np.roll(x[::-1], -1) for x in scores] if ensemble.right_to_left else scores


def _score_targets(ensemble: Ensemble, pairs: SequencePairs) -> np.ndarray:
    """Returns the log-probabilities of all target tokens, each target in decoding order."""
    if ensemble.right_to_left:
        pairs = pairs.reverse_targets()
    scores = np.zeros(len(pairs.target.ids))
    offsets = get_start_offsets(pairs.target.lengths)
    row_lengths = np.maximum(_MIN_ROW_LENGTH, 2 ** np.ceil(np.log2(pairs.lengths)).astype(int))
    for row_length in np.unique(row_lengths).tolist():
        bucket_indices = np.flatnonzero(row_lengths == row_length)
        packed, packing_order = pack_pairs_with_indices(pairs.take(bucket_indices), row_length)
        indices = bucket_indices[packing_order]
        token_indices = concatenate_ranges(offsets[indices], pairs.target.lengths[indices])
        scores[token_indices] = _score_packed_rows(ensemble, packed)[packed.target.segment_ids > 0]
    return scores


def _score_packed_rows(ensemble: Ensemble, packed: Batch) -> np.ndarray:
    """Returns the log-probability of each target token of `packed`, as [B, T]."""
    tokens_per_device = get_dispatch_sizes().scoring_token_count
    batch_size = jax.local_device_count() * max(1, tokens_per_device // packed.target.ids.shape[1])
    score_batch = _compile_scoring(ensemble.architectures)

    def score_rows(start: int) -> np.ndarray:
        indices = np.arange(start, min(start + batch_size, packed.row_count))
        arguments = ensemble.members, packed.take_rows(indices, batch_size)
        (scores_BT,) = call_with_cached_trace(
            score_batch, ensemble.architectures, ensemble.compute, *arguments
        )
        return np.asarray(scores_BT)

    with devices.open_executor() as executor:
        results = list(executor.map(score_rows, range(0, packed.row_count, batch_size)))
    return np.concatenate(results)[: packed.row_count]


@functools.cache
def _compile_scoring(architectures: tuple[Architecture, ...]) -> jax.stages.Wrapped:
    def score_batch(members: Sequence[EnsembleMember], batch: Batch) -> jax.Array:
        return EnsemblePredictor(architectures, members).compute_log_probabilities(batch)

    return devices.compile_data_parallel(score_batch, architectures[0].compute)
