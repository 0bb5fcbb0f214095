from collections import Counter

import numpy as np

from morphnmt.input_pipeline.mixture import Mixture

from support.batches import RandomDataset, to_tuples


def test_each_window_has_each_dataset_in_proportion_to_weight(monkeypatch):
    monkeypatch.setattr("morphnmt.input_pipeline.mixture._MIN_WINDOW_SIZE", 1)
    datasets = RandomDataset(), RandomDataset([12], seed=1), RandomDataset([100, 140], seed=2)
    mixture = Mixture(datasets, [1, 10, 0.25])
    assert (mixture.pairs_per_epoch, mixture.window_count) == (780, 4)
    pairs_by_dataset, read_counts = [dataset.count_pairs() for dataset in datasets], Counter()
    for epoch, window_index in np.ndindex(4, 4):
        window = to_tuples(mixture.read_window(epoch, window_index))
        counts = [sum(pair in pairs for pair in window) for pairs in pairs_by_dataset]
        assert counts == [150, 30, 15]
        read_counts.update(window)
    assert [{read_counts[pair] for pair in pairs} for pairs in pairs_by_dataset] == [{4}, {40}, {1}]


def test_length_histogram_is_weighted_and_has_one_bound_for_unknown_lengths():
    datasets = [RandomDataset([10], long_lengths=[length] * 10) for length in (301, 50, 90)]
    datasets[1].length_histogram = datasets[2].length_histogram = {}
    assert Mixture(datasets, [0.5, 1, 2]).length_histogram == {301: 5, 90: 30}
