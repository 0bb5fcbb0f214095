"""Selects the most probable extensions of beams, without a top-k over the whole vocabulary."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

BlockedTokenFinder = Callable[[jax.Array, jax.Array], Any]
"""Maps beams [B, N] and ids [B, N, C] to whether each id must not follow its beam."""

_BLOCK_SIZE = 64


def find_top_k_extensions(
    logits_BKV: jax.Array,
    prefix_log_probabilities_BK: jax.Array,
    count: int,
    min_id: int,
    find_blocked: BlockedTokenFinder = lambda beams, ids: False,
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """Finds each row's `count` most probable pairs of a beam and an id of at least `min_id`.

    The pairs lie in as many vocabulary blocks with the highest maxima, and block maxima are much
    cheaper than a top-k over the whole vocabulary. `find_blocked` excludes further ids, but only
    from those blocks and one more: masking all logits would add 6% to a search on a CPU.

    Returns the bias [B, K] that converts each beam's logits to sequence log-probabilities, and the
    log-probabilities, parent beams and ids [B, count] of the selected pairs.
    """
    batch_size, beam_size, vocab_size = logits_BKV.shape
    block_size = _BLOCK_SIZE
    padding = (0, 0), (0, 0), (0, -vocab_size % block_size)
    blocks = jnp.pad(logits_BKV, padding, constant_values=-jnp.inf)
    blocks = blocks.reshape(batch_size, beam_size, -1, block_size)
    block_maxima, blocks_per_beam = blocks.max(axis=-1), blocks.shape[2]
    max_logits_BK = block_maxima.max(axis=-1)
    log_sums_BK = jnp.log(jnp.exp(logits_BKV - max_logits_BK[..., None]).sum(axis=-1))
    biases_BK = prefix_log_probabilities_BK - max_logits_BK - log_sums_BK

    block_maxima = block_maxima.at[:, :, 0].set(blocks[:, :, 0, min_id:].max(axis=-1))
    block_maxima += biases_BK[..., None]
    block_count = min(count + 1, beam_size * blocks_per_beam)
    _, block_indices_BK = jax.lax.top_k(block_maxima.reshape(batch_size, -1), block_count)
    parents_BK = block_indices_BK // blocks_per_beam
    start_ids_BK = block_indices_BK % blocks_per_beam * block_size
    scores = gather_beams(blocks.reshape(batch_size, -1, block_size), block_indices_BK)
    scores += gather_beams(biases_BK, parents_BK)[..., None]
    block_ids = start_ids_BK[..., None] + jnp.arange(block_size)
    scores = jnp.where((block_ids < min_id) | find_blocked(parents_BK, block_ids), -jnp.inf, scores)

    log_probabilities_BK, indices_BK = jax.lax.top_k(scores.reshape(batch_size, -1), count)
    parents_BK = gather_beams(parents_BK, indices_BK // block_size)
    ids_BK = gather_beams(start_ids_BK, indices_BK // block_size) + indices_BK % block_size
    return biases_BK, log_probabilities_BK, parents_BK, jnp.minimum(ids_BK, vocab_size - 1)


def gather_beams(x_BN: jax.Array, indices_BK: jax.Array) -> jax.Array:
    """Returns `x_BN[b, indices_BK[b, k]]` as [B, K, ...]."""
    return jax.vmap(lambda x, indices: x[indices])(x_BN, indices_BK)
