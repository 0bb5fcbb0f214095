"""Selects the subwords over which a train step normalizes its softmax.

The batch's own subwords are always selected. The others are a priority sample (Duffield et al.
2007), whose weights make the estimate of the normalizer unbiased.
"""

import math

import numpy as np

from morphnmt.formats.tokens import split_factors
from morphnmt.input_pipeline.packing import Batch
from morphnmt.ops.cross_entropy import SoftmaxSample

_IDS_PER_BATCH_TOKEN = 1.75
_MIN_SIZE = 4096
_SIZE_MULTIPLE = 512
_MAX_VOCAB_FRACTION = 2 / 3  # a larger sample saves too little
_SOURCE_WEIGHT = 1e30  # above any other priority, but below that of a label


class SoftmaxSampler:
    """Samples subwords by the square root of their `target_counts` in the training data."""

    def __init__(self, target_counts: np.ndarray) -> None:
        self._weights = np.sqrt(target_counts + 1.0)

    def draw_sample(self, batch: Batch, generator: np.random.Generator) -> SoftmaxSample | None:
        """Returns a sample whose size depends only on the batch's shape, or None for all ids."""
        vocab_size = len(self._weights)
        size = max(_MIN_SIZE, _IDS_PER_BATCH_TOKEN * batch.target.ids.size)
        size = _SIZE_MULTIPLE * math.ceil(size / _SIZE_MULTIPLE)
        if size > _MAX_VOCAB_FRACTION * vocab_size:
            return None
        weights = self._weights.copy()
        weights[split_factors(batch.source.ids, vocab_size)[0]] = _SOURCE_WEIGHT  # may be copied
        weights[split_factors(batch.target.ids, vocab_size)[0]] = np.inf
        priorities = weights / (1 - generator.random(vocab_size))
        ranked_ids = np.argpartition(-priorities, size)
        ids, threshold = np.sort(ranked_ids[:size]).astype(np.int32), priorities[ranked_ids[size]]
        log_weights = np.log(np.maximum(1, threshold / weights[ids])).astype(np.float32)
        return SoftmaxSample(ids, log_weights)
