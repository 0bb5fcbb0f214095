"""sacreBLEU's paired bootstrap, and its extension to systems that have several seeds.

A system's `values` has the score of each seed. Its `samples` has the shape [seed, sample], and
holds the scores on resampled test sets, which are the same for all systems.
"""

import os
from collections.abc import Callable

import numpy as np
from sacrebleu.significance import estimate_ci

from morphnmt.formats.results import SIGNIFICANCE_LEVEL

SAMPLE_COUNT = 1000

_QUANTILE_COUNT = 1000


def get_bootstrap_seed() -> int | None:
    """Returns sacreBLEU's seed, which its environment variable overrides."""
    seed = os.environ.get("SACREBLEU_SEED", "12345")
    return None if seed.lower() == "none" else int(seed)


def resample_scores(
    compute_score: Callable[[np.ndarray], float], statistics: np.ndarray, seed: int | None
) -> np.ndarray:
    """Returns scores with shape [system, sample], for `statistics` [segment, system, statistic]."""
    segment_count, system_count, _ = statistics.shape
    # sacreBLEU also sums and scores in float32.
    rows = statistics.reshape(segment_count, -1).astype(np.float32, copy=False)
    generator = np.random.default_rng(seed)
    scores: list[list[float]] = [[] for _ in range(system_count)]
    for _ in range(SAMPLE_COUNT):
        indices = generator.choice(segment_count, segment_count)
        weights = np.bincount(indices, minlength=segment_count).astype(np.float32)
        totals = np.einsum("i,ij->j", weights, rows).reshape(system_count, -1)
        for system_scores, total in zip(scores, totals, strict=True):
            system_scores.append(compute_score(total))
    return np.array(scores)


def compute_confidence(values: np.ndarray, samples: np.ndarray) -> float:
    """Returns the half-width of the 95 % confidence interval of the mean of `values`."""
    if len(values) == 1:
        return float(estimate_ci(samples[0])[1])
    errors = _combine_errors(
        samples.mean(axis=0), values.var(ddof=1) / len(values), len(values) - 1
    )
    return float(np.quantile(errors, 1 - SIGNIFICANCE_LEVEL))


def compute_p_value(
    values: np.ndarray,
    samples: np.ndarray,
    baseline_values: np.ndarray,
    baseline_samples: np.ndarray,
) -> float:
    """Returns the two-sided p-value of the difference between the two systems' mean scores."""
    difference = abs(values.mean() - baseline_values.mean())
    if not difference:  # sacreBLEU returns its minimum p-value for systems that always tie
        return 1.0
    differences = samples.mean(axis=0) - baseline_samples.mean(axis=0)
    if len(values) == len(baseline_values) == 1:
        errors = np.abs(differences) - np.abs(differences).mean()
    else:
        errors = _combine_errors(differences, *_estimate_seed_variance(values, baseline_values))
    extreme_count = np.count_nonzero(errors > difference) * SAMPLE_COUNT / errors.size
    return float((extreme_count + 1) / (SAMPLE_COUNT + 1))


def _estimate_seed_variance(*values_by_system: np.ndarray) -> tuple[float, float]:
    """Returns the variance of the difference of two means, and its degrees of freedom (Welch).

    A system with one seed is assumed to vary as much as the other one.
    """
    counts = np.array([len(values) for values in values_by_system])
    if counts.min() == 1:
        values = values_by_system[counts.argmax()]
        return values.var(ddof=1) * (1 / counts).sum(), len(values) - 1
    variances = np.array([values.var(ddof=1) for values in values_by_system]) / counts
    if not (variance := variances.sum()):
        return 0, 1
    return variance, variance**2 / (variances**2 / (counts - 1)).sum()


def _combine_errors(
    samples: np.ndarray, seed_variance: float, degrees_of_freedom: float
) -> np.ndarray:
    """Returns the absolute sum of each test set error in `samples` and each quantile of the seeds'.

    The seeds' error follows Student's t. Resampling a few seeds instead would underestimate it.
    """
    from scipy.special import stdtrit  # slow to import, and rarely needed by `evaluate`

    probabilities = (np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT
    seed_errors = np.sqrt(seed_variance) * stdtrit(degrees_of_freedom, probabilities)
    return np.abs(np.add.outer(samples - samples.mean(), seed_errors))
