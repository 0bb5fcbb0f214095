"""The limit on runs of tokens that decode to nothing."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from morphnmt.formats.tokens import EOS_ID
from morphnmt.inference.beam_search import (
    Prediction,
    RequestBatch,
    SamplingBatch,
    SearchShape,
    beam_search,
)
from morphnmt.inference.sampling import get_top_k_bound, sample_prediction
from morphnmt.inference.silent_tokens import classify_tokens, find_looping_tokens

from support.frontend import create_pipeline

PROBABILITIES_V = np.array([1e-6, 1e-6, 1e-6, 0.6, 0.39, 0.01], np.float32)
CLASSES_V = np.array([0, 0, 0, 1, 1, 0], np.int8)


class LoopingPredictor:
    """Always prefers the silent tokens 3 and 4."""

    def init_cache(self, requests, beam_size, slot_count):
        return ()

    def decode_step(self, cache, previous_ids_BK, cache_indices):
        logits_BKV = jnp.broadcast_to(np.log(PROBABILITIES_V), (*previous_ids_BK.shape, 6))
        return Prediction(logits_BKV, None, CLASSES_V[None]), cache


def search_tokens(beam_size, processors=()):
    sampling = SamplingBatch(np.zeros((1, 2), np.uint32), np.ones(1), top_ks_B=np.array([1]))
    requests = RequestBatch(None, np.array([11]), sampling)
    shape = SearchShape(11, beam_size)
    tokens, scores, _ = jax.jit(lambda x: beam_search(LoopingPredictor(), x, shape, processors))(
        requests
    )
    return tokens[0, 0].tolist(), float(scores[0, 0])


@pytest.mark.parametrize("beam_size", [1, 3])
def test_search_interrupts_a_run_and_keeps_the_model_score(beam_size):
    tokens, log_probability = search_tokens(beam_size)
    assert sorted(tokens) == [EOS_ID, *[3] * 8, 5, 5]
    assert not find_looping_tokens(tokens, CLASSES_V)
    assert log_probability == pytest.approx(np.log(PROBABILITIES_V[tokens]).sum(), abs=1e-3)


def test_sampling_interrupts_a_run():
    tokens, _ = search_tokens(1, [functools.partial(sample_prediction, get_top_k_bound(1))])
    assert tokens == [3, 3, 3, 3, 5, 3, 3, 3, 3, 5, EOS_ID]


def test_joiners_loop_but_an_unseen_script_does_not():
    target = create_pipeline().target
    classes_V, (joiner,) = classify_tokens(target), target.subwords.read_pieces("▁@")
    assert find_looping_tokens([joiner] * 5, classes_V) == {joiner}
    assert not find_looping_tokens(target.to_ids("ж 北京😀😀, «𝔘𝔘»"), classes_V)
