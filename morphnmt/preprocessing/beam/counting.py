"""Sums counters across Beam workers, partitioned by key so that no worker sums them all."""

import itertools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import apache_beam as beam

PositionedCounts = dict[str, tuple[int, int]]
"""For each key, the position of its first occurrence in the corpus, and its count."""

_PARTITION_COUNT = 64
_CHUNK_OFFSET_BITS = 32


def partition_counts(
    counts: Counter[str], chunk_index: int
) -> Iterator[tuple[int, PositionedCounts]]:
    """Splits one chunk's `counts` by key hash, and yields each partition with its index."""
    partitions: dict[int, PositionedCounts] = defaultdict(dict)
    for position, (key, count) in enumerate(counts.items(), chunk_index << _CHUNK_OFFSET_BITS):
        # The built-in `hash` differs between processes.
        partitions[zlib.crc32(key.encode()) % _PARTITION_COUNT][key] = position, count
    return iter(partitions.items())


class SumCounts(beam.CombineFn):
    """Sums each key's counts, and keeps its minimum position."""

    def create_accumulator(self) -> PositionedCounts:
        return {}

    def add_input(self, total: PositionedCounts, counts: PositionedCounts) -> PositionedCounts:
        for key, entry in counts.items():
            if previous := total.get(key):
                entry = min(previous[0], entry[0]), previous[1] + entry[1]
            total[key] = entry
        return total

    def merge_accumulators(self, accumulators: Iterable[PositionedCounts]) -> PositionedCounts:
        total: PositionedCounts = {}
        for counts in accumulators:
            self.add_input(total, counts)
        return total

    def extract_output(self, total: PositionedCounts) -> PositionedCounts:
        return total


def merge_partitions(partitions: Iterable[PositionedCounts]) -> Counter[str]:
    """Returns one counter in order of first occurrence, which breaks ties between equal counts."""
    items = itertools.chain.from_iterable(partition.items() for partition in partitions)
    return Counter({key: count for key, (_, count) in sorted(items, key=lambda item: item[1][0])})
