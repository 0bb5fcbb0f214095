"""Scaled dot-product attention: the reference, cuDNN's fused kernel, and their dispatch."""

import jax
import jax.numpy as jnp

from morphnmt.ops.dropout import NO_DROPOUT, Dropout
from morphnmt.ops.matmul import einsum
from morphnmt.ops.platform import ComputeConfig

MASK_VALUE = -1e9
"""The logit of a masked position. It is finite, so a fully masked row yields no NaN."""
_CUDNN_HEAD_WIDTH_MULTIPLE = 8
_CUDNN_MAX_HEAD_WIDTH = 128


def apply_attention(
    queries_BHTE: jax.Array,
    keys_BHSE: jax.Array,
    values_BHSE: jax.Array,
    mask_BTS: jax.Array,
    compute: ComputeConfig,
    dropout: Dropout = NO_DROPOUT,
    dropout_rate: float = 0.0,
) -> jax.Array:
    """Returns the attention output [B, T, H, E], from cuDNN if `compute` and the inputs allow it.

    A query attends to the keys where `mask_BTS` is true; the mask's T axis may have size 1. The
    output of a query whose keys are all masked is finite, but depends on the implementation.
    """
    arrays = queries_BHTE, keys_BHSE, values_BHSE, mask_BTS
    if compute.fused_attention and _is_cudnn_compatible(queries_BHTE, mask_BTS, dropout_rate):
        return apply_cudnn_attention(*arrays)
    return dot_product_attention(*arrays, compute, dropout, dropout_rate)


def dot_product_attention(
    queries_BHTE: jax.Array,
    keys_BHSE: jax.Array,
    values_BHSE: jax.Array,
    mask_BTS: jax.Array,
    compute: ComputeConfig,
    dropout: Dropout = NO_DROPOUT,
    dropout_rate: float = 0.0,
) -> jax.Array:
    """The reference for `apply_attention`: `dropout(softmax(Q K^T / sqrt(E))) V`.

    The matmuls take their inputs in the dtype of `keys_BHSE`, and the softmax is in float32.
    """
    dtypes = keys_BHSE.dtype.name, compute.activation_dtype
    scaled_queries_BHTE = queries_BHTE * queries_BHTE.shape[-1] ** -0.5
    logits_BHTS = einsum("bhte,bhse->bhts", scaled_queries_BHTE, keys_BHSE, *dtypes)
    logits_BHTS = jnp.where(mask_BTS[:, None], logits_BHTS.astype(jnp.float32), MASK_VALUE)
    weights_BHTS = dropout(_softmax(logits_BHTS), dropout_rate)
    return einsum("bhts,bhse->bhte", weights_BHTS, values_BHSE, *dtypes).swapaxes(1, 2)


def apply_cudnn_attention(
    queries_BHTE: jax.Array, keys_BHSE: jax.Array, values_BHSE: jax.Array, mask_BTS: jax.Array
) -> jax.Array:
    """Computes `dot_product_attention` without dropout, in cuDNN's fused kernel."""
    queries, keys, values = (x.swapaxes(1, 2) for x in (queries_BHTE, keys_BHSE, values_BHSE))
    # All keys of a padding query may be masked, and cuDNN's gradient would then be NaN.
    mask_BTS = mask_BTS | ~mask_BTS.any(axis=-1, keepdims=True)
    return jax.nn.dot_product_attention(
        queries, keys, values, mask=mask_BTS[:, None], implementation="cudnn"
    )


def _is_cudnn_compatible(queries_BHTE: jax.Array, mask_BTS: jax.Array, dropout_rate: float) -> bool:
    """Returns whether cuDNN supports the inputs: its head widths, even lengths and no dropout."""
    head_width = queries_BHTE.shape[-1]
    return (
        head_width % _CUDNN_HEAD_WIDTH_MULTIPLE == 0
        and head_width <= _CUDNN_MAX_HEAD_WIDTH
        and all(length % 2 == 0 for length in mask_BTS.shape[1:])
        and not dropout_rate
    )


@jax.custom_jvp
def _softmax(x: jax.Array) -> jax.Array:
    return jax.nn.softmax(x)


# Autodiff would store the exponentials and their sum, and make twice as many passes over them.
_softmax.defjvps(lambda tangent, y, _: y * (tangent - (y * tangent).sum(axis=-1, keepdims=True)))
