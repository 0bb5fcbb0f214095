"""Shuffles a corpus into TFRecord shards."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from morphnmt.formats.manifests import ShardInfo
from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.formats.tfrecords import write_records
from morphnmt.preprocessing.chunks import Chunk
from morphnmt.settings import NonNegativeInt, Settings
from morphnmt.text.subwords import Subwords
from morphnmt.text.truecaser import KEEP_CASE


@dataclass(frozen=True)
class Sharding(Settings):
    """The mean size of a shard, and the seed of the shuffle."""

    pairs_per_shard: Annotated[int, Meta(ge=1, le=10_000_000)] = 100_000
    seed: NonNegativeInt = 0


@dataclass(frozen=True)
class ShardWriter:
    """Assigns each pair to a random bucket and shuffles each bucket, which is a uniform shuffle.

    Each non-empty bucket becomes one shard.
    """

    subwords: Subwords
    sharding: Sharding
    pair_count: int

    @property
    def bucket_count(self) -> int:
        """The number of buckets, including any that stay empty."""
        return math.ceil(self.pair_count / self.sharding.pairs_per_shard)

    def partition_chunk(self, chunk: Chunk) -> Iterator[tuple[int, SequencePairs]]:
        """Yields the index of each bucket that gets pairs of `chunk`, and those pairs as ids."""
        sides = (chunk.source, chunk.target)
        pairs = SequencePairs(
            *(TokenSequences.from_lists(list(map(self.subwords.to_ids, side))) for side in sides)
        )
        rng = np.random.default_rng([self.sharding.seed, 0, chunk.index])
        bucket_indices = rng.integers(self.bucket_count, size=len(pairs))
        for bucket_index in np.unique(bucket_indices):
            yield int(bucket_index), pairs.take(np.flatnonzero(bucket_indices == bucket_index))

    def write_shard(
        self, pairs: SequencePairs, shard_index: int, shard_count: int, directory: Path
    ) -> ShardInfo:
        """Shuffles one bucket's `pairs`, which must be in chunk order, into a TFRecord file."""
        path = directory / f"train-{shard_index:05}-of-{shard_count:05}.tfrecord"
        order = np.random.default_rng([self.sharding.seed, 1, shard_index]).permutation(len(pairs))
        write_records(path, pairs.take(order))
        return _compute_shard_info(path, pairs, self.subwords)


def _compute_shard_info(path: Path, pairs: SequencePairs, subwords: Subwords) -> ShardInfo:
    keep_case_id = subwords.get_marker_id(KEEP_CASE)
    content = path.read_bytes()
    return ShardInfo(
        file=path.name,
        pair_count=len(pairs),
        source_token_count=len(pairs.source.ids),
        target_token_count=len(pairs.target.ids),
        max_source_length=int(pairs.source.lengths.max()),
        max_target_length=int(pairs.target.lengths.max()),
        source_length_p99=int(np.quantile(pairs.source.lengths, 0.99, method="higher")),
        length_histogram=pairs.compute_length_histogram(),
        lowercase_source_count=int(np.count_nonzero(pairs.source.ids == keep_case_id)),
        byte_count=len(content),
        sha256=hashlib.sha256(content).hexdigest(),
    )
