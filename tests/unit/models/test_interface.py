"""Properties that every implementation of `Model` must have."""

import dataclasses

import jax
import numpy as np
import pytest

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.formats.tokens import EOS_ID, PAD_ID
from morphnmt.inference.kv_cache import advance_cache_indices, init_cache_indices
from morphnmt.input_pipeline.packing import pack_pairs
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import TransformerConfig, VocabularyShape
from morphnmt.ops.platform import ComputeConfig

from support.arrays import assert_trees_close
from support.models import (
    GRU,
    ROTARY_TRANSFORMER,
    compute_dropout_loss,
    compute_log_probabilities,
    compute_loss_and_gradients,
    create_batch,
    create_random_pairs,
    create_random_weights,
    init_weights,
)

SINUSOIDAL_TRANSFORMER = Architecture(TransformerConfig(1, 1, 32, 64, 4), VocabularyShape(40))
ARCHITECTURES = {"rotary": ROTARY_TRANSFORMER, "sinusoidal": SINUSOIDAL_TRANSFORMER, "gru": GRU}
PAIRS = create_random_pairs(12)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_packing_changes_neither_loss_nor_gradients(name):
    architecture, batch = ARCHITECTURES[name], create_batch(PAIRS)
    weights = create_random_weights(architecture)
    assert batch.pair_count == 12 and not batch.target.segment_ids[-1].any()
    unpacked_results = [
        compute_loss_and_gradients(architecture, weights, create_batch(PAIRS.take(index)))
        for index in np.arange(12)[:, None]
    ]
    expected_loss, expected_gradients = jax.tree.map(
        lambda *arrays: np.sum(arrays, axis=0), *unpacked_results
    )
    loss, gradients = compute_loss_and_gradients(architecture, weights, batch)
    assert float(loss) == pytest.approx(expected_loss, rel=1e-5)
    assert_trees_close(gradients, expected_gradients, 1e-4)


@pytest.mark.parametrize(
    ("name", "platform", "batch"),
    [
        pytest.param("sinusoidal", "cpu", pack_pairs(create_random_pairs(1), 8), id="cpu_one_row"),
        pytest.param("sinusoidal", "cpu", pack_pairs(PAIRS, 9), id="cpu_odd_length"),
        pytest.param("rotary", "cpu", create_batch(PAIRS), id="cpu"),
        pytest.param("rotary", "tpu", create_batch(PAIRS), id="accelerator"),
        pytest.param("gru", "tpu", create_batch(PAIRS), id="accelerator_gru"),
    ],
)
def test_bfloat16_loss_and_gradients_are_close_to_float32(name, platform, batch):
    """On a CPU only matmul inputs are bfloat16. On an accelerator the activations are too."""
    architecture = ARCHITECTURES[name]
    weights = init_weights(architecture)
    bfloat16_architecture = dataclasses.replace(
        architecture, compute=ComputeConfig("bfloat16", platform)
    )
    loss, gradients = jax.device_get(
        compute_loss_and_gradients(bfloat16_architecture, weights, batch)
    )
    expected_loss, expected_gradients = compute_loss_and_gradients(architecture, weights, batch)
    assert loss == pytest.approx(float(expected_loss), rel=0.01) and loss != float(expected_loss)
    assert {x.dtype.name for x in jax.tree.leaves(gradients)} == {"float32"}
    assert_trees_close(gradients, expected_gradients, 0.1)


@pytest.mark.parametrize("name", ["sinusoidal", "gru"])
def test_rematerialization_changes_neither_loss_nor_gradients(name):
    architecture = ARCHITECTURES[name]
    rematerialized = dataclasses.replace(architecture, compute=ComputeConfig(rematerialize=True))
    inputs = create_random_weights(architecture), create_batch(PAIRS)
    actual = compute_loss_and_gradients(rematerialized, *inputs)
    assert_trees_close(actual, compute_loss_and_gradients(architecture, *inputs), 1e-4)


@pytest.mark.parametrize(("name", "expected"), [("rotary", 327.5107), ("gru", 281.3620)])
def test_dropout_call_order_is_stable(name, expected):
    """A mask depends on the number of earlier calls. The expected losses are version 0.3.0's."""
    architecture = ARCHITECTURES[name]
    weights = create_random_weights(architecture)
    loss = compute_dropout_loss(architecture, weights, create_batch(PAIRS), 7)
    assert float(loss) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_cached_decoding_matches_teacher_forcing_while_beams_reorder(name):
    architecture, rng = ARCHITECTURES[name], np.random.default_rng(0)
    weights = create_random_weights(architecture)
    sources, beam_size, slot_count, step_count = [[5, 6, 7, 8], [9]], 3, 20, 6
    source_BS = np.array([[5, 6, 7, 8, EOS_ID], [9, EOS_ID, PAD_ID, PAD_ID, PAD_ID]])

    @jax.jit
    def encode_source(weights):
        cache = architecture.bind(weights).encode(source_BS, beam_size, slot_count)
        return cache, init_cache_indices(len(sources), beam_size, slot_count)

    @jax.jit
    def run_step(weights, cache, previous_ids_BK, indices, next_parents_BK):
        model = architecture.bind(weights)
        states_BKD, cache = model.decode_step(cache, previous_ids_BK, indices)
        indices, _ = advance_cache_indices(indices, next_parents_BK, next_parents_BK >= 0)
        return jax.nn.log_softmax(model.embedding.compute_logits(states_BKD)), cache, indices

    cache, indices = encode_source(weights)
    ids_BKT, scores_BKT = np.full((2, beam_size, 1), PAD_ID), np.zeros((2, beam_size, 0))
    for _ in range(step_count):
        parents_BK = rng.integers(beam_size, size=(2, beam_size))
        scores_BKV, cache, indices = run_step(weights, cache, ids_BKT[..., -1], indices, parents_BK)
        ids_BKT, scores_BKT, scores_BKV = (
            np.take_along_axis(np.asarray(x), parents_BK[..., None], axis=1)
            for x in (ids_BKT, scores_BKT, scores_BKV)
        )
        next_ids_BK1 = rng.integers(3, 40, (2, beam_size, 1))
        ids_BKT = np.dstack([ids_BKT, next_ids_BK1])
        scores_BKT = np.dstack([scores_BKT, np.take_along_axis(scores_BKV, next_ids_BK1, axis=2)])

    for sentence_index, beam_index in np.ndindex(2, beam_size):
        sides = sources[sentence_index], ids_BKT[sentence_index, beam_index, 1:]
        batch = create_batch(SequencePairs(*(TokenSequences.from_lists([x]) for x in sides)))
        expected = np.asarray(compute_log_probabilities(architecture, weights, batch))
        actual = scores_BKT[sentence_index, beam_index]
        np.testing.assert_allclose(actual, expected[0, :step_count], atol=1e-4)
        assert not expected[batch.target.segment_ids == 0].any()
