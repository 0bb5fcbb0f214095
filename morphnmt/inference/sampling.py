"""Temperature and top-k sampling, as a logits processor of beam search."""

import functools

import jax
import jax.numpy as jnp

from morphnmt.formats.tokens import EOS_ID, UNK_ID
from morphnmt.inference.beam_search import BeamState, Prediction, SamplingBatch, find_blocked_tokens
from morphnmt.ops.attention import MASK_VALUE

_MIN_TOP_K_BOUND = 64


def get_top_k_bound(top_k: int | None) -> int:
    """Returns a power of two that is at least `top_k`, or 0 for None. Each one needs a program."""
    return max(_MIN_TOP_K_BOUND, 1 << (top_k - 1).bit_length()) if top_k else 0


def sample_prediction(top_k_bound: int, prediction: Prediction, state: BeamState) -> Prediction:
    """Samples a token for each row, and returns a prediction that gives it probability 1.

    A search with a beam size of 1 then follows the samples. They depend only on the request's seed
    and the position. PAD, UNK, blocked tokens and an EOS at position 0 are never sampled.
    """
    logits_B1V, compute_tag_logits, *_ = prediction
    positions_B = state.cache_indices.positions_B
    ids = jnp.arange(logits_B1V.shape[-1])
    is_allowed_B1V = (ids > UNK_ID) | ((ids == EOS_ID) & (positions_B[:, None, None] > 0))
    beams_B1, ids_B1V = (
        jnp.zeros(logits_B1V.shape[:2], int),
        jnp.broadcast_to(ids, logits_B1V.shape),
    )
    is_allowed_B1V &= ~find_blocked_tokens(prediction, state, beams_B1, ids_B1V)
    assert state.requests.sampling
    sample_one_hot = functools.partial(_sample_one_hot, top_k_bound, state.requests.sampling)
    # Tags use the complement of the position as their counter, so their keys are distinct.
    return Prediction(
        sample_one_hot(positions_B, jnp.where(is_allowed_B1V, logits_B1V, -jnp.inf)),
        compute_tag_logits
        and (lambda *selection: sample_one_hot(~positions_B, compute_tag_logits(*selection))),
    )


def _sample_one_hot(
    top_k_bound: int, sampling: SamplingBatch, counters_B: jax.Array, logits_B1V: jax.Array
) -> jax.Array:
    """Returns logits that are 0 at one id sampled from `logits_B1V`, and masked elsewhere."""
    ids = jnp.arange(logits_B1V.shape[-1])
    logits_B1V /= sampling.temperatures_B[:, None, None]
    if top_k_bound:
        top_logits, _ = jax.lax.top_k(logits_B1V, min(top_k_bound, len(ids)))
        ranks_B11 = sampling.top_ks_B[:, None, None] - 1
        thresholds_B11 = jnp.take_along_axis(top_logits, ranks_B11, axis=-1, mode="clip")
        logits_B1V = jnp.where(logits_B1V >= thresholds_B11, logits_B1V, -jnp.inf)
    keys_B = jax.random.wrap_key_data(sampling.seeds_B2, impl="threefry2x32")
    keys_B = jax.vmap(jax.random.fold_in)(keys_B, counters_B)
    samples_B1 = jax.vmap(jax.random.categorical)(keys_B, logits_B1V)
    return jnp.where(ids == samples_B1[..., None], 0, MASK_VALUE)
