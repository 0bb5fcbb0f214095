"""The distribution of sampled tokens, for a predictor with constant logits."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from morphnmt.inference.beam_search import (
    Prediction,
    RequestBatch,
    SamplingBatch,
    SearchShape,
    beam_search,
)
from morphnmt.inference.sampling import get_top_k_bound, sample_prediction

SAMPLE_COUNT = 2000


class ConstantPredictor:
    """Gives the highest logits to PAD, EOS and UNK, which must not be the first token."""

    def init_cache(self, requests, beam_size, slot_count):
        return ()

    def decode_step(self, cache, previous_ids_BK, cache_indices):
        logits_V = np.log(np.array([9, 9, 9, 4, 2, 1, 0.9], np.float32))
        return Prediction(jnp.broadcast_to(logits_V, (*previous_ids_BK.shape, 7))), cache


def test_first_token_follows_temperature_and_top_k():
    seeds_B2 = np.random.default_rng(0).integers(2**32, size=(SAMPLE_COUNT, 2), dtype=np.uint32)
    sampling = SamplingBatch(seeds_B2, np.full(SAMPLE_COUNT, 0.5), np.full(SAMPLE_COUNT, 3))
    requests = RequestBatch(None, np.full(SAMPLE_COUNT, 3), sampling)
    shape = SearchShape(3, 1, row_count=SAMPLE_COUNT, admission_size=SAMPLE_COUNT)
    processors = [functools.partial(sample_prediction, get_top_k_bound(3))]
    hypotheses = jax.jit(lambda x: beam_search(ConstantPredictor(), x, shape, processors))(requests)
    counts = np.bincount(np.asarray(hypotheses.tokens_BNT)[:, 0, 0], minlength=7)
    assert np.flatnonzero(counts).tolist() == [3, 4, 5]
    np.testing.assert_allclose(counts[3:6] / SAMPLE_COUNT, np.array([16, 4, 1]) / 21, atol=0.025)


def test_top_k_bound_is_the_next_power_of_two():
    assert list(map(get_top_k_bound, [None, 1, 64, 65, 1000])) == [0, 64, 64, 128, 1024]
