"""Random models for the tests of beam search, and their scores by the full forward pass."""

import functools

import jax
import numpy as np

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.inference.beam_search import beam_search
from morphnmt.inference.ensemble import EnsembleMember, EnsemblePredictor
from morphnmt.input_pipeline.packing import pack_pairs
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import GruConfig, TransformerConfig, VocabularyShape
from morphnmt.pipeline.word_boundaries import WordBoundaries

from support.models import create_random_weights

TRANSFORMER, GRU = TransformerConfig(1, 1, 16, 32, 2, rotary=True), GruConfig(16, 16)


@functools.cache
def create_predictor(vocab_size, seed, tag_count=0, configs=(TRANSFORMER,), inner_ids=()):
    """Returns an ensemble of `configs`. The subwords `inner_ids` continue a word."""
    boundaries = WordBoundaries(np.isin(range(vocab_size), inner_ids), np.zeros(vocab_size, bool))
    architectures = [Architecture(x, VocabularyShape(vocab_size, tag_count)) for x in configs]
    members = [
        EnsembleMember.from_weights(
            x, create_random_weights(x, seed), "float32", boundaries=boundaries
        )
        for x in architectures
    ]
    return EnsemblePredictor(architectures, members)


def run_search(model, requests, shape):
    """Returns the hypotheses of a compiled search, as NumPy arrays."""
    return jax.device_get(jax.jit(lambda requests: beam_search(model, requests, shape))(requests))


def create_scorer(model, batch_size):
    """Returns a function that scores up to `batch_size` targets by the full forward pass."""
    compute_log_probabilities = jax.jit(model.compute_log_probabilities)

    def score_targets(source, targets):
        sources = TokenSequences.from_lists([source])
        rows = [
            pack_pairs(SequencePairs(sources, TokenSequences(np.array(x), np.array([len(x)]))), 8)
            for x in targets
        ]
        rows += rows[:1] * (batch_size - len(rows))
        batch = jax.tree.map(lambda *arrays: np.concatenate(arrays), *rows)
        return np.asarray(compute_log_probabilities(batch)).sum(axis=1)[: len(targets)]

    return score_targets
