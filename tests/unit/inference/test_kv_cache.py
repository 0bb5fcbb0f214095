"""Allocation of key-value cache slots to beams."""

import jax
import numpy as np

from morphnmt.inference.kv_cache import advance_cache_indices, init_cache_indices


def test_full_cache_prunes_worst_beams_and_never_shares_a_slot():
    indices, is_live_BK, live_counts = init_cache_indices(1, 3, 10), np.ones((1, 3), bool), []
    advance_indices = jax.jit(advance_cache_indices)
    for length in range(2, 9):
        indices, is_live_BK = jax.device_get(
            advance_indices(indices, np.array([[0, 1, 2]]), is_live_BK)
        )
        mask_KP = indices.attention_mask_BKP[is_live_BK]
        assert set(mask_KP.sum(axis=1)) == {length} and mask_KP.sum(axis=0).max() == 1
        assert len(set(indices.slots_BK[0])) == 3 and is_live_BK[0, 0]
        live_counts.append(is_live_BK.sum())
    assert live_counts == [3, 3, 2, 1, 1, 1, 1]
