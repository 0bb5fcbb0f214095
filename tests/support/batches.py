"""Converts between token lists, `SequencePairs` and packed batches, and generates random shards."""

import itertools
from collections import Counter

import numpy as np

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.input_pipeline.batches import LoaderPosition


def to_sequence_pairs(pairs):
    """Returns pairs of id lists as `SequencePairs`, with EOS appended."""
    return SequencePairs(*(TokenSequences.from_lists(side) for side in zip(*pairs, strict=True)))


def to_tuples(pairs):
    """Returns `SequencePairs` as a list of hashable pairs."""
    return list(zip(map(tuple, pairs.source), map(tuple, pairs.target), strict=True))


def unpack_batch(batch):
    """Returns the pairs in `batch` row by row, after checking the positions of each segment."""
    pairs = []
    for row_index in range(batch.row_count):
        for segment_id in range(1, batch.target.segment_ids[row_index].max() + 1):
            pair = []
            for side in batch:
                mask = side.segment_ids[row_index] == segment_id
                assert side.positions[row_index][mask].tolist() == list(range(mask.sum()))
                pair.append(tuple(side.ids[row_index][mask].tolist()))
            pairs.append(tuple(pair))
    return pairs


def take_batches(loader, count, position=None):
    """Returns the next `count` batches of `loader` unpacked, each with its position."""
    batches = itertools.islice(loader.iterate_from(position or LoaderPosition()), count)
    return [(unpack_batch(batch), next_position) for batch, next_position in batches]


class RandomDataset:
    """A `ShardedDataset` of random ids. Each shard has one pair of each of `long_lengths`."""

    def __init__(self, shard_sizes=(200, 150, 250), seed=0, long_lengths=()):
        self.shard_sizes, self.seed, self.long_lengths = shard_sizes, seed, long_lengths
        self.max_length = max([20, *long_lengths])
        pairs = SequencePairs.concatenate(list(map(self.read_shard, range(len(shard_sizes)))))
        self.length_histogram = dict(pairs.compute_length_histogram())

    def read_shard(self, index):
        rng = np.random.default_rng([self.seed, index])
        lengths = rng.integers(2, 20, (self.shard_sizes[index], 2))
        for pair_index, length in enumerate(self.long_lengths):
            lengths[pair_index, pair_index % 2] = length - 1
        return to_sequence_pairs(
            [[rng.integers(3, 99, length).tolist() for length in pair] for pair in lengths]
        )

    def count_pairs(self):
        shards = map(self.read_shard, range(len(self.shard_sizes)))
        return Counter(pair for shard in shards for pair in to_tuples(shard))
