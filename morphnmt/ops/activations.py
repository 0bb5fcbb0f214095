"""Activation functions with cheaper gradients than their references in `jax.nn`."""

import jax
import jax.numpy as jnp


@jax.custom_jvp
def relu(x: jax.Array) -> jax.Array:
    """Returns `max(x, 0)`. The gradient depends on the output, and not on `x`."""
    return jnp.maximum(x, 0)


# If the backward pass does not need the input, XLA fuses the maximum into the preceding matmul.
# It would rewrite `output > 0` as a comparison of the input, but it keeps `output == 0`.
relu.defjvps(lambda tangent, output, _: jnp.where(output == 0, 0, tangent))
