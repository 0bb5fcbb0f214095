"""The output projection fused with its softmax, so that the full logits are never stored.

The logits are `states_BTD @ table_VD.T`. They are computed in chunks of the T axis.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from morphnmt.ops.matmul import einsum, sum_outer_products
from morphnmt.ops.platform import ComputeConfig

_MAX_CHUNK_COUNT = 8
_ACCELERATOR_VOCAB_MULTIPLE = 128  # Matmuls over other vocabulary sizes are slower.


class SoftmaxSample(NamedTuple):
    """The K ids over which the softmax is normalized. They must include all labels."""

    ids_K: Any
    log_weights_K: Any
    """The negative log of the probability with which each id was sampled."""


class LossConfig(NamedTuple):
    """The regularizers of the cross-entropy loss, and the sample that approximates it."""

    label_smoothing: float = 0.0
    consistency: float = 0.0
    """The weight of the R-Drop term (Liang et al. 2021), which changes the gradient but not the
    loss value. If it is positive, rows 2n and 2n + 1 must be a dropout pair: the same tokens with
    different dropout masks. Each row adds the gradient of KL(other row || this row)."""
    sample: SoftmaxSample | None = None


def compute_logits(states: jax.Array, table_VD: jax.Array, compute: ComputeConfig) -> jax.Array:
    """Returns the float32 logits [..., V] of `states` [..., D]."""
    states_ND = states.reshape(-1, states.shape[-1])
    logits_NV = einsum("nd,vd->nv", states_ND, table_VD, compute.precision)
    return logits_NV.reshape(*states.shape[:-1], -1)


def compute_label_log_probabilities(
    states_BTD: jax.Array, table_VD: jax.Array, labels_BT: jax.Array, compute: ComputeConfig
) -> jax.Array:
    """Returns the log-softmax of the logits at `labels_BT`, with shape [B, T]."""
    log_normalizers = jax.lax.map(
        lambda states: jax.nn.logsumexp(compute_logits(states, table_VD, compute), axis=-1),
        _split_chunks(states_BTD, _MAX_CHUNK_COUNT),
    )
    return (states_BTD * table_VD[labels_BT]).sum(axis=-1) - _merge_chunks(log_normalizers)


def compute_cross_entropy(
    states_BTD: jax.Array,
    table_VD: jax.Array,
    labels_BT: jax.Array,
    weights_BT: jax.Array,
    loss_config: LossConfig,
    compute: ComputeConfig,
) -> jax.Array:
    """Returns the label-smoothed cross-entropy, weighted by `weights_BT` and summed.

    It is differentiable with respect to `states_BTD` and `table_VD`, in reverse mode.
    """
    smoothing, consistency, sample = loss_config
    # The smoothed label's logit is linear in the table, so it needs no pass over the logits.
    label_vectors_BTD = (1 - smoothing) * table_VD[labels_BT] + smoothing * table_VD.mean(axis=0)
    label_logit_sum = (weights_BT * (states_BTD * label_vectors_BTD).sum(axis=-1)).sum()
    rows, biases = (table_VD[sample.ids_K], sample.log_weights_K) if sample else (table_VD, None)
    normalizer_sum = _sum_log_normalizers(
        states_BTD, rows, biases, weights_BT, consistency, compute
    )
    return normalizer_sum - label_logit_sum


def compute_reference_cross_entropy(
    states_BTD: jax.Array,
    table_VD: jax.Array,
    labels_BT: jax.Array,
    weights_BT: jax.Array,
    loss_config: LossConfig,
) -> jax.Array:
    """The reference for `compute_cross_entropy`: autodiff over the full float32 logits."""
    smoothing, consistency, sample = loss_config
    vocab_size = len(table_VD)
    logits_BTV = compute_logits(states_BTD, table_VD, ComputeConfig())
    logits_BTK = logits_BTV[..., sample.ids_K] + sample.log_weights_K if sample else logits_BTV
    labels_BTV = (1 - smoothing) * jax.nn.one_hot(labels_BT, vocab_size) + smoothing / vocab_size
    losses_BT = jax.nn.logsumexp(logits_BTK, axis=-1) - (labels_BTV * logits_BTV).sum(axis=-1)
    if consistency:
        log_probabilities_BTK = jax.nn.log_softmax(logits_BTK)
        paired_BTK = jax.lax.stop_gradient(log_probabilities_BTK[jnp.arange(len(labels_BT)) ^ 1])
        divergences_BT = (jnp.exp(paired_BTK) * (paired_BTK - log_probabilities_BTK)).sum(axis=-1)
        losses_BT += consistency * (divergences_BT - jax.lax.stop_gradient(divergences_BT))
    return (weights_BT * losses_BT).sum()


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def _sum_log_normalizers(*arguments: Any) -> jax.Array:
    return _sum_log_normalizers_forward(*arguments)[0]


def _sum_log_normalizers_forward(
    states_BTD: jax.Array,
    table_VD: jax.Array,
    biases_V: jax.Array | None,
    weights_BT: jax.Array,
    consistency: float,
    compute: ComputeConfig,
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    """Returns the weighted sum of `logsumexp(logits + biases_V)`, and two of its gradients.

    The gradients are computed while a chunk's logits are in the CPU cache, so no logits are saved
    for the backward pass.
    """
    precision, (vocab_size, width) = compute.precision, table_VD.shape
    padding = 0 if compute.is_cpu else -vocab_size % _ACCELERATOR_VOCAB_MULTIPLE
    padded_table_VD = jnp.pad(table_VD.astype(precision), ((0, padding), (0, 0)))

    def add_rdrop_gradient(x_ND: jax.Array) -> jax.Array:
        # KL(q || p) adds p - q to the gradient of p's logits. The matmuls that follow are linear,
        # so the difference is taken on arrays [N, D] instead of the much larger [N, V].
        if not consistency:
            return x_ND
        dropout_pairs = x_ND.reshape(len(states_BTD) // 2, 2, -1)
        return x_ND + consistency * (dropout_pairs - dropout_pairs[:, ::-1]).reshape(x_ND.shape)

    def accumulate_chunk(
        table_gradient_DV: jax.Array, chunk: tuple[jax.Array, jax.Array]
    ) -> tuple[jax.Array, Any]:
        chunk_states, chunk_weights = chunk
        states_ND, weights_N = chunk_states.reshape(-1, width), chunk_weights.ravel()
        logits_NV = einsum(
            "nd,vd->nv", states_ND, padded_table_VD, precision, compute.activation_dtype
        ).astype(jnp.float32)
        if biases_V is not None:
            logits_NV += jnp.pad(biases_V, (0, padding))
        if padding:
            logits_NV = jnp.where(
                jnp.arange(vocab_size + padding) < vocab_size, logits_NV, -jnp.inf
            )
        max_logits_N = logits_NV.max(axis=-1)
        exponentials_NV = jnp.exp(logits_NV - max_logits_N[:, None])
        sums_N = exponentials_NV.sum(axis=-1)
        scales_N1 = (weights_N / sums_N)[:, None]
        state_gradient_ND = (
            einsum("nv,vd->nd", exponentials_NV, padded_table_VD, precision) * scales_N1
        )
        table_gradient_DV += sum_outer_products(
            add_rdrop_gradient(states_ND) * scales_N1, exponentials_NV, compute
        )
        chunk_sum = (weights_N * (max_logits_N + jnp.log(sums_N))).sum()
        state_gradient = add_rdrop_gradient(state_gradient_ND).reshape(chunk_states.shape)
        return table_gradient_DV, (chunk_sum, state_gradient)

    # A device mesh would all-reduce the table's gradient once per chunk.
    max_chunk_count = _MAX_CHUNK_COUNT if compute.is_cpu else 1
    chunks = _split_chunks(states_BTD, max_chunk_count), _split_chunks(weights_BT, max_chunk_count)
    table_gradient_DV, (chunk_sums, state_gradients) = jax.lax.scan(
        accumulate_chunk, jnp.zeros(padded_table_VD.T.shape), chunks
    )
    return chunk_sums.sum(), (_merge_chunks(state_gradients), table_gradient_DV.T[:vocab_size])


def _sum_log_normalizers_backward(
    _consistency: float,
    _compute: ComputeConfig,
    gradients: tuple[jax.Array, jax.Array],
    cotangent: jax.Array,
) -> tuple[jax.Array, jax.Array, None, None]:
    state_gradient_BTD, table_gradient_VD = gradients
    return cotangent * state_gradient_BTD, cotangent * table_gradient_VD, None, None


_sum_log_normalizers.defvjp(_sum_log_normalizers_forward, _sum_log_normalizers_backward)


def _split_chunks(x_BT: jax.Array, max_chunk_count: int) -> jax.Array:
    """Splits T into equal chunks on a new first axis. B is not split, because it is sharded."""
    row_count, length, *feature_shape = x_BT.shape
    chunk_count = math.gcd(length, max_chunk_count)
    return x_BT.reshape(row_count, chunk_count, -1, *feature_shape).swapaxes(0, 1)


def _merge_chunks(chunks: jax.Array) -> jax.Array:
    return chunks.swapaxes(0, 1).reshape(chunks.shape[1], -1, *chunks.shape[3:])
