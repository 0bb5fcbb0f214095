import jax
import numpy as np

from morphnmt.ops.activations import relu

from support.arrays import assert_trees_close, compute_output_and_gradients


def test_relu_matches_reference_including_gradient_at_zero():
    x = np.float32([-2, -0.0, 0, 0.5, 3])
    expected = compute_output_and_gradients(jax.nn.relu, x)
    assert_trees_close(compute_output_and_gradients(relu, x), expected, 0)
