"""Dropout masks from a hash of each element's index, which is far cheaper than `jax.random`."""

import jax
import jax.numpy as jnp
import numpy as np


class Dropout:
    """The dropout state of one forward pass. If `seed` is None, dropout is disabled.

    Each call with a positive rate draws a new mask, so the order of calls determines the results.
    A mask depends only on `seed`, the call count and the element's index in the global batch. It
    does not depend on the sharding, or on how the batch is split into equally large microbatches.
    """

    def __init__(
        self, seed: jax.Array | None = None, microbatch_index: jax.Array | int = 0
    ) -> None:
        self._seed = seed
        self._microbatch_index = microbatch_index
        self._call_count = 0

    def __call__(self, x: jax.Array, rate: float) -> jax.Array:
        """Zeroes each element with probability `rate`, and scales the others by 1 / (1 - rate)."""
        indices = jax.lax.iota(jnp.uint32, x.size).reshape(x.shape)
        global_indices = indices + self._microbatch_index * np.uint32(x.size % 2**32)
        return self._apply_mask(x, global_indices, rate)

    def create_variational_masks(
        self, segment_ids_BT: jax.Array, width: int, rate: float
    ) -> jax.Array:
        """Returns scaled masks [B, T, width] that are constant within each packed sentence."""
        row_count, length = segment_ids_BT.shape
        row_indices_B = self._microbatch_index * row_count + jnp.arange(row_count)
        sentence_ids_BT = row_indices_B[:, None] * (length + 1) + segment_ids_BT
        indices = sentence_ids_BT[..., None] * width + jnp.arange(width)
        return self._apply_mask(jnp.ones(indices.shape), indices.astype(jnp.uint32), rate)

    def _apply_mask(self, x: jax.Array, indices: jax.Array, rate: float) -> jax.Array:
        if self._seed is None or rate == 0:
            return x
        self._call_count += 1
        offset = _hash_uint32(self._seed + _hash_uint32(jnp.uint32(self._call_count)))
        keep_mask = _hash_uint32(indices + offset) >= np.uint32(rate * 2**32)
        return jnp.where(keep_mask, x * (1 / (1 - rate)), 0)


NO_DROPOUT = Dropout()


def _hash_uint32(x: jax.Array) -> jax.Array:
    """Applies MurmurHash3's 32-bit finalizer."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
