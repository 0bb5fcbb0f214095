import numpy as np
import pytest
from scipy import stats

from morphnmt.evaluation.bootstrap import SAMPLE_COUNT, compute_confidence, compute_p_value

NORMAL_QUANTILES = stats.norm.ppf((np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT)


def create_system(values, test_set_deviation=0.0):
    """Returns `values` and their samples, whose error all seeds share."""
    values = np.array(values, np.float64)
    return values, values[:, None] + test_set_deviation * NORMAL_QUANTILES


@pytest.mark.parametrize("values", [[21.0, 21.4], [20.6, 21.2, 20.9, 21.0], [20.1, 19.9, 20.6]])
def test_without_test_set_error_statistics_are_those_of_welch_and_student(values):
    baseline = [20.0, 20.3, 19.8]
    actual = compute_p_value(*create_system(values), *create_system(baseline))
    expected = stats.ttest_ind(values, baseline, equal_var=False).pvalue
    assert actual == pytest.approx(expected, abs=0.002)
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    expected = (interval.high - interval.low) / 2
    assert compute_confidence(*create_system(values)) == pytest.approx(expected, rel=0.02)


def test_without_seed_error_p_value_is_that_of_the_test_set():
    actual = compute_p_value(*create_system([20.98] * 2, 0.5), *create_system([20] * 2))
    assert actual == pytest.approx(0.05, abs=0.002)


def test_single_run_is_assumed_to_vary_like_the_other_system():
    single, seeds = [21.0], [20.0, 20.3, 19.8]
    expected = stats.ttest_ind(single, seeds).pvalue
    for first, second in ((single, seeds), (seeds, single)):
        actual = compute_p_value(*create_system(first), *create_system(second))
        assert actual == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("seed_count", [2, 3])
def test_equal_systems_are_rarely_significant_although_single_seeds_often_are(seed_count):
    generator, trial_count = np.random.default_rng(0), 150
    false_positives = np.zeros(2)
    for _ in range(trial_count):
        seed_errors = generator.normal(0, 0.4, (2, seed_count))
        first = create_system(20 + seed_errors[0] + generator.normal(0, 0.2), 0.2)
        second = create_system(20 + seed_errors[1])
        first_seeds = (array[:1] for array in (*first, *second))
        p_values = compute_p_value(*first, *second), compute_p_value(*first_seeds)
        false_positives += np.less(p_values, 0.05)
    with_seeds, without_seeds = false_positives / trial_count
    assert with_seeds <= 0.05 and without_seeds > 0.4
