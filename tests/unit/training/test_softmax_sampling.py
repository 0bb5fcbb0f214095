import numpy as np
import pytest

from morphnmt.input_pipeline.packing import Batch, PackedSequences
from morphnmt.training.softmax_sampling import SoftmaxSampler

VOCAB_SIZE = 12_000
COUNTS = 100_000 // np.arange(1, VOCAB_SIZE + 1)


def create_batch(source_ids, target_ids):
    return Batch(*(PackedSequences(*[ids.reshape(-1, 50)] * 3) for ids in (source_ids, target_ids)))


@pytest.mark.parametrize(("token_count", "expected_size"), [(100, 4096), (4000, 7168)])
def test_sample_has_the_subwords_of_all_labels_without_a_weight(token_count, expected_size):
    labels = np.arange(VOCAB_SIZE - token_count, VOCAB_SIZE)
    batch = create_batch(labels - token_count, labels + 3 * VOCAB_SIZE)  # with a tag
    sample = SoftmaxSampler(COUNTS).draw_sample(batch, np.random.default_rng(0))
    assert len(set(sample.ids_K)) == len(sample.ids_K) == expected_size
    np.testing.assert_array_equal(sample.ids_K[-token_count:], labels)
    assert not sample.log_weights_K[-token_count:].any() and np.isfinite(sample.log_weights_K).all()


def test_weighted_sample_estimates_the_normalizer_without_bias():
    generator, sampler = np.random.default_rng(0), SoftmaxSampler(COUNTS)
    batch, exponentials = create_batch(np.arange(100), np.arange(100)), generator.random(VOCAB_SIZE)
    samples = [sampler.draw_sample(batch, generator) for _ in range(100)]
    estimates = [exponentials[ids] @ np.exp(log_weights) for ids, log_weights in samples]
    assert np.mean(estimates) == pytest.approx(exponentials.sum(), rel=0.005)


def test_small_vocabulary_is_not_sampled():
    batch = create_batch(np.arange(100), np.arange(100))
    assert SoftmaxSampler(COUNTS[:6000]).draw_sample(batch, np.random.default_rng(0)) is None
