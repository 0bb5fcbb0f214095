"""The functions that Beam's workers run.

Arguments and results reach them as keys in the `ObjectStore`, so that vocabularies and the weights
of analyzers do not exceed a runner's limits on the size of an element and of the job's graph.
"""

import functools
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphnmt.formats.manifests import ShardInfo
from morphnmt.formats.sequences import SequencePairs
from morphnmt.preprocessing.beam import counting
from morphnmt.preprocessing.beam.store import ObjectStore
from morphnmt.preprocessing.chunks import Chunk, apply_transforms
from morphnmt.preprocessing.corpus_runner import Deferred

ChunkPartition = tuple[int, SequencePairs]
"""A chunk's index, and its pairs for one bucket."""
WrittenShard = tuple[int, str, ShardInfo]
"""A shard's bucket index, the store key of its file, and its manifest entry."""

# Runners call steps from many threads, but stages and analyzers are not thread-safe.
_STAGE_LOCK = threading.Lock()
# Reusing stages across bundles preserves their token caches, and a tagger's parsed analyzer.
_load_cached = functools.lru_cache(maxsize=16)(ObjectStore.load)


@dataclass(frozen=True)
class StepOutput(Deferred[Any]):
    """A placeholder for the result of a step, by its index among the job's outputs."""

    index: int


def replace_outputs(tree: Any, get_value: Callable[[StepOutput], object]) -> Any:
    """Returns a copy of nested lists, tuples and dicts, with each `StepOutput` replaced."""
    if isinstance(tree, StepOutput):
        return get_value(tree)
    if type(tree) is dict:
        return {key: replace_outputs(child, get_value) for key, child in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(replace_outputs(child, get_value) for child in tree)
    return tree


@dataclass(frozen=True)
class StepArguments:
    """The store key of a step's arguments, and their placeholders in the order of side inputs."""

    tree_key: str
    outputs: Sequence[StepOutput]

    def resolve(self, keys: Sequence[str], load: Callable[[str], object]) -> Any:
        """Returns the arguments with `outputs[i]` replaced by `load(keys[i])`."""
        tree = load(self.tree_key)
        return replace_outputs(tree, lambda output: load(keys[self.outputs.index(output)]))


def list_indices(count: int) -> Iterable[int]:
    """Returns `range(count)`."""
    return range(count)


def load_chunk(index: int, store: ObjectStore, key_prefix: str) -> Chunk:
    """Returns the chunk `index` that the launcher uploaded."""
    return store.load(f"{key_prefix}{index}")


def transform_chunk(
    chunk: Chunk, store: ObjectStore, transforms: StepArguments, *keys: Any
) -> Chunk:
    """Returns `chunk` after `transforms`."""
    with _STAGE_LOCK, store.record_user_error():
        load = functools.partial(_load_cached, store)
        return apply_transforms(chunk, transforms.resolve(keys, load))


def call_function(_impulse: bytes, store: ObjectStore, call: StepArguments, *keys: Any) -> str:
    """Runs `call`, a function and its arguments, and returns the store key of the result."""
    function, arguments = call.resolve(keys, store.load)
    with _STAGE_LOCK, store.record_user_error():
        return store.save(function(*arguments))


def compute_counts(
    chunk: Chunk, count_chunk: Callable[[Chunk], Counter[str]]
) -> Iterator[tuple[int, Any]]:
    """Yields the partitions of `count_chunk(chunk)`, each with its index."""
    return counting.partition_counts(count_chunk(chunk), chunk.index)


def merge_counts(keys: Iterable[str], store: ObjectStore) -> str:
    """Merges the partitions stored under `keys`, and returns the store key of the counter."""
    return store.save(counting.merge_partitions(map(store.load, keys)))


def save_part(
    chunk: Chunk, store: ObjectStore, serialize_chunk: Callable[[Chunk], bytes]
) -> list[tuple[int, str]]:
    """Returns the index of `chunk` and the store key of its bytes, unless they are empty."""
    part = serialize_chunk(chunk)
    return [(chunk.index, store.save(part))] if part else []


def partition_chunk(
    chunk: Chunk, store: ObjectStore, writer_key: str
) -> list[tuple[int, ChunkPartition]]:
    """Returns the partitions of `chunk`, each with the index of its bucket."""
    with _STAGE_LOCK:
        partitions = _load_cached(store, writer_key).partition_chunk(chunk)
        return [(bucket_index, (chunk.index, pairs)) for bucket_index, pairs in partitions]


def write_shard(
    bucket: tuple[int, Iterable[ChunkPartition]],
    store: ObjectStore,
    writer_key: str,
    bucket_indices: Sequence[int],
) -> WrittenShard:
    """Writes `bucket` to `store` as a shard. `bucket_indices` lists the non-empty buckets."""
    bucket_index, partitions = bucket
    with _STAGE_LOCK, store.record_user_error(), tempfile.TemporaryDirectory() as directory:
        partitions = sorted(partitions, key=lambda partition: partition[0])
        shard = _load_cached(store, writer_key).write_shard(
            SequencePairs.concatenate([pairs for _, pairs in partitions]),
            sorted(bucket_indices).index(bucket_index),
            len(bucket_indices),
            Path(directory),
        )
        return bucket_index, store.upload_file(Path(directory, shard.file)), shard


def list_shards(written_shards: Iterable[WrittenShard]) -> list[ShardInfo]:
    """Returns the manifest entries in shard order."""
    return [shard for _, _, shard in sorted(written_shards)]
