"""The Transformer's position encodings: added sinusoids, or RoPE (Su et al. 2021)."""

import jax
import jax.numpy as jnp
import numpy as np

from morphnmt.models.config import TransformerConfig

ROTARY_BASE = 1000


def get_sinusoid_table(length: int, width: int, base: int = 10_000) -> np.ndarray:
    """Returns a table [length, width] with sines in the first half and cosines in the second."""
    # NumPy makes the table a constant. XLA would recompute each sine wherever it is used.
    angles = np.arange(length)[:, None] * base ** (-np.arange(width // 2) / (width // 2))
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)


def get_position_embeddings(config: TransformerConfig, length: int) -> jax.Array:
    """Returns the vectors [length, D] to add to token embeddings: zeros if `config.rotary`."""
    return jnp.asarray(get_sinusoid_table(length, config.width) * (not config.rotary))


def get_rope_table(config: TransformerConfig, length: int) -> jax.Array:
    """Returns the sines and cosines [length, E] of each position's rotation angles."""
    return jnp.asarray(get_sinusoid_table(length, config.head_width, ROTARY_BASE))


def apply_rope(x_BTHE: jax.Array, rope_TE: jax.Array) -> jax.Array:
    """Rotates queries or keys, so that their dot products depend on relative positions.

    `rope_TE` holds rows of `get_rope_table`, and may have a leading B axis.
    """
    sines, cosines = jnp.split(rope_TE[..., None, :], 2, axis=-1)
    first_half, second_half = jnp.split(x_BTHE, 2, axis=-1)
    halves = first_half * cosines - second_half * sines, second_half * cosines + first_half * sines
    return jnp.concatenate(halves, axis=-1).astype(x_BTHE.dtype)
