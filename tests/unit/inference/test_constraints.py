"""Beam search with lexical constraints on random models, against exhaustive search."""

import itertools

import numpy as np
import pytest

from morphnmt.formats.tokens import EOS_ID, PAD_ID, join_factors, split_factors
from morphnmt.inference.automaton import Automata, AutomatonCompiler
from morphnmt.inference.beam_search import RequestBatch, SearchShape

from support.search import create_predictor, create_scorer, run_search

SOURCE = [3, 4, 5]


def search_constrained(model, compiler, all_constraints, max_length, shape):
    """Returns each request's hypotheses without EOS, and their log-probabilities."""
    automata = Automata.allocate(len(all_constraints), 32)
    for row, constraints in enumerate(all_constraints):
        compiler.write_automaton(constraints, automata, row)
    sources = np.tile([*SOURCE, EOS_ID], (len(all_constraints), 1))
    requests = RequestBatch(sources, np.full(len(sources), max_length), automata=automata)
    tokens_BNT, log_probabilities_BN, _ = run_search(model, requests, shape)
    hypotheses = [[tuple(x[x > EOS_ID].tolist()) for x in row] for row in tokens_BNT]
    return hypotheses, log_probabilities_BN


def has_constraints(tokens, constraints, is_inner=lambda token: False):
    """Returns whether `tokens` has all `constraints` as whole words, without overlap."""
    if not constraints:
        return True
    for form, start in itertools.product(constraints[0], range(len(tokens))):
        end = start + len(form)
        is_word = tokens[start:end] == form and not any(map(is_inner, tokens[end : end + 1]))
        other_tokens = (*tokens[:start], PAD_ID, *tokens[end:])
        if is_word and has_constraints(other_tokens, constraints[1:], is_inner):
            return True
    return False


@pytest.mark.parametrize(
    ("tag_count", "constraints", "max_length"),
    [
        (0, (((3, 5), (4, 5)), ((4,),)), 5),
        (2, (((4, 5 + 6), (4, 5 + 12)),), 4),
    ],
    ids=["two_constraints", "choice_of_tags"],
)
def test_wide_beam_finds_every_permitted_target_with_its_probability(
    tag_count, constraints, max_length
):
    model = create_predictor(6, 1, tag_count, inner_ids=(5,))
    tokens = [join_factors(x, tag, 6) for x in (3, 4, 5) for tag in range(1 + tag_count)]
    targets = [
        target
        for length in range(1, max_length)
        for target in itertools.product(tokens, repeat=length)
        if has_constraints(target, constraints, lambda x: split_factors(x, 6)[0] == 5)
    ]
    scores = create_scorer(model, len(targets))(SOURCE, [[*x, EOS_ID] for x in targets])
    compiler = AutomatonCompiler(6, bool(tag_count), right_to_left=False)
    shape = SearchShape(max_length, beam_size=100, n_best=100)
    hypotheses, log_probabilities = search_constrained(
        model, compiler, [constraints], max_length, shape
    )
    actual = {x: y for x, y in zip(hypotheses[0], log_probabilities[0], strict=True) if x}
    assert actual == pytest.approx(dict(zip(targets, scores, strict=True)), abs=1e-4)


def test_narrow_beam_meets_all_constraints_whatever_the_other_requests():
    model, rng = (
        create_predictor(150, 0, inner_ids=tuple(range(100, 150))),
        np.random.default_rng(0),
    )

    def sample_constraint():
        first_id, inner_ids = rng.integers(3, 100), rng.integers(100, 150, 2).tolist()
        return tuple((int(first_id), *inner_ids[:length]) for length in range(rng.integers(1, 4)))

    requests = []
    for _ in range(12):
        first, second = sample_constraint(), sample_constraint()
        requests.append((first, second, first)[: rng.integers(1, 4)])
    compiler = AutomatonCompiler(150, is_factored=False, right_to_left=False)
    # Three constraints can fill the maximum length.
    expected, _ = search_constrained(model, compiler, requests, 10, SearchShape(10, 3, 2))
    shape = SearchShape(10, 3, 2, row_count=6, admission_size=2)
    assert search_constrained(model, compiler, requests, 10, shape)[0] == expected
    for constraints, hypotheses in zip(requests, expected, strict=True):
        assert hypotheses[0]
        for tokens in filter(None, hypotheses):
            assert has_constraints(tokens, constraints, lambda token: token >= 100)


def test_surplus_occurrence_lowers_the_score_but_not_the_probability():
    automata = Automata.allocate(1, 8)
    AutomatonCompiler(6, False, False).write_automaton([((3, 5),)], automata, 0)
    requests = RequestBatch(np.array([[*SOURCE, EOS_ID]]), np.array([5]), automata=automata)
    model, shape = create_predictor(6, 1, inner_ids=(5,)), SearchShape(5, 100, 100)
    (tokens_NT,), (log_probabilities_N,), (scores_N,) = run_search(model, requests, shape)
    offsets = {
        tuple(tokens): score * 5 - log_probability
        for tokens, log_probability, score in zip(
            tokens_NT.tolist()[::-1], log_probabilities_N[::-1], scores_N[::-1], strict=True
        )
        if tokens[:2] == [3, 5] and tokens[-1] == EOS_ID
    }
    assert offsets[3, 5, 3, 4, EOS_ID] == pytest.approx(offsets[3, 5, 4, 4, EOS_ID], abs=1e-3)
    assert offsets[3, 5, 3, 5, EOS_ID] < offsets[3, 5, 4, 4, EOS_ID] - 4


def test_forms_share_the_edges_of_common_prefixes_and_suffixes():
    forms = tuple((first, 7, 8, last) for first in range(10, 15) for last in range(20, 24))
    assert AutomatonCompiler(30, False, False).count_edges([forms, forms]) == 5 + 2 + 4
