import functools

import jax
import numpy as np
import pytest

from morphnmt.input_pipeline.batches import BatchShape
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import GruConfig, TransformerConfig, VocabularyShape
from morphnmt.training.partitioning import Partitioner
from morphnmt.training.recipe import Parallelism, Recipe
from morphnmt.training.train_step import TrainStep

from support.training import assert_trees_equal, flatten_arrays, load_batches

TRANSFORMER = TransformerConfig(1, 1, 16, 16, 2, dropout=0.3)
GRU = GruConfig(16, 16, 16, embedding_dropout=0.3, hidden_dropout=0.3, source_dropout=0.3)


@functools.cache
def build_train_step(config, accumulation):
    architecture = Architecture(config, VocabularyShape(600))
    partitioner = Partitioner(jax.devices(), Parallelism())
    return TrainStep(architecture, Recipe(accumulation=accumulation), partitioner)


def init_state(config):
    """Returns the initial state as writable NumPy arrays."""
    return jax.tree.map(np.array, build_train_step(config, 1).init_state())


def run_step(config, state, accumulation=1, step=0):
    train_step, (batch,) = build_train_step(config, accumulation), load_batches(1)
    state = train_step.shard_state(jax.tree.map(np.array, state))  # a copy, since it is donated
    return jax.device_get(train_step(state, batch, step, 0.01))


@pytest.mark.parametrize("config", [TRANSFORMER, GRU], ids=lambda config: config.name)
def test_accumulation_changes_neither_the_update_nor_the_dropout_masks(config):
    initial_state = init_state(config)
    expected_state, expected_metrics = run_step(config, initial_state)
    actual_state, actual_metrics = run_step(config, initial_state, accumulation=3)
    assert actual_metrics.loss == pytest.approx(expected_metrics.loss, rel=1e-5)
    initial, expected, actual = (
        flatten_arrays(state.weights) for state in (initial_state, expected_state, actual_state)
    )
    assert np.linalg.norm(expected - initial) > 0.1
    assert np.linalg.norm(actual - expected) < 5e-3


def test_dropout_masks_depend_on_the_step():
    state = init_state(TRANSFORMER)
    losses = [run_step(TRANSFORMER, state, step=step)[1].loss for step in (0, 0, 1)]
    assert losses[0] == losses[1] != losses[2]


@pytest.mark.parametrize("config", [TRANSFORMER, GRU], ids=lambda config: config.name)
def test_warm_up_leaves_the_state_unchanged(config):
    train_step, (batch,) = build_train_step(config, 1), load_batches(1)
    expected = run_step(config, init_state(config))[0]  # with nonzero optimizer moments
    state = train_step.shard_state(jax.tree.map(np.array, expected))
    assert_trees_equal(train_step.warm_up(state, BatchShape(*batch.target.ids.shape)), expected)


def test_accumulation_adds_no_empty_microbatches_to_few_long_rows():
    train_step = build_train_step(TRANSFORMER, 3)
    assert [train_step.count_microbatches(count, 512) for count in (1, 2, 4)] == [1, 2, 3]


def test_non_finite_gradient_leaves_the_state_unchanged():
    state = init_state(TRANSFORMER)
    state.weights["decoder_norm"]["scale"][:] = np.inf
    new_state, metrics = run_step(TRANSFORMER, state)
    assert not metrics.is_finite
    assert_trees_equal(new_state, state)
