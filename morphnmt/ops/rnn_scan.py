"""A scan over time that computes the gradients of its loop invariants once, after the loop.

Autodiff accumulates each weight's gradient at every step. That costs many small matmuls, many
passes over memory and, on a device mesh, one all-reduce per step. Here the backward pass stacks
each step's inputs and output cotangents, and one large matmul per weight follows the loop.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from morphnmt.ops.platform import ComputeConfig

InvariantOp = Callable[[jax.Array, Any], jax.Array]
"""`op(x, invariant)`, where `x` is [B, K, ...] and each index of K is computed independently."""
ApplyFn = Callable[[InvariantOp, jax.Array, Any], jax.Array]
"""`apply_fn(op, x, invariant)` returns `op(x, invariant)`."""
StepFn = Callable[[ApplyFn, Any, Any], tuple[Any, Any]]
"""`step_fn(apply_fn, state, inputs)` returns the next state and the step's outputs."""
_Placeholders = tuple[jax.Array, jax.Array]


def apply_directly(op: InvariantOp, x: jax.Array, invariant: Any) -> jax.Array:
    """The `ApplyFn` for code that runs outside `scan_rnn`."""
    return op(x, invariant)


def scan_rnn(step_fn: StepFn, initial_state: Any, inputs_BT: Any, compute: ComputeConfig) -> Any:
    """Runs `step_fn` on each time step [B, 1, ...] of `inputs_BT`. Returns outputs [B, T, ...].

    `step_fn` must pass its large loop invariants through `apply_fn`. The 2-D ones are kernels,
    and are cast to `compute.precision` before the loop.
    """
    inputs_TB1 = jax.tree.map(_to_time_major, inputs_BT)
    step_count = len(jax.tree.leaves(inputs_TB1)[0])
    calls = []

    def record_call(op: InvariantOp, x: jax.Array, invariant: Any) -> jax.Array:
        y = op(x, invariant)
        shapes = tuple(jax.ShapeDtypeStruct((step_count, *z.shape), z.dtype) for z in (x, y))
        calls.append((op, shapes, invariant))
        return y

    jax.eval_shape(
        lambda: step_fn(record_call, initial_state, jax.tree.map(lambda x: x[0], inputs_TB1))
    )
    placeholders = [_create_placeholders(*call) for call in calls]
    invariants = compute.cast_matrices(jax.lax.stop_gradient([call[-1] for call in calls]))

    def run_step(state: Any, scanned: tuple[Any, list[_Placeholders]]) -> tuple[Any, Any]:
        step_inputs, step_placeholders = scanned
        operands = zip(invariants, step_placeholders, strict=True)
        return step_fn(lambda op, x, _: _apply_op(op, x, *next(operands)), state, step_inputs)

    body_fn = jax.checkpoint(run_step, prevent_cse=False) if compute.rematerialize else run_step
    _, outputs_TB1 = jax.lax.scan(body_fn, initial_state, (inputs_TB1, placeholders))
    return jax.tree.map(_to_batch_major, outputs_TB1)


def scan_reference_rnn(step_fn: StepFn, initial_state: Any, inputs_BT: Any) -> Any:
    """The reference for `scan_rnn`: `jax.lax.scan` with ordinary autodiff."""
    body_fn = functools.partial(step_fn, apply_directly)
    _, outputs_TB1 = jax.lax.scan(body_fn, initial_state, jax.tree.map(_to_time_major, inputs_BT))
    return jax.tree.map(_to_batch_major, outputs_TB1)


def _to_time_major(x_BT: jax.Array) -> jax.Array:
    return x_BT.swapaxes(0, 1)[:, :, None]


def _to_batch_major(x_TB1: jax.Array) -> jax.Array:
    return x_TB1[:, :, 0].swapaxes(0, 1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _create_placeholders(op: InvariantOp, shapes: Any, invariant: Any) -> _Placeholders:
    """Returns unused zeros, whose cotangents are the inputs and output cotangents of `op`."""
    return jax.tree.map(jnp.zeros_like, shapes)


def _compute_invariant_gradient(
    op: InvariantOp, _shapes: Any, invariant: Any, placeholder_cotangents: _Placeholders
) -> tuple[Any]:
    x_BT, cotangent_BT = map(_to_batch_major, placeholder_cotangents)
    return jax.vjp(lambda invariant: op(x_BT, invariant), invariant)[1](cotangent_BT)


_create_placeholders.defvjp(
    lambda op, shapes, invariant: (_create_placeholders(op, shapes, invariant), invariant),
    _compute_invariant_gradient,
)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _apply_op(
    op: InvariantOp, x: jax.Array, invariant: Any, placeholders: _Placeholders
) -> jax.Array:
    return op(x, invariant)


def _compute_input_gradient(
    op: InvariantOp, residuals: tuple[jax.Array, Any], cotangent: jax.Array
) -> tuple[jax.Array, None, _Placeholders]:
    x, invariant = residuals
    (x_gradient,) = jax.vjp(lambda x: op(x, invariant), x)[1](cotangent)
    return x_gradient, None, (x, cotangent)


_apply_op.defvjp(
    lambda op, x, invariant, _: (op(x, invariant), (x, invariant)), _compute_input_gradient
)
