"""Trains the tagger of `morphology/analyzers/neural/tagger.py`."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from morphnmt.formats.analyzer import TagRecord
from morphnmt.morphology.analyzers.neural.backend import Backend
from morphnmt.morphology.analyzers.neural.hashing import index_feature_keys
from morphnmt.morphology.analyzers.neural.tagger import (
    CASING_COUNT,
    GROUP_COUNT,
    compute_word_features,
    encode_context,
    encode_words,
    index_tokens,
    pack_sentences,
)
from morphnmt.training.analyzer.examples import Examples
from morphnmt.training.analyzer.fitting import Batch, Network, fit_network, select_vocabulary
from morphnmt.training.analyzer.tag_embedding import TagEmbedding

_VOCABULARY_SIZE = 85_000
_WIDTH = 128
_LAYER_COUNT = 2
_BOTTLENECK_WIDTH = 48
_ROW_LENGTH = 64
_ROW_COUNT = 32
# A word that occurs n times loses its stems with probability a / (a + n), like an unknown word.
_WORD_DROPOUT_ALPHA = 0.5


class TaggerNetwork(Network):
    """The tagger. Each treebank has an embedding, and inference has that of the first."""

    name = "tagger"
    embedding_width = 64
    dropout_rate = 0.2

    def __init__(self, tags: Sequence[TagRecord], treebank_count: int, rngs: nnx.Rngs) -> None:
        def create_lstm() -> nnx.Dict:
            return nnx.Dict(
                input=nnx.Linear(_WIDTH, 3 * _WIDTH // 2, rngs=rngs),
                recurrent=nnx.Linear(_WIDTH // 2, 3 * _WIDTH // 2, use_bias=False, rngs=rngs),
            )

        bias_init = nnx.initializers.constant(0.1)  # The embeddings start at zero.
        self.word = nnx.Linear(
            GROUP_COUNT * self.embedding_width, _WIDTH, bias_init=bias_init, rngs=rngs
        )
        self.casings = nnx.Param(jnp.zeros((CASING_COUNT, _WIDTH)))
        self.treebanks = nnx.Param(jnp.zeros((treebank_count, _WIDTH)))
        self.layers = nnx.Dict(
            {
                str(i): nnx.Dict(forward=create_lstm(), backward=create_lstm())
                for i in range(_LAYER_COUNT)
            }
        )
        self.bottleneck = nnx.Linear(_WIDTH, _BOTTLENECK_WIDTH, rngs=rngs)
        self.tags = TagEmbedding(tags, _BOTTLENECK_WIDTH, rngs)

    def get_weights(self) -> dict[str, Any]:
        """Returns the weights under the names that inference reads."""
        weights = super().get_weights()
        casings = weights["casings"] + weights.pop("treebanks")[0]
        return weights | {"casings": casings, "tags": self.tags().T}

    def __call__(
        self,
        backend: Backend,
        sums_TBGE: jax.Array,
        casings_TB: jax.Array,
        treebank_indices_TB: jax.Array,
        mask_TB: jax.Array,
        tag_ids_TB: jax.Array,
    ) -> jax.Array:
        """Returns the cross-entropy summed over the tokens whose tag id is not -1."""
        weights = self.get_weights()
        x_TBD = encode_words(backend, weights, sums_TBGE)
        x_TBD += self.casings[casings_TB] + self.treebanks[treebank_indices_TB]
        logits = backend.multiply(encode_context(backend, weights, x_TBD, mask_TB), weights["tags"])
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, tag_ids_TB.clip(0))
        return jnp.sum(losses * (tag_ids_TB >= 0))


def train_tagger(examples: Examples, epochs: float, seed: int) -> dict[str, np.ndarray]:
    """Returns the arrays of a tagger that is trained on `examples`."""
    sentences = examples.sentences
    tokens = index_tokens([sentence.tokens for sentence in sentences])
    lengths = list(map(len, tokens.sentence_ranges))
    weights = np.array([sentence.weight for sentence in sentences])
    treebank_indices = np.repeat([sentence.treebank_index for sentence in sentences], lengths)
    tag_ids = np.concatenate([sentence.tag_ids for sentence in sentences])
    feature_keys = compute_word_features(tokens.types)
    type_counts = np.bincount(tokens.type_indices, np.repeat(weights, lengths))
    vocabulary = select_vocabulary(feature_keys, type_counts, _VOCABULARY_SIZE)
    feature_rows = index_feature_keys(vocabulary)[feature_keys]
    rng = np.random.default_rng(seed)

    def iterate_rows() -> Iterator[np.ndarray]:
        while True:
            indices = rng.permutation(np.flatnonzero(rng.random(len(weights)) < weights))
            ranges = [
                token_range[start : start + _ROW_LENGTH]
                for token_range in map(tokens.sentence_ranges.__getitem__, indices)
                for start in range(0, len(token_range), _ROW_LENGTH)
            ]
            yield from rng.permutation(pack_sentences(ranges, _ROW_LENGTH))

    def iterate_batches() -> Iterator[Batch]:
        rows = iterate_rows()
        while True:
            indices_TB = np.stack(list(itertools.islice(rows, _ROW_COUNT)), axis=1)
            mask_TB = indices_TB >= 0
            inputs = (
                tokens.casings[indices_TB],
                treebank_indices[indices_TB],
                mask_TB.astype(np.float32),
                np.where(mask_TB, tag_ids[indices_TB], -1),
            )
            type_indices = tokens.type_indices[indices_TB]
            rows_TBGF = feature_rows[type_indices]
            rates_TB = _WORD_DROPOUT_ALPHA / (_WORD_DROPOUT_ALPHA + type_counts[type_indices])
            rows_TBGF[rng.random(mask_TB.shape) < rates_TB, 0] = 0
            yield Batch(rows_TBGF, inputs)

    network = TaggerNetwork(examples.record.tags, treebank_indices.max() + 1, nnx.Rngs(seed))
    step_count = math.ceil(epochs * type_counts.sum() / (_ROW_LENGTH * _ROW_COUNT))
    return fit_network(network, vocabulary, iterate_batches(), step_count)
