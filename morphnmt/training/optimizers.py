"""AdamW and Muon (Jordan et al. 2024) at a learning rate of 1, which `train_step` then scales.

Muon's updates equal those of `optax.contrib.muon` with AOL preconditioning. Here, matrices of equal
shape are orthogonalized as one stack, in the model's precision, and sharded over the devices.
Shape suffixes: N matrices, I rows, O columns.
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.experimental.sparse import BCSR
from scipy.sparse import csr_array

from morphnmt.ops.matmul import einsum
from morphnmt.ops.platform import ComputeConfig
from morphnmt.training.composition import Compositions
from morphnmt.training.recipe import Recipe

ShardMapFunction = Callable[[Callable[[jax.Array], jax.Array], jax.Array], jax.Array]
"""Applies a function to a stack of matrices that is sharded along its first axis."""

_ADAM_UPDATE_RMS = 0.2  # Muon's updates are scaled to this too, so that one learning rate fits both
_MUON_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.7750, 2.0315
_NEWTON_SCHULZ_ITERATIONS = 4  # the preconditioning saves one of the usual five


class MuonState(NamedTuple):
    """The step count and the momentum. The field names are stored in checkpoints."""

    count: jax.Array  # type: ignore[assignment]
    mu: Any


def build_optimizer(
    recipe: Recipe,
    compute: ComputeConfig,
    shard_map_stack: ShardMapFunction,
    compositions: Compositions | None = None,
) -> optax.GradientTransformation:
    """Returns gradient clipping, then `recipe.optimizer` on the kernels and AdamW on the rest.

    With `compositions`, AdamW trains the parts of the embeddings.
    Checkpoints store its state, so the labels and the order of the transformations must not change.
    """
    use_muon = recipe.optimizer == "muon"
    kernel_label, other_label = ("muon", "adam") if use_muon else ("kernel", "other")

    def build_adamw(weight_decay: float) -> optax.GradientTransformation:
        return optax.adamw(1.0, b2=recipe.adam_b2, weight_decay=weight_decay, nesterov=use_muon)

    def get_label(path: jax.tree_util.KeyPath, _: jax.Array) -> str:
        names = [entry.key for entry in path]
        if compositions and "tables" in names:
            return "tags" if "tags" in names else "subwords"
        return kernel_label if names[-1] == "kernel" else other_label

    muon = optax.chain(
        _scale_by_muon(compute, shard_map_stack),
        optax.stateless_with_tree_map(lambda x, _: x * (_ADAM_UPDATE_RMS * max(x.shape) ** 0.5)),
        optax.add_decayed_weights(recipe.weight_decay),
        optax.scale(-1),
    )
    transformations = {
        kernel_label: muon if use_muon else build_adamw(recipe.weight_decay),
        other_label: build_adamw(recipe.embedding_decay),
    }
    for label, matrix in compositions._asdict().items() if compositions else ():
        transformations[label] = optax.chain(
            _reparameterize(optax.scale_by_adam(b2=recipe.adam_b2, nesterov=use_muon), matrix),
            optax.add_decayed_weights(recipe.embedding_decay),
            optax.scale(-1),
        )
    label_weights = functools.partial(jax.tree.map_with_path, get_label)
    clipping = optax.clip_by_global_norm(recipe.clip_norm) if recipe.clip_norm else optax.identity()
    return optax.chain(clipping, optax.partition(transformations, label_weights))


def _reparameterize(
    inner: optax.GradientTransformation, matrix: csr_array
) -> optax.GradientTransformation:
    """Updates each table as if it were `matrix @ parts`, and `inner` trained those parts.

    Only the product is stored, so a model has the same weights whether or not it was composed.
    """

    def multiply_tables(left: csr_array, tables: Any) -> Any:
        return jax.tree.map(lambda table: BCSR.from_scipy_sparse(left) @ table, tables)

    def compute_updates(gradients: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        updates, state = inner.update(multiply_tables(matrix.T, gradients), state)
        return multiply_tables(matrix, updates), state

    return optax.GradientTransformation(
        lambda params: inner.init(multiply_tables(matrix.T, params)), compute_updates
    )


def _scale_by_muon(
    compute: ComputeConfig, shard_map_stack: ShardMapFunction
) -> optax.GradientTransformation:
    """Replaces each gradient matrix with its orthogonalized Nesterov momentum."""

    def init_state(params: Any) -> MuonState:
        return MuonState(jnp.int32(0), optax.tree.zeros_like(params))

    def compute_updates(
        gradients: Any, state: MuonState, params: Any = None
    ) -> tuple[Any, MuonState]:
        count = state.count + 1
        momentum = optax.tree.update_moment(gradients, state.mu, _MUON_MOMENTUM, 1)
        nesterov_momentum = optax.tree.update_moment(
            optax.tree.bias_correction(gradients, _MUON_MOMENTUM, count),
            optax.tree.bias_correction(momentum, _MUON_MOMENTUM, count + 1),
            _MUON_MOMENTUM,
            1,
        )
        matrices, tree_structure = jax.tree.flatten(nesterov_momentum)
        updates = _orthogonalize_matrices(matrices, compute, shard_map_stack)
        return jax.tree.unflatten(tree_structure, updates), MuonState(count, momentum)

    return optax.GradientTransformation(init_state, compute_updates)


def _orthogonalize_matrices(
    matrices: list[jax.Array], compute: ComputeConfig, shard_map_stack: ShardMapFunction
) -> list[jax.Array]:
    indices_by_shape = defaultdict(list)
    for index, matrix in enumerate(matrices):
        indices_by_shape[matrix.shape].append(index)
    results: dict[int, jax.Array] = {}
    for indices in indices_by_shape.values():
        stack = jnp.stack([matrices[index].astype(compute.activation_dtype) for index in indices])
        stack = shard_map_stack(lambda shard: _apply_newton_schulz(shard, compute), stack)
        results.update(zip(indices, stack, strict=True))
    return [results[index].astype(jnp.float32) for index in range(len(matrices))]


def _apply_newton_schulz(x_NIO: jax.Array, compute: ComputeConfig) -> jax.Array:
    """Returns `x_NIO` with the singular values of each matrix moved close to 1."""
    if x_NIO.shape[1] > x_NIO.shape[2]:
        # Zero padding forces XLA to materialize the transposes, as in `ops/matmul.py`.
        padded_NOI = jnp.pad(x_NIO.mT, ((0, 0), (0, 0), (0, 16 * compute.is_cpu)))
        return _apply_newton_schulz(padded_NOI, compute)[..., : x_NIO.shape[1]].mT

    def multiply_matrices(equation: str, left: jax.Array, right: jax.Array) -> jax.Array:
        return einsum(equation, left, right, compute.precision, compute.activation_dtype)

    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    for iteration in range(_NEWTON_SCHULZ_ITERATIONS):
        gram_NII = multiply_matrices("nio,njo->nij", x_NIO, x_NIO)
        if iteration == 0:  # AOL (Boissin et al. 2025) bounds the singular values by 1
            scale_NI1 = jax.lax.rsqrt(jnp.abs(gram_NII).sum(-1, jnp.float32).clip(1e-8))[..., None]
            x_NIO, gram_NII = x_NIO * scale_NI1, gram_NII * scale_NI1 * scale_NI1.mT
        square_NII = multiply_matrices("nij,njk->nik", gram_NII, gram_NII).astype(jnp.float32)
        polynomial_NII = a * jnp.eye(x_NIO.shape[1]) + b * gram_NII + c * square_NII
        x_NIO = multiply_matrices("nij,njo->nio", polynomial_NII, x_NIO)
    return x_NIO
