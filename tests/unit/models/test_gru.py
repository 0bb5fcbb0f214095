import dataclasses

import jax
import numpy as np
import pytest

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.formats.tokens import EOS_ID
from morphnmt.models.config import GruConfig

from support.models import (
    GRU,
    compute_dropout_loss,
    compute_log_probabilities,
    create_batch,
    create_random_pairs,
    create_random_weights,
    init_weights,
)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def apply_dense(layer, x):
    return x @ layer["kernel"] + layer["bias"]


def apply_reference_cell(cell, x, h, recurrent_bias=False):
    """One GRU step, in the notation of Sennrich et al. (2017)."""
    w_r, w_z, w = np.split(cell["input"]["kernel"], 3, axis=1)
    u_r, u_z, u = np.split(cell["kernel"], 3, axis=1)
    b_r, b_z, b = np.split(cell["bias"], 3)
    r, z = sigmoid(x @ w_r + h @ u_r + b_r), sigmoid(x @ w_z + h @ u_z + b_z)
    candidate = np.tanh(x @ w + r * (h @ u + b) if recurrent_bias else x @ w + b + r * (h @ u))
    return z * h + (1 - z) * candidate


def generate_reference_logits(weights, source_ids, target_ids):
    """Yields the logits of each target position of one sentence, from Nematus's equations."""

    def compute_states(cell, inputs):
        state = np.zeros(GRU.config.hidden)
        return [state := apply_reference_cell(cell, x, state) for x in inputs]

    tables, attention = weights["embedding"]["tables"], weights["attention"]
    scale = np.sqrt(GRU.config.embedding)
    inputs = scale * tables["source"][source_ids]
    forward_states = compute_states(weights["forward"], inputs)
    backward_states = compute_states(weights["backward"], inputs[::-1])[::-1]
    encoder_states = np.concatenate([forward_states, backward_states], axis=1)
    keys = apply_dense(attention["key"], encoder_states)
    state = np.tanh(apply_dense(weights["start"], encoder_states.mean(axis=0)))
    for y in [np.zeros(GRU.config.embedding), *(scale * tables["target"][target_ids[:-1]])]:
        state = apply_reference_cell(weights["first"], y, state)
        scores = np.tanh(state @ attention["query"]["kernel"] + keys) @ attention["vector"]
        context = np.exp(scores) / np.exp(scores).sum() @ encoder_states
        state = apply_reference_cell(weights["second"], context, state, recurrent_bias=True)
        output = np.tanh(apply_dense(weights["readout"], np.concatenate([state, y, context])))
        yield tables["output"] @ output


def test_log_probabilities_match_the_equations_in_numpy():
    weights, source_ids, target_ids = create_random_weights(GRU), [5, 9, 7], [11, 4, 30, 17]
    pairs = SequencePairs(*(TokenSequences.from_lists([x]) for x in (source_ids, target_ids)))
    actual = np.asarray(compute_log_probabilities(GRU, weights, create_batch(pairs)))
    label_ids = [*target_ids, EOS_ID]
    all_logits = generate_reference_logits(
        jax.tree.map(np.float64, weights), [*source_ids, EOS_ID], label_ids
    )
    expected = [
        logits[label_id] - np.logaddexp.reduce(logits)
        for logits, label_id in zip(all_logits, label_ids, strict=True)
    ]
    np.testing.assert_allclose(actual[0, : len(label_ids)], expected, atol=1e-5)


def test_each_recurrent_gate_kernel_is_initialized_orthogonal():
    weights = jax.device_get(init_weights(GRU))
    for cell_name in ("forward", "backward", "first", "second"):
        for gate_kernel in np.split(weights[cell_name]["kernel"], 3, axis=1):
            np.testing.assert_allclose(gate_kernel.T @ gate_kernel, np.eye(24), atol=1e-5)


@pytest.mark.parametrize("kind", ["embedding", "hidden", "source", "target"])
def test_each_dropout_rate_changes_the_training_loss(kind):
    config = GruConfig(16, 24, tying="none", **{f"{kind}_dropout": 0.5})
    architecture = dataclasses.replace(GRU, config=config)
    weights, batch = create_random_weights(GRU), create_batch(create_random_pairs(12))
    losses = [float(compute_dropout_loss(architecture, weights, batch, seed)) for seed in (1, 2)]
    loss_without_dropout = -np.asarray(compute_log_probabilities(GRU, weights, batch)).sum()
    assert np.diff(sorted([*losses, loss_without_dropout])).min() > 0.01
