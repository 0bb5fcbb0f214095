"""Allocates the slots of a row's key-value cache to its beams.

Beams share most of their prefixes, and a slot that no live beam attends to is reused. The cache
therefore needs far fewer than `beam_size * max_length` slots, and a step reads far less memory.
"""

import math

import jax
import jax.numpy as jnp

from morphnmt.models.interface import CacheIndices

_SLOT_ALIGNMENT = 16  # the SIMD vector width


def count_slots(beam_size: int, max_length: int, is_pruned: bool = False) -> int:
    """Returns the number of cache slots in a row, which always suffices for one beam.

    Most translations are shorter than half of `max_length`, which leaves slots for the other beams.
    The beams of a pruned search diverge less.
    """
    slot_count = max(max_length, max_length * (3 + beam_size) // 6) + 2 * beam_size
    if is_pruned:
        slot_count = max(max_length, max_length * (1 + beam_size) // 6) + beam_size
    return min(beam_size * max_length, _SLOT_ALIGNMENT * math.ceil(slot_count / _SLOT_ALIGNMENT))


def init_cache_indices(batch_size: int, beam_size: int, slot_count: int) -> CacheIndices:
    """Returns the indices for position 0, at which beam k writes to slot k."""
    slots_BK = jnp.tile(jnp.arange(beam_size), (batch_size, 1))
    mask_BKP = slots_BK[..., None] == jnp.arange(slot_count)
    return CacheIndices(jnp.zeros(batch_size, jnp.int32), 0 * slots_BK, slots_BK, mask_BKP)


def advance_cache_indices(
    cache_indices: CacheIndices, parents_BK: jax.Array, is_live_BK: jax.Array
) -> tuple[CacheIndices, jax.Array]:
    """Returns the indices for the next position, and which beams are still live.

    Beams must be in descending order of priority. If the slots do not suffice for all live beams,
    the last ones are pruned.
    """
    _, beam_size, slot_count = cache_indices.attention_mask_BKP.shape
    beams_K1 = jnp.arange(beam_size)[:, None]
    mask_BKP = jnp.take_along_axis(cache_indices.attention_mask_BKP, parents_BK[..., None], axis=1)
    mask_BKP &= is_live_BK[..., None]
    # The first beam that attends to each slot, or `beam_size` if none does.
    first_beams_B1P = jnp.where(mask_BKP, beams_K1, beam_size).min(1, keepdims=True)
    required_slot_counts_BK = (first_beams_B1P <= beams_K1).sum(axis=-1) + beam_size
    is_live_BK &= required_slot_counts_BK <= slot_count
    is_free_BP = first_beams_B1P[:, 0] >= is_live_BK.sum(axis=1, keepdims=True)
    _, slots_BK = jax.lax.top_k(is_free_BP.astype(jnp.float32), beam_size)
    mask_BKP = mask_BKP & is_live_BK[..., None] | (slots_BK[..., None] == jnp.arange(slot_count))
    return CacheIndices(cache_indices.positions_B + 1, parents_BK, slots_BK, mask_BKP), is_live_BK
