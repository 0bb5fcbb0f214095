"""N-best lists of lines with several parts."""

import itertools

import numpy as np

from morphnmt.inference.frontend.hypotheses import select_n_best
from morphnmt.inference.requests import Candidate


def test_n_best_combinations_equal_exhaustive_search():
    rng = np.random.default_rng(0)
    candidates_by_part = [
        [Candidate((rank,), 0.0, -cost) for rank, cost in enumerate(sorted(rng.random(count)))]
        for count in (6, 1, 3, 8)
    ]
    combinations = itertools.product(*candidates_by_part)
    expected = sorted(combinations, key=lambda parts: -sum(part.score for part in parts))
    assert select_n_best(candidates_by_part, 5) == [
        [part.ids[0] for part in parts] for parts in expected[:5]
    ]


def test_empty_line_has_one_empty_combination():
    assert select_n_best([], 5) == [[]]
