import functools

import jax.numpy as jnp
import pytest

from morphnmt.ops.platform import ComputeConfig
from morphnmt.ops.rnn_scan import scan_reference_rnn, scan_rnn

from support.arrays import assert_trees_close, compute_output_and_gradients, create_random_arrays


def run_rnn(scan_fn):
    """Returns the outputs of a small RNN, and the gradients of all its inputs."""

    def compute_outputs(kernel, bias, initial_state, inputs):
        def run_step(apply_fn, state, x):
            state = jnp.tanh(apply_fn(jnp.add, apply_fn(jnp.matmul, state, kernel), bias) + x)
            return state, state

        return scan_fn(run_step, initial_state, inputs)

    arrays = create_random_arrays((4, 4), (4,), (3, 1, 4), (3, 5, 4))
    return compute_output_and_gradients(compute_outputs, *arrays)


@pytest.mark.parametrize("rematerialize", [False, True])
def test_scan_outputs_and_gradients_match_reference(rematerialize):
    scan_fn = functools.partial(scan_rnn, compute=ComputeConfig(rematerialize=rematerialize))
    assert_trees_close(run_rnn(scan_fn), run_rnn(scan_reference_rnn), 1e-5)
