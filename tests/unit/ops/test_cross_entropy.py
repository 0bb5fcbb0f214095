import functools

import jax
import numpy as np
import optax
import pytest

from morphnmt.ops.cross_entropy import (
    LossConfig,
    SoftmaxSample,
    compute_cross_entropy,
    compute_label_log_probabilities,
    compute_reference_cross_entropy,
)
from morphnmt.ops.platform import ComputeConfig

from support.arrays import assert_trees_close, create_random_arrays

VOCAB_SIZE = 40


def create_inputs(length=12):
    """Returns states, a table, labels and weights. Rows 2n and 2n + 1 are a dropout pair."""
    states_BTD, table_VD = create_random_arrays((4, length, 16), (VOCAB_SIZE, 16))
    labels_BT = np.random.default_rng(1).integers(VOCAB_SIZE, size=(2, length)).repeat(2, axis=0)
    weights_BT = np.float32(np.arange(length) < np.array([[length], [5]])).repeat(2, axis=0)
    return states_BTD, 0.3 * table_VD, labels_BT, weights_BT


def compute_value_and_gradients(loss_fn, inputs, **keywords):
    # The factor checks that the custom gradient uses its cotangent.
    return jax.jit(jax.value_and_grad(lambda *x: 0.5 * loss_fn(*x, **keywords), (0, 1)))(*inputs)


def test_reference_matches_optax_and_adds_rdrop_to_the_gradient_only():
    def compute_optax_loss(states_BTD, table_VD, labels_BT, weights_BT, consistency):
        logits_BTV = states_BTD @ table_VD.T
        labels_BTV = optax.smooth_labels(jax.nn.one_hot(labels_BT, VOCAB_SIZE), 0.1)
        paired_BTV = jax.lax.stop_gradient(jax.nn.softmax(logits_BTV[np.array([1, 0, 3, 2])]))
        divergences_BT = optax.kl_divergence(jax.nn.log_softmax(logits_BTV), paired_BTV)
        losses_BT = optax.softmax_cross_entropy(logits_BTV, labels_BTV)
        return (weights_BT * (losses_BT + consistency * divergences_BT)).sum()

    inputs = create_inputs()
    actual = compute_value_and_gradients(
        compute_reference_cross_entropy, inputs, loss_config=LossConfig(0.1, 1.5)
    )
    expected_value, _ = compute_value_and_gradients(compute_optax_loss, inputs, consistency=0)
    _, expected_gradients = compute_value_and_gradients(compute_optax_loss, inputs, consistency=1.5)
    assert_trees_close(actual, (expected_value, expected_gradients), 1e-5)


@pytest.mark.parametrize(
    ("loss_config", "compute", "length", "tolerance"),
    [
        pytest.param(LossConfig(0.1), ComputeConfig(), 12, 1e-5, id="chunked"),
        pytest.param(LossConfig(0.1, 1.5), ComputeConfig(), 12, 1e-5, id="rdrop"),
        pytest.param(LossConfig(0.1, 1.5), ComputeConfig("float32", "tpu"), 12, 1e-5, id="padded"),
        pytest.param(LossConfig(), ComputeConfig("bfloat16"), 9, 0.01, id="bfloat16_odd_length"),
    ],
)
def test_cross_entropy_matches_reference(loss_config, compute, length, tolerance):
    run_loss = functools.partial(
        compute_value_and_gradients, inputs=create_inputs(length), loss_config=loss_config
    )
    actual = run_loss(compute_cross_entropy, compute=compute)
    assert_trees_close(actual, run_loss(compute_reference_cross_entropy), tolerance)


def test_label_log_probabilities_match_log_softmax():
    states_BTD, table_VD, labels_BT, _ = create_inputs()
    log_probability_fn = jax.jit(compute_label_log_probabilities, static_argnums=3)
    actual = log_probability_fn(states_BTD, table_VD, labels_BT, ComputeConfig())
    logits_BTV = states_BTD @ table_VD.T
    label_logits_BT = np.take_along_axis(logits_BTV, labels_BT[..., None], axis=-1)[..., 0]
    assert_trees_close(actual, label_logits_BT - np.logaddexp.reduce(logits_BTV, axis=-1), 1e-5)


@pytest.mark.parametrize("platform", ["cpu", "tpu"])
def test_sampled_cross_entropy_matches_reference(platform):
    inputs = create_inputs()
    ids_K = np.union1d(inputs[2], np.arange(0, VOCAB_SIZE, 3))
    assert len(ids_K) < VOCAB_SIZE
    sample = SoftmaxSample(ids_K, np.where(np.isin(ids_K, inputs[2]), 0, np.log(3)))
    run_loss = functools.partial(
        compute_value_and_gradients, inputs=inputs, loss_config=LossConfig(0.1, 1.5, sample)
    )
    actual = run_loss(compute_cross_entropy, compute=ComputeConfig("float32", platform))
    assert_trees_close(actual, run_loss(compute_reference_cross_entropy), 1e-5)
