"""The operations in which inference differs from training, so that the networks are written once.

Inference multiplies matrices in fixed point. Every partial sum is then exact in float32, so results
do not depend on the order of summation, which BLAS selects by the batch size and the processor.
"""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

Array = Any
"""A NumPy array in inference, and a JAX array in training."""
Weights = Mapping[str, Any]
"""Arrays, nested by module name."""

# A sum has at most 256 terms, of up to 8 * 64 activation steps times 127 weight steps. That is less
# than the 2 ** 24 integers that float32 represents.
MAX_WEIGHT_STEPS = 127
MAX_ACTIVATION = 8
_ACTIVATION_STEPS = 64
_ROUNDING_OFFSET = np.float32(1.5 * 2**23 / _ACTIVATION_STEPS)


class Backend:
    """The operations for inference. Training overrides them."""

    xp: ModuleType = np

    def multiply(self, x: Array, kernel: Array) -> Array:
        """Returns `x @ kernel`, for elements of `x` within `MAX_ACTIVATION`."""
        rounded = x + _ROUNDING_OFFSET  # The sum has no bits for less than one step.
        rounded -= _ROUNDING_OFFSET
        return (rounded.reshape(-1, len(kernel)) @ kernel).reshape(*x.shape[:-1], kernel.shape[1])

    def scan(self, step_fn: Callable[..., Any], state: Any, inputs: Any, reverse: bool) -> Array:
        """Returns the stacked outputs of `step_fn` over the first axis, as `jax.lax.scan` does."""
        direction = -1 if reverse else 1
        outputs = []
        for step_inputs in zip(*(x[::direction] for x in inputs), strict=True):
            state, output = step_fn(state, step_inputs)
            outputs.append(output)
        return np.stack(outputs[::direction])

    def apply_dropout(self, x: Array) -> Array:
        """Returns `x`."""
        return x

    def apply_linear(self, layer: Weights, x: Array) -> Array:
        """Returns `x` times the kernel of `layer`, plus its bias."""
        y = self.multiply(x, layer["kernel"])
        y += layer["bias"]
        return y

    def clip(self, x: Array, minimum: float = -MAX_ACTIVATION) -> Array:
        """Returns `x` within the range of `multiply`. With `minimum=0`, this is a bounded ReLU."""
        return self.xp.clip(x, minimum, MAX_ACTIVATION)


INFERENCE = Backend()


def sum_embeddings(weights: Weights, rows: np.ndarray) -> np.ndarray:
    """Returns the sum of the embeddings that the last axis of `rows` selects."""
    table = weights["embeddings"]
    sums = table.take(rows[..., 0], axis=0).astype(np.int16)
    for index in range(1, rows.shape[-1]):
        sums += table.take(rows[..., index], axis=0)
    return sums * weights["embedding_step"]
