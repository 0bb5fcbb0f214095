"""The train step as a pure function, and its compilation for a device mesh."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from morphnmt.input_pipeline.batches import BatchShape
from morphnmt.input_pipeline.packing import Batch, PackedSequences
from morphnmt.models.architecture import Architecture
from morphnmt.models.interface import Weights
from morphnmt.ops.cross_entropy import LossConfig, SoftmaxSample
from morphnmt.ops.dropout import Dropout
from morphnmt.ops.platform import ComputeConfig, get_fast_precision, supports_fused_attention
from morphnmt.preprocessing.workers import count_cores
from morphnmt.training.composition import Compositions
from morphnmt.training.optimizers import build_optimizer
from morphnmt.training.partitioning import Partitioner, make_global_array
from morphnmt.training.recipe import Parallelism, Recipe
from morphnmt.training.softmax_sampling import SoftmaxSampler

_MICROBATCH_TOKENS_PER_CORE = 1152  # the smallest size that reaches full throughput


class TrainState(NamedTuple):
    """The arrays that a train step updates."""

    weights: Weights
    optimizer_state: optax.OptState


class StepMetrics(NamedTuple):
    """The scalar outputs of a train step."""

    loss: jax.Array
    """The loss summed over the non-padding target tokens of the batch."""
    is_finite: jax.Array
    """Whether the loss and the gradient were finite. If not, the update was skipped."""


def train_step(
    state: TrainState,
    microbatches: Batch,
    dropout_seed: jax.Array,
    learning_rate: jax.Array,
    softmax_sample: SoftmaxSample | None,
    *,
    architecture: Architecture,
    recipe: Recipe,
    optimizer: optax.GradientTransformation,
    partitioner: Partitioner,
) -> tuple[TrainState, StepMetrics]:
    """Returns `state` after one update, with the gradient averaged over all target tokens.

    The arrays of `microbatches` have shape [microbatch_count, rows, row_length]. If the loss or the
    gradient is not finite, `state` is returned unchanged.
    """
    loss_config = LossConfig(recipe.label_smoothing, recipe.consistency, softmax_sample)
    pass_count = _count_forward_passes(recipe)
    weight_shardings = partitioner.get_state_shardings(state.weights)

    def compute_loss(weights: Weights, microbatch: Batch, index: jax.Array) -> jax.Array:
        model = architecture.bind(partitioner.all_gather_params(weights))
        rows = jax.tree.map(lambda array: array.repeat(pass_count, axis=0), microbatch)
        return model.compute_loss(rows, loss_config, Dropout(dropout_seed, index)) / pass_count

    def accumulate_gradients(
        totals: tuple[jax.Array, Weights], inputs: tuple[Batch, jax.Array]
    ) -> tuple[tuple[jax.Array, Weights], None]:
        loss, gradients = jax.value_and_grad(compute_loss)(state.weights, *inputs)
        gradients = jax.lax.with_sharding_constraint(gradients, weight_shardings)
        return optax.tree.add(totals, (loss, gradients)), None

    zeros = jnp.float32(0), optax.tree.zeros_like(state.weights)
    indices = jnp.arange(len(microbatches.target.ids), dtype=jnp.uint32)
    (loss, gradients), _ = jax.lax.scan(accumulate_gradients, zeros, (microbatches, indices))
    gradients = optax.tree.scale(1 / jnp.count_nonzero(microbatches.target.segment_ids), gradients)
    updates, optimizer_state = optimizer.update(gradients, state.optimizer_state, state.weights)
    weights = optax.tree.add_scale(state.weights, learning_rate, updates)
    is_finite = jnp.isfinite(loss + optax.tree.norm(gradients))
    new_state = optax.tree.where(is_finite, TrainState(weights, optimizer_state), state)
    return new_state, StepMetrics(loss, is_finite)


class TrainStep:
    """`train_step` jitted for one model and mesh, with the sharding of its state and inputs."""

    def __init__(
        self,
        architecture: Architecture,
        recipe: Recipe,
        partitioner: Partitioner,
        compositions: Compositions | None = None,
        softmax_sampler: SoftmaxSampler | None = None,
    ) -> None:
        self._softmax_sampler = softmax_sampler
        self._architecture = architecture
        self._recipe = recipe
        self._partitioner = partitioner
        compute, replicated = architecture.compute, partitioner.replicated_sharding
        self._optimizer = build_optimizer(
            recipe, compute, partitioner.shard_map_stack, compositions
        )
        self.state_shapes: TrainState = jax.eval_shape(self._create_state, 0)
        self._shardings = partitioner.get_state_shardings(self.state_shapes)
        self.jitted_step = jax.jit(
            functools.partial(
                train_step,
                architecture=architecture,
                recipe=recipe,
                optimizer=self._optimizer,
                partitioner=partitioner,
            ),
            in_shardings=(self._shardings, partitioner.microbatch_sharding, *[replicated] * 3),
            out_shardings=(self._shardings, replicated),
            donate_argnums=0,
            compiler_options=compute.training_compiler_options,
        )

    def __call__(
        self, state: TrainState, batch: Batch, step: int, learning_rate: float
    ) -> tuple[TrainState, StepMetrics]:
        """Dispatches one update asynchronously. The buffers of `state` are donated."""
        return self.jitted_step(state, *self.prepare_inputs(batch, step, learning_rate))

    def warm_up(self, state: TrainState, shape: BatchShape) -> TrainState:
        """Compiles and runs a step for `shape`, and returns the donated `state` unchanged.

        The batch is all padding, so its mean gradient is not finite, and the update is skipped.
        """
        padding = PackedSequences(*np.zeros((3, *shape), np.int32))
        return jax.block_until_ready(self(state, Batch(padding, padding), 0, 0.0)[0])

    def init_state(self, weights: Weights | None = None) -> TrainState:
        """Returns a state with `weights` or random weights, created directly in its shards."""
        if weights is None:
            return jax.jit(self._create_state, out_shardings=self._shardings)(self._recipe.seed)
        weights = jax.tree.map(make_global_array, weights, self._shardings.weights)
        init_optimizer = jax.jit(
            self._optimizer.init, out_shardings=self._shardings.optimizer_state
        )
        return TrainState(weights, init_optimizer(weights))

    def shard_state(self, state: TrainState) -> TrainState:
        """Transfers a state of NumPy arrays to the devices."""
        return jax.tree.map(make_global_array, state, self._shardings)

    def prepare_inputs(
        self, batch: Batch, step: int, learning_rate: float
    ) -> tuple[Batch, jax.Array, jax.Array, SoftmaxSample | None]:
        """Returns the microbatches, dropout seed, learning rate and sample as global arrays."""
        seeds, sampler = np.random.SeedSequence([self._recipe.seed, step]), self._softmax_sampler
        sample = sampler.draw_sample(batch, np.random.default_rng(seeds)) if sampler else None
        dropout_seed, rate, sample = jax.tree.map(
            functools.partial(make_global_array, sharding=self._partitioner.replicated_sharding),
            (np.array(seeds.generate_state(1)[0]), np.array(learning_rate, np.float32), sample),
        )
        microbatch_count = self.count_microbatches(*batch.target.ids.shape)
        microbatches = self._partitioner.split_microbatches(batch, microbatch_count)
        return microbatches, dropout_seed, rate, sample

    def count_microbatches(self, row_count: int, row_length: int) -> int:
        """Returns `recipe.accumulation` or its default, limited by the rows of this shape."""
        if self._recipe.accumulation or not self._architecture.compute.is_cpu:
            rows_per_shard = math.ceil(row_count / self._partitioner.row_shard_count)
            return min(self._recipe.accumulation or 1, rows_per_shard)
        # All hosts must get the same result, so a multi-host run ignores the local core count.
        core_count = max(2, count_cores()) if jax.process_count() == 1 else 2 * jax.device_count()
        token_count = _count_forward_passes(self._recipe) * row_count * row_length
        return min(row_count, math.ceil(token_count / (_MICROBATCH_TOKENS_PER_CORE * core_count)))

    def _create_state(self, seed: jax.Array) -> TrainState:
        weights = self._architecture.init_weights(seed)
        return TrainState(weights, self._optimizer.init(weights))


def get_compute_config(recipe: Recipe, parallelism: Parallelism) -> ComputeConfig:
    """Resolves the precision and the attention implementation for the available devices."""
    precision = get_fast_precision() if recipe.precision == "auto" else recipe.precision
    # JAX cannot shard the heads of cuDNN attention while they have a common mask.
    allows_fused_attention = parallelism.fused_attention and parallelism.tensor == 1
    return ComputeConfig(
        precision,
        fused_attention=allows_fused_attention and supports_fused_attention(precision),
        rematerialize=parallelism.rematerialize,
    )


def _count_forward_passes(recipe: Recipe) -> int:
    """Returns 2 under R-Drop, which compares two dropout masks per pair, and otherwise 1."""
    return 2 if recipe.consistency else 1
