"""The dense layer and the operations on packed sequences that both models use."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx

from morphnmt.formats.tokens import PAD_ID
from morphnmt.input_pipeline.packing import PackedSequences
from morphnmt.ops.matmul import apply_kernel
from morphnmt.ops.platform import ComputeConfig
from morphnmt.ops.rnn_scan import ApplyFn, apply_directly


def shift_right(target: PackedSequences) -> jax.Array:
    """Returns the decoder input ids [B, T]: the previous token, or PAD_ID at position 0."""
    return jnp.where(target.positions > 0, jnp.roll(target.ids, 1, axis=1), PAD_ID)


def make_segment_mask(queries: PackedSequences, keys: PackedSequences) -> jax.Array:
    """Returns a mask [B, T, S] that is true where a query and a key have the same segment id."""
    return queries.segment_ids[:, :, None] == keys.segment_ids[:, None, :]


class Dense(nnx.Module):
    """A linear layer. Its kernel is LeCun uniform, multiplied by `init_scale`."""

    def __init__(
        self,
        input_width: int,
        output_width: int,
        compute: ComputeConfig,
        rngs: nnx.Rngs,
        init_scale: float = 1.0,
        use_bias: bool = False,
    ) -> None:
        shape, bound = (input_width, output_width), init_scale * (3 / input_width) ** 0.5
        self.kernel = nnx.Param(jax.random.uniform(rngs(), shape, minval=-bound, maxval=bound))
        self.bias = nnx.Param(jnp.zeros(output_width)) if use_bias else None
        self.compute = compute

    def __call__(self, x: jax.Array, apply_fn: ApplyFn = apply_directly) -> jax.Array:
        """Returns `x @ kernel + bias`. A step of `scan_rnn` passes its `apply_fn`."""
        matmul = functools.partial(apply_kernel, compute=self.compute)
        y = apply_fn(matmul, x, self.kernel.get_value())
        return y if self.bias is None else y + self.bias[...]
