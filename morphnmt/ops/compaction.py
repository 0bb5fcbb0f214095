"""Applies a function only to the rows whose results are needed. The reference applies it to all."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from morphnmt.ops.platform import ComputeConfig

_CAPACITY_COUNT = 5  # the function is compiled once for each
_MIN_CAPACITY_STEP = 16  # rows; a smaller matmul is bound by reading its kernel


def map_live_rows(
    function: Callable[[jax.Array], Any],
    x_BKD: jax.Array,
    is_live_BK: jax.Array | None,
    compute: ComputeConfig,
) -> Any:
    """Returns `function(x_BKD)`, with arbitrary finite values where `is_live_BK` is false.

    `function` must treat each vector of the last axis independently. On a CPU, it gets the live
    ones, padded to one of a few sizes. An accelerator would wait for the host to choose the size.
    """
    row_count = math.prod(x_BKD.shape[:-1])
    step = max(_MIN_CAPACITY_STEP, math.ceil(row_count / _CAPACITY_COUNT))
    if is_live_BK is None or not compute.is_cpu or row_count <= step:
        return function(x_BKD)
    is_live_N = is_live_BK.ravel()
    live_first_N = jnp.argsort(~is_live_N)
    ranks_BK = jnp.maximum(jnp.cumsum(is_live_N) - 1, 0).reshape(is_live_BK.shape)

    def apply_to_first_rows(capacity: int, x_BKD: jax.Array) -> Any:
        results = function(x_BKD.reshape(row_count, -1)[live_first_N[:capacity]])
        return jax.tree.map(lambda y: y[ranks_BK], results)

    branches = [functools.partial(apply_to_first_rows, x) for x in range(step, row_count, step)]
    return jax.lax.switch(ranks_BK[-1, -1] // step, [*branches, function], x_BKD)
