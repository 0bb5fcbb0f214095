"""The interface through which preprocessing transforms, counts and shards a parallel corpus.

`local_runner.py` executes each pass eagerly. `beam/runner.py` only adds it to a graph, which runs
as one job. A value that depends on the corpus is therefore `MaybeDeferred`, and only a function
passed to `schedule_call` may read it.
"""

import abc
import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from morphnmt.formats.manifests import ShardInfo
from morphnmt.morphology.tagging import Tagger
from morphnmt.preprocessing.chunks import Chunk, ChunkTransform, CountFunction, PairFilter
from morphnmt.preprocessing.shards import ShardWriter
from morphnmt.text.stage import Stage

Value = TypeVar("Value", covariant=True)
Result = TypeVar("Result")


class Deferred(Generic[Value]):
    """A placeholder for a value that has not been computed yet."""


MaybeDeferred: TypeAlias = Result | Deferred[Result]


class CorpusRunner(abc.ABC):
    """Holds one corpus. Transforms are queued, and applied by the next pass that reads it."""

    def __init__(self) -> None:
        self.read_pair_count = 0
        self._queued_transforms: list[ChunkTransform] = []
        self._cached_counts: dict[tuple[str, CountFunction], MaybeDeferred[Counter[str]]] = {}

    def apply_stage(self, side: str, stage: MaybeDeferred[Stage]) -> None:
        """Queues `Chunk.apply_stage`."""
        self._queue_transform(Chunk.apply_stage, side, stage)

    def apply_tagger(self, side: str, tagger: Tagger) -> None:
        """Queues `Chunk.apply_tagger`."""
        self._queue_transform(Chunk.apply_tagger, side, tagger)

    def filter_pairs(self, get_drop_reason: MaybeDeferred[PairFilter]) -> None:
        """Queues `Chunk.filter_pairs`."""
        self._queue_transform(Chunk.filter_pairs, get_drop_reason)

    def drop_ranges(self, bounds: np.ndarray, reason: str) -> None:
        """Queues `Chunk.drop_ranges`."""
        self._queue_transform(Chunk.drop_ranges, bounds, reason)

    def compute_counts(
        self, side: str, count_function: CountFunction
    ) -> MaybeDeferred[Counter[str]]:
        """Returns the sum of `count_function` over `side`. Callers share the counter."""
        if (side, count_function) not in self._cached_counts:
            count_chunk = functools.partial(
                Chunk.compute_counts, side=side, count_function=count_function
            )
            counts = self._sum_counts(count_chunk, f"Reading the {side}")
            self._cached_counts[side, count_function] = counts
        return self._cached_counts[side, count_function]

    def count_dropped_pairs(self) -> MaybeDeferred[Counter[str]]:
        """Returns the number of pairs dropped so far, by reason."""
        return self._sum_counts(Chunk.count_drop_reasons, "Filtering")

    @abc.abstractmethod
    def create_runner(self, chunks: Iterator[Chunk]) -> "CorpusRunner":
        """Returns a runner for a second corpus, `chunks`, that uses the same workers."""

    @abc.abstractmethod
    def schedule_call(
        self, function: Callable[..., Result], *arguments: object
    ) -> MaybeDeferred[Result]:
        """Returns `function(*arguments)`, with `Deferred` arguments resolved first.

        They may be nested in lists, tuples and dicts.
        """

    @abc.abstractmethod
    def write_shards(self, writer: MaybeDeferred[ShardWriter]) -> MaybeDeferred[list[ShardInfo]]:
        """Shuffles the corpus into shards in the staging directory, and returns their entries."""

    @abc.abstractmethod
    def write_file(self, name: str, serialize_chunk: Callable[[Chunk], bytes]) -> None:
        """Writes the bytes of all chunks, in order, to the file `name` in the staging directory."""

    @abc.abstractmethod
    def resolve_values(self, *values: object) -> tuple[Any, ...]:
        """Runs all remaining work, and returns `values` with each `Deferred` resolved."""

    def _queue_transform(self, method: Callable[..., Chunk], *arguments: object) -> None:
        self._queued_transforms.append((method, arguments))
        self._cached_counts.clear()

    @abc.abstractmethod
    def _sum_counts(
        self, count_chunk: Callable[[Chunk], Counter[str]], description: str
    ) -> MaybeDeferred[Counter[str]]:
        """Returns the sum over all chunks, with keys in order of first occurrence."""


RunnerFactory = Callable[[Iterator[Chunk], Path], AbstractContextManager[CorpusRunner]]
"""Opens a runner, given the training chunks and the staging directory of the data directory."""
