"""Random arrays, and comparisons between an op and its reference implementation."""

import jax
import jax.numpy as jnp
import numpy as np


def create_random_arrays(*shapes):
    """Returns one standard normal float32 array per shape."""
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def compute_output_and_gradients(function, *arrays):
    """Returns `function(*arrays)`, and the gradients of a nonlinear scalar function of it."""

    def compute_scalar(*arrays):
        output = function(*arrays)
        return jnp.sin(output.astype(jnp.float32)).sum(), output

    gradient_fn = jax.grad(compute_scalar, tuple(range(len(arrays))), has_aux=True)
    gradients, output = jax.jit(gradient_fn)(*arrays)
    return output, gradients


def assert_trees_close(actual, expected, tolerance):
    """Asserts for each leaf that the error's norm is at most `tolerance` times the leaf's norm."""

    def assert_leaf_close(path, actual, expected):
        actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
        assert actual.shape == expected.shape, jax.tree_util.keystr(path)
        error, norm = np.linalg.norm(actual - expected), np.linalg.norm(expected)
        assert error <= tolerance * norm, (jax.tree_util.keystr(path), error, norm)

    jax.tree.map_with_path(assert_leaf_close, actual, expected)
