import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from morphnmt.ops.matmul import apply_inference_kernel, apply_kernel
from morphnmt.ops.platform import ComputeConfig
from morphnmt.ops.quantization import prepare_inference_kernel

from support.arrays import assert_trees_close, compute_output_and_gradients, create_random_arrays


@pytest.mark.parametrize(
    ("compute", "row_count", "kernel_shape", "tolerance"),
    [
        pytest.param(ComputeConfig(), 5, (8, 20), 1e-5, id="wide_kernel"),
        pytest.param(ComputeConfig(), 5, (20, 8), 1e-5, id="tall_kernel"),
        pytest.param(ComputeConfig("bfloat16"), 1, (8, 20), 0.02, id="bfloat16_few_rows"),
        pytest.param(ComputeConfig("bfloat16"), 128, (64, 32), 0.02, id="bfloat16_many_rows"),
        pytest.param(ComputeConfig("bfloat16", "tpu"), 5, (20, 8), 0.02, id="accelerator"),
    ],
)
def test_kernel_output_and_gradients_match_matmul(compute, row_count, kernel_shape, tolerance):
    x, kernel = create_random_arrays((3, row_count, kernel_shape[0]), kernel_shape)
    kernel *= 0.1
    kernel_fn = functools.partial(apply_kernel, compute=compute)
    output, gradients = compute_output_and_gradients(kernel_fn, x, kernel)
    expected = compute_output_and_gradients(jnp.matmul, x, kernel)
    assert_trees_close((output, gradients), expected, tolerance)
    assert output.dtype == compute.activation_dtype
    assert gradients[1].dtype == np.float32


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_inference_kernel_error_is_small_at_any_row_or_column_scale(precision):
    x, kernel = create_random_arrays((6, 64), (64, 8))
    x *= np.logspace(-3, 3, 6)[:, None]
    kernel *= np.logspace(-3, 3, 8)
    actual = jax.jit(apply_inference_kernel)(x, prepare_inference_kernel(kernel, precision))
    norm_products = np.linalg.norm(x, axis=1)[:, None] * np.linalg.norm(kernel, axis=0)
    assert actual.dtype == np.float32
    assert 1e-5 < (abs(np.asarray(actual) - x @ kernel) / norm_products).max() < 0.005


def test_int8_matmul_of_zeros_is_zero():
    kernel = prepare_inference_kernel(np.zeros((64, 8), np.float32), "int8")
    actual = jax.jit(apply_inference_kernel)(np.zeros((6, 64), np.float32), kernel)
    np.testing.assert_array_equal(actual, np.zeros((6, 8)))
