"""A `CorpusRunner` for one machine, which keeps chunks on disk and uses a process pool."""

import contextlib
import functools
import operator
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from tqdm import tqdm

from morphnmt.formats.manifests import ShardInfo
from morphnmt.formats.sequences import SequencePairs
from morphnmt.morphology.tagging import Tagger
from morphnmt.preprocessing.chunks import Chunk, ChunkTransform, apply_transforms
from morphnmt.preprocessing.corpus_runner import CorpusRunner, MaybeDeferred, Result
from morphnmt.preprocessing.shards import ShardWriter
from morphnmt.preprocessing.workers import WorkerPool


@contextlib.contextmanager
def open_local_runner(
    worker_count: int, chunks: Iterator[Chunk], staging_directory: Path
) -> Iterator[CorpusRunner]:
    """Yields a runner for `chunks`. With `worker_count` bound, this is a `RunnerFactory`."""
    with (
        tempfile.TemporaryDirectory(dir=staging_directory) as scratch_directory,
        contextlib.closing(WorkerPool(worker_count, import_main_module=False)) as pool,
    ):
        yield _LocalRunner(chunks, _Resources(staging_directory, Path(scratch_directory), pool))


@dataclass(frozen=True)
class _Resources:
    """The directories and workers shared by the runners of a corpus and its monolingual text."""

    staging_directory: Path
    scratch_directory: Path
    pool: WorkerPool


class _LocalRunner(CorpusRunner):
    def __init__(self, chunks: Iterator[Chunk], resources: _Resources) -> None:
        super().__init__()
        self._resources = resources
        self._directory = Path(tempfile.mkdtemp(dir=resources.scratch_directory))
        self._chunk_paths: list[Path] = []
        for chunk in chunks:
            if chunk.index == 1:  # the workers start up while the remaining chunks are read
                resources.pool.start(preloaded_modules=[__name__])
            self._chunk_paths.append(self._directory / f"chunk-{chunk.index}")
            self._chunk_paths[-1].write_bytes(pickle.dumps(chunk))
            self.read_pair_count += len(chunk.input_range)

    def create_runner(self, chunks: Iterator[Chunk]) -> CorpusRunner:
        return _LocalRunner(chunks, self._resources)

    def apply_tagger(self, side: str, tagger: Tagger) -> None:
        """Tags in a separate pass with logged progress, since tagging dominates the run time."""
        super().apply_tagger(side, tagger)
        list(
            self._map_chunks(operator.attrgetter("index"), f"Tagging the {side}", log_progress=True)
        )

    def schedule_call(self, function: Callable[..., Result], *arguments: object) -> Result:
        return function(*arguments)

    def write_shards(self, writer: MaybeDeferred[ShardWriter]) -> list[ShardInfo]:
        """Collects each bucket in a file, so that only one shard is in memory at a time."""
        writer = cast(ShardWriter, writer)
        paths = [self._directory / f"bucket-{index}" for index in range(writer.bucket_count)]
        for partitions in self._map_chunks(
            functools.partial(_partition_chunk, writer), "Shuffling"
        ):
            for bucket_index, pickled_pairs in partitions.items():
                with paths[bucket_index].open("ab") as file:
                    file.write(pickled_pairs)
        paths = [path for path in paths if path.exists()]
        directory = self._resources.staging_directory
        progress_bar = tqdm(paths, "Writing", leave=False, unit="shard", disable=None)
        return [
            writer.write_shard(_pop_bucket(path), shard_index, len(paths), directory)
            for shard_index, path in enumerate(progress_bar)
        ]

    def write_file(self, name: str, serialize_chunk: Callable[[Chunk], bytes]) -> None:
        with (self._resources.staging_directory / name).open("wb") as file:
            file.writelines(self._map_chunks(serialize_chunk, f"Writing {name}"))

    def resolve_values(self, *values: object) -> tuple[Any, ...]:
        return values

    def _sum_counts(
        self, count_chunk: Callable[[Chunk], Counter[str]], description: str
    ) -> Counter[str]:
        total_counts: Counter[str] = Counter()
        for counts in self._map_chunks(count_chunk, description):
            total_counts.update(counts)
        return total_counts

    def _map_chunks(
        self, function: Callable[[Chunk], Result], description: str, log_progress: bool = False
    ) -> Iterator[Result]:
        """Runs one pass, which applies the queued transforms. The caller must exhaust it."""
        transforms, self._queued_transforms = self._queued_transforms, []
        process_chunk = functools.partial(_process_chunk, transforms, function)
        return self._resources.pool.map(process_chunk, self._chunk_paths, description, log_progress)


def _process_chunk(
    transforms: list[ChunkTransform], function: Callable[[Chunk], Result], path: Path
) -> Result:
    chunk = apply_transforms(pickle.loads(path.read_bytes()), transforms)
    if transforms:
        path.write_bytes(pickle.dumps(chunk))
    return function(chunk)


def _partition_chunk(writer: ShardWriter, chunk: Chunk) -> dict[int, bytes]:
    return {index: pickle.dumps(pairs) for index, pairs in writer.partition_chunk(chunk)}


def _pop_bucket(path: Path) -> SequencePairs:
    """Returns the pairs in the bucket file `path`, and deletes the file."""
    partitions = []
    with path.open("rb") as file:
        while file.peek(1):
            partitions.append(pickle.load(file))
    path.unlink()
    return SequencePairs.concatenate(partitions)
