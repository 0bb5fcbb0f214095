"""Tiny architectures, and random weights and inputs for them."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.input_pipeline.packing import pack_pairs
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import GruConfig, TransformerConfig, VocabularyShape
from morphnmt.ops.cross_entropy import LossConfig
from morphnmt.ops.dropout import Dropout

_TRANSFORMER_CONFIG = TransformerConfig(2, 2, 32, 64, 4, 0.1, 0.1, 0.1, rotary=True)
ROTARY_TRANSFORMER = Architecture(_TRANSFORMER_CONFIG, VocabularyShape(40))
GRU = Architecture(GruConfig(16, 24, None, 0.1, 0.1, 0.1, 0.1, tying="none"), VocabularyShape(40))

get_weight_shapes = functools.cache(Architecture.get_weight_shapes)


@functools.cache
def init_weights(architecture):
    """Returns the weights from which training with seed 0 starts."""
    return jax.jit(architecture.init_weights)(0)


def create_random_weights(architecture, seed=0):
    """Returns weights that are large enough for every input to affect every output."""
    rng = np.random.default_rng(seed)
    return jax.tree.map(
        lambda x: jax.device_put(np.float32(rng.normal(0, 0.3, x.shape) + (x.ndim == 1))),
        get_weight_shapes(architecture),
    )


def create_random_pairs(pair_count):
    """Returns pairs of 1 to 7 ids per side, for a vocabulary of 40."""
    rng = np.random.default_rng(1)

    def create_sequences():
        lengths = rng.integers(1, 8, pair_count)
        return TokenSequences.from_lists([rng.integers(3, 40, n).tolist() for n in lengths])

    return SequencePairs(create_sequences(), create_sequences())


def create_batch(pairs):
    """Packs `pairs` and pads to a fixed shape, [5, 24], so that tests share compiled programs."""
    batch = pack_pairs(pairs, 24)
    return batch.take_rows(np.arange(batch.row_count), 5)


@functools.partial(jax.jit, static_argnums=0)
def compute_loss_and_gradients(architecture, weights, batch):
    """Returns the label-smoothed loss of `batch` without dropout, and its weight gradients."""
    return jax.value_and_grad(
        lambda weights: architecture.bind(weights).compute_loss(batch, LossConfig(0.1), Dropout())
    )(weights)


@functools.partial(jax.jit, static_argnums=0)
def compute_log_probabilities(architecture, weights, batch):
    """Returns the log-probability of each target token of `batch`."""
    return architecture.bind(weights).compute_log_probabilities(batch)


@functools.partial(jax.jit, static_argnums=0)
def compute_dropout_loss(architecture, weights, batch, seed):
    """Returns the unsmoothed loss of `batch` with the dropout masks of `seed`."""
    dropout = Dropout(jnp.uint32(seed))
    return architecture.bind(weights).compute_loss(batch, LossConfig(), dropout)
