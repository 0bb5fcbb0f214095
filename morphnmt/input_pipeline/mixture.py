"""Weighted mixtures of datasets, read in windows of bounded size."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from morphnmt.formats.sequences import SequencePairs, get_start_offsets

_MIN_WINDOW_SIZE = 10_000


class ShardedDataset(Protocol):
    """Sequence pairs that are read one shard at a time."""

    @property
    def shard_sizes(self) -> Sequence[int]:
        """The number of pairs in each shard."""

    @property
    def max_length(self) -> int:
        """The maximum length of a source or target, including EOS."""

    @property
    def length_histogram(self) -> Mapping[int, int]:
        """The number of pairs by an upper bound on their longer side. Empty if unknown."""

    def read_shard(self, index: int) -> SequencePairs:
        """Returns the pairs in the shard `index`."""


class Mixture:
    """Combines `datasets`, with `datasets[i]` repeated `weights[i]` times per epoch.

    An epoch is split into windows of about one shard, each with an equal fraction of every dataset.
    """

    def __init__(self, datasets: Sequence[ShardedDataset], weights: Sequence[float]) -> None:
        self._datasets = [
            _WeightedDataset(dataset, weight)
            for dataset, weight in zip(datasets, weights, strict=True)
        ]
        self.length_histogram = _merge_length_histograms(datasets, weights)
        self.pairs_per_epoch = sum(dataset.pairs_per_epoch for dataset in self._datasets)
        window_size = max(_MIN_WINDOW_SIZE, *(max(dataset.shard_sizes) for dataset in datasets))
        self.window_count = math.ceil(self.pairs_per_epoch / window_size)

    def read_window(self, epoch: int, window_index: int) -> SequencePairs:
        """Returns the unshuffled pairs of window `window_index` in `epoch`."""
        slices: list[SequencePairs] = []
        for dataset in self._datasets:
            slices += dataset.read_slices(epoch, window_index, self.window_count)
        return SequencePairs.concatenate(slices)

    def read_sample(self, max_pair_count: int) -> SequencePairs:
        """Returns the first epoch, or at most `max_pair_count` evenly spaced pairs of its start."""
        window_count = math.ceil(self.window_count * min(1, max_pair_count / self.pairs_per_epoch))
        pairs = SequencePairs.concatenate([self.read_window(0, x) for x in range(window_count)])
        pair_count = min(max_pair_count, len(pairs))
        return pairs.take(np.arange(pair_count) * len(pairs) // pair_count)


def _merge_length_histograms(
    datasets: Sequence[ShardedDataset], weights: Sequence[float]
) -> dict[int, float]:
    """Returns the pairs per epoch by an upper bound on their length. The highest one is exact.

    All pairs of unknown length share one bound, so that they alone never get several row lengths.
    """
    max_length = max(dataset.max_length for dataset in datasets)
    unknown_length = max((x.max_length for x in datasets if not x.length_histogram), default=0)
    merged: dict[int, float] = defaultdict(float)
    for dataset, weight in zip(datasets, weights, strict=True):
        histogram = dataset.length_histogram or {unknown_length: sum(dataset.shard_sizes)}
        for length, pair_count in histogram.items():
            merged[min(length, max_length)] += weight * pair_count
    return dict(merged)


class _WeightedDataset:
    """Cycles through `dataset` across epochs, so that a weight below 1 still reaches every pair."""

    def __init__(self, dataset: ShardedDataset, weight: float) -> None:
        self._shard_sizes = np.array(dataset.shard_sizes)
        self._read_shard = functools.lru_cache(maxsize=1)(dataset.read_shard)
        self.pairs_per_epoch = max(1, round(weight * sum(dataset.shard_sizes)))

    def read_slices(
        self, epoch: int, window_index: int, window_count: int
    ) -> Iterator[SequencePairs]:
        """Yields this dataset's pairs in the window, one slice per shard."""
        start = self.pairs_per_epoch * window_index // window_count
        end = self.pairs_per_epoch * (window_index + 1) // window_count
        indices = (np.arange(start, end) + epoch * self.pairs_per_epoch) % self._shard_sizes.sum()
        shard_offsets = get_start_offsets(self._shard_sizes)
        shard_indices = np.searchsorted(shard_offsets, indices, side="right") - 1
        for shard_index in np.unique(shard_indices).tolist():
            indices_in_shard = indices[shard_indices == shard_index] - shard_offsets[shard_index]
            yield self._read_shard(shard_index).take(indices_in_shard)
