"""Shardings of the train state and the batches. XLA propagates them through the models."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import mesh_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from morphnmt.input_pipeline.packing import Batch
from morphnmt.models.interface import Weights
from morphnmt.training.recipe import Parallelism

_MESH_AXES = "data", "fsdp", "tensor"  # the last communicates most, and its devices are adjacent


class Partitioner:
    """Arranges `devices` as a mesh for data, fully sharded data and tensor parallelism."""

    def __init__(self, devices: Sequence[jax.Device], parallelism: Parallelism) -> None:
        mesh_shape = parallelism.get_mesh_shape(len(devices))
        device_grid = mesh_utils.create_device_mesh(
            mesh_shape, devices, allow_split_physical_axes=True
        )
        self.mesh = Mesh(device_grid, _MESH_AXES)
        self.replicated_sharding = NamedSharding(self.mesh, PartitionSpec())
        self.microbatch_sharding = NamedSharding(self.mesh, PartitionSpec(None, ("data", "fsdp")))
        self.row_shard_count = self.mesh.shape["data"] * self.mesh.shape["fsdp"]

    def get_state_shardings(self, state: Any) -> Any:
        """Returns a sharding for each array. Optimizer moments are sharded like their weights."""

        def get_sharding(path: Sequence[Any], array: Any) -> NamedSharding:
            if array.ndim != 2:
                return self.replicated_sharding
            shard_counts = [1, 1]
            mesh_axes: list[list[str]] = [[], []]
            tensor_axis = _get_tensor_parallel_axis(path)
            for mesh_axis, preferred_axis in (("tensor", tensor_axis), ("fsdp", 1 - tensor_axis)):
                device_count = self.mesh.shape[mesh_axis]
                # An axis may not be divisible, as with an arbitrary vocabulary size.
                for axis in (preferred_axis, 1 - preferred_axis):
                    if array.shape[axis] % (shard_counts[axis] * device_count) == 0:
                        shard_counts[axis] *= device_count
                        mesh_axes[axis].append(mesh_axis)
                        break
            return NamedSharding(self.mesh, PartitionSpec(*map(tuple, mesh_axes)))

        return jax.tree.map_with_path(get_sharding, state)

    def all_gather_params(self, weights: Weights) -> Weights:
        """Gathers `weights` along the FSDP axis, so that XLA moves weights and not activations."""

        def gather_array(path: Sequence[Any], array: jax.Array) -> jax.Array:
            axes = [*[None] * _get_tensor_parallel_axis(path), "tensor"] if array.ndim == 2 else []
            sharding = NamedSharding(self.mesh, PartitionSpec(*axes))
            return jax.lax.with_sharding_constraint(array, sharding)

        return jax.tree.map_with_path(gather_array, weights)

    def shard_map_stack(
        self, function: Callable[[jax.Array], jax.Array], stack: jax.Array
    ) -> jax.Array:
        """Returns `function(stack)`, with the first of its three axes sharded over all devices."""
        padded_stack = jnp.pad(stack, ((0, -len(stack) % self.mesh.size), (0, 0), (0, 0)))
        spec = PartitionSpec(_MESH_AXES)
        sharded_function = jax.shard_map(function, mesh=self.mesh, in_specs=spec, out_specs=spec)
        return sharded_function(padded_stack)[: len(stack)]

    def split_microbatches(self, batch: Batch, microbatch_count: int) -> Batch:
        """Returns `batch` as global arrays of shape [microbatch_count, rows, row_length].

        It appends padding rows until the rows divide evenly among microbatches and devices.
        """
        row_multiple = microbatch_count * self.row_shard_count
        padded_row_count = row_multiple * math.ceil(batch.row_count / row_multiple)
        return jax.tree.map(
            lambda array: make_global_array(
                array.reshape(microbatch_count, -1, array.shape[1]), self.microbatch_sharding
            ),
            batch.take_rows(np.arange(batch.row_count), padded_row_count),
        )


def make_global_array(array: np.ndarray, sharding: NamedSharding) -> jax.Array:
    """Shards `array`, which must be equal on all hosts. Each host transfers its local shards."""
    return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)


def _get_tensor_parallel_axis(path: Sequence[Any]) -> int:
    """Returns the axis of hidden units, heads or vocabulary entries, as in Megatron-LM."""
    return 0 if path[-2].key in ("output", "tables") else 1
