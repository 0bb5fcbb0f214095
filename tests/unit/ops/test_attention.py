import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from morphnmt.ops.attention import apply_attention, dot_product_attention
from morphnmt.ops.dropout import Dropout
from morphnmt.ops.platform import ComputeConfig

from support.arrays import assert_trees_close, compute_output_and_gradients, create_random_arrays

FUSED_COMPUTE = ComputeConfig(fused_attention=True)
QUERIES_KEYS_VALUES = create_random_arrays((2, 3, 4, 8), (2, 3, 6, 8), (2, 3, 6, 8))
MASK_BTS = np.arange(6) < np.array([[1, 2, 6, 3], [4, 5, 0, 0]])[..., None]
IS_ATTENDING_BT11 = MASK_BTS.any(axis=-1)[..., None, None]


@pytest.fixture
def requested_implementations(monkeypatch):
    """Replaces cuDNN's kernel with JAX's own, and records each `implementation` argument."""
    jax_attention, implementations = jax.nn.dot_product_attention, []

    def apply_fake_cudnn(*arrays, mask, implementation):
        implementations.append(implementation)
        # Like cuDNN, it yields non-finite values if all keys of some query are masked.
        return jax_attention(*arrays, mask=mask) / mask.any(axis=-1).all()

    monkeypatch.setattr(jax.nn, "dot_product_attention", apply_fake_cudnn)
    return implementations


def run_attention(attention_fn):
    """Returns the output and the gradients, ignoring the queries whose keys are all masked."""
    return compute_output_and_gradients(
        lambda *arrays: attention_fn(*arrays, MASK_BTS) * IS_ATTENDING_BT11, *QUERIES_KEYS_VALUES
    )


def test_reference_matches_formula_under_autodiff():
    def apply_formula(queries, keys, values, mask_BTS):
        logits = jnp.where(mask_BTS[:, None], queries @ keys.mT / np.sqrt(8), -1e30)
        return (jax.nn.softmax(logits) @ values).swapaxes(1, 2)

    actual = run_attention(functools.partial(dot_product_attention, compute=ComputeConfig()))
    assert_trees_close(actual, run_attention(apply_formula), 1e-5)


def test_cudnn_attention_matches_reference(requested_implementations):
    actual = run_attention(functools.partial(apply_attention, compute=FUSED_COMPUTE))
    expected = run_attention(functools.partial(dot_product_attention, compute=ComputeConfig()))
    assert requested_implementations == ["cudnn"]
    assert_trees_close(actual, expected, 1e-5)


@pytest.mark.parametrize(
    ("overrides", "expects_cudnn"),
    [
        ({}, True),
        ({"head_width": 128}, True),
        ({"compute": ComputeConfig()}, False),
        ({"head_width": 12}, False),
        ({"head_width": 136}, False),
        ({"query_length": 3}, False),
        ({"key_length": 5}, False),
        ({"rate": 0.1}, False),
    ],
)
def test_cudnn_is_used_only_for_supported_inputs(
    overrides, expects_cudnn, requested_implementations
):
    def trace_attention(compute=FUSED_COMPUTE, head_width=8, query_length=4, key_length=6, rate=0):
        queries, keys = (np.zeros((1, 2, n, head_width), "f") for n in (query_length, key_length))
        mask = np.ones((1, query_length, key_length), bool)
        attention_fn = functools.partial(apply_attention, compute=compute, dropout_rate=rate)
        return jax.eval_shape(attention_fn, queries, keys, keys, mask)

    trace_attention(**overrides)
    assert requested_implementations == ["cudnn"] * expects_cudnn


def test_dropout_applies_to_attention_weights():
    queries, keys, _ = QUERIES_KEYS_VALUES
    one_hot_values = np.broadcast_to(np.eye(6, 8, dtype="f"), keys.shape)

    @functools.partial(jax.jit, static_argnums=0)
    def compute_weights(rate):
        arrays = queries, keys, one_hot_values, np.ones_like(MASK_BTS)
        return apply_attention(*arrays, ComputeConfig(), Dropout(jnp.uint32(7)), rate)[..., :6]

    ratios = np.asarray(compute_weights(0.5)) / np.asarray(compute_weights(0))
    assert set(ratios.round(4).ravel()) == {0, 2}
