"""Reads a data directory for training."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from morphnmt.errors import UserError
from morphnmt.formats.layout import (
    DEV_RECORDS_FILE,
    DEV_SOURCE_FILE,
    DEV_TARGET_FILE,
    TARGET_WORDS_FILE,
)
from morphnmt.formats.manifests import CorpusStatistics, DataManifest, ShardInfo, read_manifest
from morphnmt.formats.records import parse_record
from morphnmt.formats.sequences import SequencePairs
from morphnmt.formats.tfrecords import read_records
from morphnmt.pipeline.dev_set import DevSet
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.storage.files import compute_fingerprint, read_json
from morphnmt.text.lines import read_parallel


@dataclass(frozen=True)
class DataDirectory:
    """An opened data directory, whose shards are read on demand."""

    path: Path
    pipeline: Pipeline
    shards: list[ShardInfo]
    dev_text: list[tuple[str, str]]

    @classmethod
    def open(cls, path: Path) -> "DataDirectory":
        """Reads the manifest, pipeline and dev text in `path`, and checks each shard's size."""
        shards = read_manifest(path, DataManifest).shards
        for shard in shards:  # detects a truncated shard before training starts
            if (byte_count := (path / shard.file).stat().st_size) != shard.byte_count:
                raise UserError(
                    f"{path / shard.file} is corrupt: it has {byte_count} bytes instead of "
                    f"{shard.byte_count}; prepare the data again"
                )
        dev_text = list(read_parallel(path / DEV_SOURCE_FILE, path / DEV_TARGET_FILE))
        return cls(path, Pipeline.load(path), shards, dev_text)

    @property
    def fingerprint(self) -> str:
        """A hash of the shards' checksums."""
        return compute_fingerprint([shard.sha256 for shard in self.shards])

    @property
    def shard_sizes(self) -> list[int]:
        """The number of pairs in each shard."""
        return [shard.pair_count for shard in self.shards]

    @property
    def max_length(self) -> int:
        """The maximum length of a source or target, including EOS."""
        return max(max(shard.max_source_length, shard.max_target_length) for shard in self.shards)

    @property
    def length_histogram(self) -> Counter[int]:
        """The sum of the shards' histograms, which is empty before format 4."""
        return sum((Counter(dict(shard.length_histogram)) for shard in self.shards), Counter())

    @property
    def statistics(self) -> CorpusStatistics:
        """The statistics of the training pairs, aggregated over the shards."""

        def sum_field(name: str) -> int:
            return sum(getattr(shard, name) for shard in self.shards)

        return CorpusStatistics(
            max_source_length=max(shard.max_source_length for shard in self.shards),
            source_length_p99=max(shard.source_length_p99 for shard in self.shards),
            length_ratio=sum_field("target_token_count") / sum_field("source_token_count"),
            lowercase_fraction=sum_field("lowercase_source_count") / sum_field("pair_count"),
        )

    def read_shard(self, index: int) -> SequencePairs:
        """Returns the pairs in the shard `index`."""
        return read_records(self.path / self.shards[index].file, self.shards[index].pair_count)

    def read_dev_set(self) -> DevSet:
        """Returns the dev pairs, as text and as ids."""
        return DevSet(self.dev_text, read_records(self.path / DEV_RECORDS_FILE, len(self.dev_text)))

    def read_target_words(self) -> Counter[str]:
        """Returns the count of each lowercased word in the training targets."""
        path = self.path / TARGET_WORDS_FILE
        return Counter(parse_record(read_json(path), dict[str, int], path))
