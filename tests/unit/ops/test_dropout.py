import jax
import numpy as np
import pytest

from morphnmt.ops.dropout import NO_DROPOUT, Dropout

SEGMENT_IDS_BT = np.array([[1, 1, 2, 2], [1, 1, 1, 0]])


@jax.jit
def create_two_masks(seed):
    dropout, ones = Dropout(seed), np.ones((400, 256), np.float32)
    return dropout(ones, 0.25), dropout(ones, 0.25)


def test_masks_have_the_requested_rate_and_preserve_the_mean():
    mask, _ = jax.device_get(create_two_masks(np.uint32(7)))
    assert (mask == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.01)


def test_masks_are_independent_across_calls_seeds_and_elements():
    mask, next_mask = jax.device_get(create_two_masks(np.uint32(7)))
    other_seed_mask, _ = jax.device_get(create_two_masks(np.uint32(8)))
    for other_mask in (next_mask, other_seed_mask, np.roll(mask, 1, 0), np.roll(mask, 1, 1)):
        assert abs(np.corrcoef(mask.ravel(), other_mask.ravel())[0, 1]) < 0.015


def test_mask_matches_reference_hash():
    def hash_uint32(x):
        x %= 2**32
        x = (x ^ x >> 16) * 0x85EBCA6B % 2**32
        x = (x ^ x >> 13) * 0xC2B2AE35 % 2**32
        return x ^ x >> 16

    for call_count, mask in enumerate(jax.device_get(create_two_masks(np.uint32(7))), 1):
        offset = hash_uint32(7 + hash_uint32(call_count))
        expected = [hash_uint32(index + offset) >= 2**30 for index in range(512)]
        assert (mask.ravel()[:512] > 0).tolist() == expected


def test_dropout_without_seed_or_rate_is_the_identity():
    x = np.ones(8, np.float32)
    assert NO_DROPOUT(x, 0.5) is x
    assert Dropout(np.uint32(7))(x, 0) is x


def test_variational_masks_are_constant_within_a_sentence_only():
    @jax.jit
    def create_masks(seed):
        return Dropout(seed).create_variational_masks(SEGMENT_IDS_BT, 2000, 0.5)

    correlations = np.corrcoef(np.asarray(create_masks(np.uint32(7))).reshape(8, -1))
    sentence_ids = np.array([0, 0, 1, 1, 2, 2, 2, 3])
    np.testing.assert_allclose(correlations, sentence_ids[:, None] == sentence_ids, atol=0.1)


def test_masks_do_not_depend_on_the_split_into_microbatches():
    @jax.jit
    def create_masks(segment_ids_BT, microbatch_index):
        dropout = Dropout(np.uint32(7), microbatch_index)
        masks = dropout.create_variational_masks(segment_ids_BT, 16, 0.5)
        return dropout(masks, 0.5)

    microbatches = [create_masks(SEGMENT_IDS_BT[[index]], np.uint32(index)) for index in (0, 1)]
    expected = create_masks(SEGMENT_IDS_BT, np.uint32(0))
    np.testing.assert_array_equal(np.concatenate(microbatches), expected)
