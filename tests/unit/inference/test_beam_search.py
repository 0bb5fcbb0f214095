"""Beam search on random models, against reference searches that use the full forward pass."""

import itertools

import numpy as np
import pytest

from morphnmt.formats.tokens import EOS_ID, PAD_ID, join_factors
from morphnmt.inference.beam_search import (
    RequestBatch,
    SearchShape,
    init_beam_state,
    prune_hypotheses,
)

from support.search import GRU, TRANSFORMER, create_predictor, create_scorer, run_search

SOURCES = [[3, 4, 5], [5]]
SOURCE_BS = np.array([[3, 4, 5, EOS_ID], [5, EOS_ID, PAD_ID, PAD_ID], [PAD_ID] * 4])


def search_sources(model, max_lengths, beam_size, n_best=1):
    """Returns the unpadded hypotheses of `SOURCES`, and their log-probabilities."""
    requests = RequestBatch(SOURCE_BS, np.array([*max_lengths, 0]))
    shape = SearchShape(max(max_lengths), beam_size, n_best, row_count=2)
    tokens_BNT, log_probabilities_BN, _ = run_search(model, requests, shape)
    return [[x[x != PAD_ID].tolist() for x in row] for row in tokens_BNT], log_probabilities_BN


@pytest.mark.parametrize(
    ("seed", "tag_count", "configs", "max_lengths"),
    [(0, 0, (TRANSFORMER,), [5, 4]), (4, 2, (TRANSFORMER, GRU), [3, 3])],
    ids=["transformer", "factored_ensemble"],
)
def test_wide_beam_equals_exhaustive_search(seed, tag_count, configs, max_lengths):
    model = create_predictor(6, seed, tag_count, configs)
    score_targets = create_scorer(model, batch_size=120)
    tokens = [join_factors(x, tag, 6) for x in (3, 4, 5) for tag in range(1 + tag_count)]
    hypotheses, log_probabilities = search_sources(model, max_lengths, 3**4 + 1, n_best=10)
    for row, (source, max_length) in enumerate(zip(SOURCES, max_lengths, strict=True)):
        targets = [
            [*prefix, EOS_ID]
            for length in range(1, max_length)
            for prefix in itertools.product(tokens, repeat=length)
        ]
        expected = score_targets(source, targets)
        ranking = np.argsort(-expected / list(map(len, targets)))[:10]
        assert hypotheses[row] == [targets[index] for index in ranking]
        np.testing.assert_allclose(log_probabilities[row], expected[ranking], atol=1e-4)


def test_narrow_beam_equals_reference_search_and_scores_eos_at_max_length():
    model, max_length, beam_size = create_predictor(150, 0), 5, 4
    score_targets = create_scorer(model, batch_size=beam_size * 147)
    hypotheses, log_probabilities = search_sources(model, [max_length] * 2, beam_size)
    for row, source in enumerate(SOURCES):
        live = [[]]
        for _ in range(1, max_length):
            extensions = [[*prefix, token] for prefix in live for token in range(3, 150)]
            ranking = np.argsort(-score_targets(source, extensions))
            live = [extensions[index] for index in ranking[:beam_size]]
        finished = [[*prefix, EOS_ID] for prefix in live]
        expected = score_targets(source, finished)
        assert hypotheses[row] == [finished[expected.argmax()]]
        assert log_probabilities[row, 0] == pytest.approx(expected.max(), abs=1e-4)


@pytest.mark.parametrize("prunes", [False, True])
def test_continuous_batching_equals_sequential_decoding(prunes):
    model, rng = create_predictor(150, 0), np.random.default_rng(0)
    source_lengths = rng.integers(1, 5, 16)
    max_lengths = rng.integers(2, 9, 16) * (np.arange(16) < 13)
    sources = rng.integers(3, 150, (16, 4)) * (np.arange(4) < source_lengths[:, None])
    requests = RequestBatch(sources, max_lengths)
    shape = SearchShape(8, 3, 1 if prunes else 2, prunes=prunes)
    expected = run_search(model, requests, shape)
    actual = run_search(model, requests, shape._replace(row_count=6, admission_size=2))
    np.testing.assert_array_equal(actual.tokens_BNT, expected.tokens_BNT)
    np.testing.assert_allclose(
        actual.log_probabilities_BN, expected.log_probabilities_BN, atol=1e-5
    )
    is_filled_BN = np.isfinite(expected.log_probabilities_BN)
    assert is_filled_BN[:13].all() and not is_filled_BN[13:].any()


@pytest.mark.parametrize(
    ("beam_size", "finished_score", "expected"),
    [(5, -np.inf, 2), (9, -np.inf, 3), (5, -0.5, 1), (5, -0.1, 0)],
)
def test_pruning_compares_with_the_best_live_and_finished_hypotheses(
    beam_size, finished_score, expected
):
    requests = RequestBatch(SOURCE_BS[:1], np.array([9]))
    shape = SearchShape(9, beam_size)
    state = init_beam_state(create_predictor(150, 0), requests, np.zeros(1, int), shape)
    live_BK = np.log([[1, 0.13, 0.12, *[0.1] * (beam_size - 3)]]) - 5
    state = prune_hypotheses(
        state._replace(
            cache_indices=state.cache_indices._replace(positions_B=np.array([4])),
            live=state.live._replace(log_probabilities_BN=live_BK),
            finished=state.finished._replace(scores_BN=np.array([[finished_score]])),
        )
    )
    assert np.flatnonzero(np.isfinite(state.live.log_probabilities_BN)).tolist() == [
        *range(expected)
    ]
    assert state.is_active_B.tolist() == [expected > 0]
