"""Symmetric int8 quantization, and the conversion of kernels for inference."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np


class QuantizedKernel(NamedTuple):
    """An int8 kernel with one scale per output. It represents `values_IO * scales_O`."""

    values_IO: Any
    scales_O: Any


Kernel = Any
"""A floating-point array or, in inference only, a `QuantizedKernel`."""


def prepare_inference_kernel(kernel_IO: np.ndarray, precision: str) -> Kernel:
    """Returns a contiguous `kernel_IO` in the dtype `precision`, quantized if that is "int8"."""
    if precision != "int8":
        return np.ascontiguousarray(kernel_IO, precision)
    values_OI, scales_O1 = quantize_rows(kernel_IO.T, np)
    return QuantizedKernel(np.ascontiguousarray(values_OI.T), scales_O1[:, 0])


def quantize_rows(x: Any, array_module: ModuleType, max_value: int = 127) -> tuple[Any, Any]:
    """Returns int8 values within ±`max_value` and scales [..., 1] whose product approximates `x`.

    `array_module` is `numpy` or `jax.numpy`.
    """
    scales = array_module.maximum(abs(x).max(axis=-1, keepdims=True), 1e-20) / max_value
    return array_module.rint(x * (1 / scales)).astype("int8"), scales
