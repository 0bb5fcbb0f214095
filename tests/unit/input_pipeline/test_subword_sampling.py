from collections import Counter

import numpy as np
import pytest

from morphnmt.input_pipeline.batches import Batching, BatchLoader
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.input_pipeline.mixture import Mixture
from morphnmt.input_pipeline.subword_sampling import SubwordSampler

from support.batches import take_batches, to_sequence_pairs, to_tuples


@pytest.fixture(scope="module")
def unigram_data(data_dirs):
    return DataDirectory.open(data_dirs["unigram"])


def test_sampling_differs_by_epoch_and_is_reproducible_and_lossless(unigram_data):
    subwords = unigram_data.pipeline.subwords

    def sample_two_epochs():
        sampler = SubwordSampler(subwords, candidate_count=8, alpha=0.1)
        # One batch holds a whole epoch.
        loader = BatchLoader(Mixture([unigram_data], [1]), Batching(tokens=10**5), 0, [sampler])
        return [Counter(pairs) for pairs, _ in take_batches(loader, 2)]

    def decode_pairs(pairs):
        return Counter(tuple(map(subwords.from_ids, pair)) for pair in pairs.elements())

    stored_pairs = Counter(to_tuples(unigram_data.read_shard(0)))
    first_epoch, second_epoch = sample_two_epochs()
    assert [first_epoch, second_epoch] == sample_two_epochs()
    assert stored_pairs != first_epoch != second_epoch
    assert decode_pairs(first_epoch) == decode_pairs(second_epoch) == decode_pairs(stored_pairs)


def test_sampling_follows_unigram_distribution_and_never_splits_markers(unigram_data):
    subwords = unigram_data.pipeline.subwords
    pairs = to_sequence_pairs([(subwords.to_ids("Hunde"), subwords.to_ids("#keep @-@ 😀"))] * 4000)
    sampled_pairs = SubwordSampler(subwords, 4, alpha=0.1)(pairs, 99, np.random.default_rng(0))
    assert list(sampled_pairs.target) == list(pairs.target)
    counts = Counter(map(tuple, sampled_pairs.source))
    assert len(counts) == 4
    weights = np.exp([0.1 * sum(subwords.scores[index] for index in ids) for ids in counts])
    frequencies = np.array(list(counts.values())) / 4000
    np.testing.assert_allclose(frequencies, weights / weights.sum(), atol=0.03)


def test_sampled_sequences_do_not_exceed_max_length(unigram_data):
    subwords = unigram_data.pipeline.subwords
    pairs = to_sequence_pairs([(subwords.to_ids("Hunde"),) * 2] * 100)
    sampler, max_length = SubwordSampler(subwords, 4, alpha=0.0), pairs.lengths.max()
    assert sampler(pairs, 99, np.random.default_rng(0)).lengths.max() > max_length
    assert sampler(pairs, max_length, np.random.default_rng(0)).lengths.max() == max_length
