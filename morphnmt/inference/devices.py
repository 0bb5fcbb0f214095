"""Data-parallel inference on this host's devices: weights are replicated, and rows are sharded."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from morphnmt.ops.platform import ComputeConfig

CONCURRENT_CALL_COUNT = 2  # a single call would leave a device idle between its small operations


@functools.cache
def _get_mesh() -> Mesh:
    return Mesh(jax.local_devices(), ("rows",))


def replicate_weights(weights: Any) -> Any:
    """Copies the tree `weights` to every local device."""
    return jax.device_put(weights, NamedSharding(_get_mesh(), PartitionSpec()))


def compile_data_parallel(
    function: Callable[[Any, Any], Any], compute: ComputeConfig
) -> jax.stages.Wrapped:
    """Jits `function(weights, batch)`, with the first axis of `batch` and of the result sharded.

    The program has no collectives, so no device waits for another inside a loop.
    """
    replicated, sharded = PartitionSpec(), PartitionSpec("rows")
    sharded_function = jax.shard_map(
        function,
        mesh=_get_mesh(),
        in_specs=(replicated, sharded),
        out_specs=sharded,
        check_vma=False,
    )
    return jax.jit(sharded_function, compiler_options=compute.inference_compiler_options)


@contextlib.contextmanager
def open_executor() -> Iterator[Executor]:
    """Yields a thread pool for device calls, so that the calling thread can process text."""
    executor = ThreadPoolExecutor(CONCURRENT_CALL_COUNT)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)
