"""Matmuls with inputs in a chosen precision and float32 accumulation. The reference is `@`.

In array names, I is a kernel's input width and O its output width.
"""

import functools

import jax
import jax.numpy as jnp

from morphnmt.ops.platform import ComputeConfig
from morphnmt.ops.quantization import Kernel, QuantizedKernel, quantize_rows


def einsum(
    equation: str, left: jax.Array, right: jax.Array, precision: str, output_dtype: str = "float32"
) -> jax.Array:
    """Returns `jnp.einsum` of `left` and `right` after casting both to the dtype `precision`."""
    return jnp.einsum(
        equation,
        left.astype(precision),
        right.astype(precision),
        preferred_element_type=output_dtype,
        # By default, accelerators round float32 inputs to a lower precision.
        precision="highest" if precision == "float32" else None,
    )


def sum_outer_products(
    left_NI: jax.Array, right_NO: jax.Array, compute: ComputeConfig
) -> jax.Array:
    """Returns `left_NI.T @ right_NO` in float32, which is the form of every kernel gradient."""
    if not compute.is_cpu:
        return einsum("ni,no->io", left_NI, right_NO, compute.precision)
    if left_NI.shape[1] > right_NO.shape[1]:
        return sum_outer_products(right_NO, left_NI, compute).T
    # XLA's fast CPU kernels cannot contract the left operand's first axis, and XLA folds a plain
    # transpose back into the matmul. One row of padding forces it to materialize the transpose.
    transposed_IN = jnp.pad(left_NI.astype(compute.precision).T, ((0, 1), (0, 0)))
    return einsum("in,no->io", transposed_IN, right_NO, compute.precision)[:-1]


def apply_inference_kernel(x: jax.Array, kernel_IO: Kernel) -> jax.Array:
    """Returns `x @ kernel_IO` in float32, with `x` cast or quantized to the kernel's dtype."""
    x_NI = x.reshape(-1, x.shape[-1])
    if isinstance(kernel_IO, QuantizedKernel):
        values_NI, scales_N1 = quantize_rows(x_NI, jnp)
        y_NO = einsum("ni,io->no", values_NI, kernel_IO.values_IO, "int8", "int32")
        y_NO = y_NO * scales_N1 * kernel_IO.scales_O
    else:
        y_NO = einsum("ni,io->no", x_NI, kernel_IO, kernel_IO.dtype.name)
    return y_NO.reshape(*x.shape[:-1], -1)


def apply_kernel(x: jax.Array, kernel_IO: Kernel, compute: ComputeConfig) -> jax.Array:
    """Returns `x @ kernel_IO`. Unlike in autodiff, the backward matmuls use `compute.precision`."""
    if isinstance(kernel_IO, QuantizedKernel):
        return apply_inference_kernel(x, kernel_IO)
    x_NI = x.reshape(-1, x.shape[-1]).astype(compute.activation_dtype)
    return _matmul(x_NI, kernel_IO, compute).reshape(*x.shape[:-1], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _matmul(x_NI: jax.Array, kernel_IO: jax.Array, compute: ComputeConfig) -> jax.Array:
    return _matmul_forward(x_NI, kernel_IO, compute)[0]


def _matmul_forward(
    x_NI: jax.Array, kernel_IO: jax.Array, compute: ComputeConfig
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    operands = x_NI.astype(compute.precision), kernel_IO.astype(compute.precision)
    return einsum("ni,io->no", *operands, compute.precision, compute.activation_dtype), operands


def _matmul_backward(
    compute: ComputeConfig, operands: tuple[jax.Array, jax.Array], cotangent_NO: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x_NI, kernel_IO = operands
    return (
        einsum("no,io->ni", cotangent_NO, kernel_IO, compute.precision, compute.activation_dtype),
        sum_outer_products(x_NI, cotangent_NO, compute),
    )


_matmul.defvjp(_matmul_forward, _matmul_backward)
