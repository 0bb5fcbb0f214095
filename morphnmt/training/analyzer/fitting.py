"""The training loop that the tagger and the lemmatizer share, and the quantization of its result.

Each network reads sums of feature embeddings. A batch selects few of that table's rows, so those
get sparse Adagrad updates, with one accumulator per row. The other weights get Muon or AdamW.
"""

import functools
import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx, traverse_util
from tqdm import tqdm

from morphnmt.morphology.analyzers.neural.backend import MAX_WEIGHT_STEPS, Array, Backend
from morphnmt.ops.dropout import Dropout
from morphnmt.ops.platform import ComputeConfig
from morphnmt.training.optimizers import build_optimizer
from morphnmt.training.recipe import Recipe

_log = logging.getLogger(__name__)

_LEARNING_RATE = 0.006
_EMBEDDING_LEARNING_RATE = 0.15
_WARMUP_STEPS = 50
_INITIAL_ACCUMULATOR = 1e-3
_FEATURE_DROPOUT_RATE = 0.25
_MIN_FEATURE_COUNT = 2
_STEPS_PER_DEVIATION = 2  # An embedding's element then compresses to about 3 bits.


class Network(nnx.Module):
    """A network's weights other than its feature embeddings.

    A subclass's `__call__(backend, sums, *batch.inputs)` returns the summed loss of a batch.
    """

    name: str
    embedding_width: int
    dropout_rate: float

    def get_weights(self) -> dict[str, Any]:
        """Returns the weights under the names that inference reads."""
        return nnx.to_pure_dict(nnx.state(self, nnx.Param))


class Batch(NamedTuple):
    """The input of one step."""

    feature_rows: np.ndarray
    """Rows of the embedding table, which are summed over the last axis. Row 0 is always zero."""
    inputs: tuple[np.ndarray, ...]


class TrainingBackend(Backend):
    """Runs a network's definition on JAX, in floating point and with dropout."""

    xp = jnp

    def __init__(self, dropout: Dropout, dropout_rate: float) -> None:
        self._dropout = dropout
        self._dropout_rate = dropout_rate

    def multiply(self, x: Array, kernel: Array) -> Array:
        """Returns `x @ kernel`."""
        return (x.reshape(-1, len(kernel)) @ kernel).reshape(*x.shape[:-1], -1)

    def scan(self, step_fn: Callable[..., Any], state: Any, inputs: Any, reverse: bool) -> Array:
        """Returns the stacked outputs of `jax.lax.scan`."""
        return jax.lax.scan(step_fn, state, inputs, reverse=reverse)[1]

    def apply_dropout(self, x: Array) -> Array:
        """Returns `x` with a new dropout mask."""
        return self._dropout(x, self._dropout_rate)


class _TrainState(NamedTuple):
    params: Any
    optimizer_state: optax.OptState
    embeddings: jax.Array
    accumulators: jax.Array


def select_vocabulary(feature_keys: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """Returns at most `size` frequent keys, sorted. `counts` has the frequency of each row."""
    keys = feature_keys.reshape(len(counts), -1)
    totals = np.bincount(keys.ravel(), np.repeat(counts, keys.shape[1]))
    frequent_keys = np.flatnonzero(totals >= _MIN_FEATURE_COUNT)
    order = np.argsort(-totals[frequent_keys], kind="stable")
    return np.sort(frequent_keys[order[:size]]).astype(np.int32)


def fit_network(
    network: Network, vocabulary: np.ndarray, batches: Iterator[Batch], step_count: int
) -> dict[str, np.ndarray]:
    """Trains `network` in place, and returns the quantized arrays that inference reads."""
    recipe = Recipe(epochs=step_count, learning_rate=1, warmup_steps=_WARMUP_STEPS)
    compute = ComputeConfig()
    optimizer = build_optimizer(recipe, compute, lambda function, stack: function(stack))
    graph, param_state, *constants = nnx.split(network, nnx.Param, ...)

    @functools.partial(
        jax.jit, donate_argnums=0, compiler_options=compute.training_compiler_options
    )
    def train_step(state: _TrainState, batch: Batch, step: int, rate_scale: float) -> _TrainState:
        dropout = Dropout(jnp.uint32(step))
        rows = batch.feature_rows
        scales = dropout(jnp.float32(rows > 0), _FEATURE_DROPOUT_RATE)
        sums = sum(
            state.embeddings[rows[..., i]] * scales[..., i, None] for i in range(rows.shape[-1])
        )

        def compute_loss(params: Any, sums: jax.Array) -> jax.Array:
            backend = TrainingBackend(dropout, network.dropout_rate)
            return nnx.merge(graph, params, *constants)(backend, sums, *batch.inputs)

        gradients, sum_gradients = jax.grad(compute_loss, (0, 1))(state.params, sums)
        updates, optimizer_state = optimizer.update(gradients, state.optimizer_state, state.params)
        mean_squares = jnp.square(sum_gradients).mean(-1, keepdims=True)
        accumulators = state.accumulators.at[rows].add(scales * mean_squares)
        rates = rate_scale * _EMBEDDING_LEARNING_RATE * scales * jax.lax.rsqrt(accumulators[rows])
        return _TrainState(
            optax.tree.add_scale(state.params, rate_scale * _LEARNING_RATE, updates),
            optimizer_state,
            state.embeddings.at[rows].add(-rates[..., None] * sum_gradients[..., None, :]),
            accumulators,
        )

    params = nnx.to_pure_dict(param_state)
    embeddings = jnp.zeros((len(vocabulary) + 1, network.embedding_width))
    accumulators = jnp.full(len(embeddings), _INITIAL_ACCUMULATOR, jnp.float32)
    state = _TrainState(params, optimizer.init(params), embeddings, accumulators)
    _log.info("Training the %s for %s steps.", network.name, f"{step_count:,}")
    for step in tqdm(range(step_count), disable=None, leave=False):
        batch = next(batches)
        jax.block_until_ready(state)
        state = train_step(state, batch, step, recipe.get_learning_rate(step, step))
    nnx.update(network, state.params)
    weights = traverse_util.flatten_dict(jax.device_get(network.get_weights()), sep="/")
    arrays = {name: _quantize_weight(array) for name, array in weights.items()}
    return arrays | _quantize_embeddings(np.asarray(state.embeddings)) | {"vocabulary": vocabulary}


def _quantize_weight(array: np.ndarray) -> np.ndarray:
    """Rounds `array` to multiples of a power of two, as exact matrix products require."""
    step = 2 ** np.ceil(np.log2(max(np.abs(array).max(), 2**-6) / MAX_WEIGHT_STEPS))
    return (np.rint(array / step) * step).astype(np.float16)


def _quantize_embeddings(table: np.ndarray) -> dict[str, np.ndarray]:
    step = np.float32(max(table.std(), 2**-6) / _STEPS_PER_DEVIATION)
    quantized = np.rint(table / step).clip(-MAX_WEIGHT_STEPS, MAX_WEIGHT_STEPS).astype(np.int8)
    return {"embeddings": quantized, "embedding_step": np.array(step)}
