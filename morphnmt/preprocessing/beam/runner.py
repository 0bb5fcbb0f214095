"""A `CorpusRunner` that builds one Beam job, from the first count to the last shard."""

import contextlib
import itertools
import logging
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.runners.runner import PipelineState

from morphnmt.errors import UserError
from morphnmt.formats.manifests import ShardInfo
from morphnmt.preprocessing.beam import steps
from morphnmt.preprocessing.beam.counting import SumCounts
from morphnmt.preprocessing.beam.loopback import listen_on_loopback
from morphnmt.preprocessing.beam.steps import StepArguments, StepOutput, replace_outputs
from morphnmt.preprocessing.beam.store import ObjectStore, open_temporary_store
from morphnmt.preprocessing.chunks import Chunk
from morphnmt.preprocessing.corpus_runner import CorpusRunner, MaybeDeferred, Result, RunnerFactory
from morphnmt.preprocessing.shards import ShardWriter

_log = logging.getLogger(__name__)

_CONCURRENT_UPLOADS = 16  # hides the latency of remote storage
_RESULTS_KEY = "results"


@contextlib.contextmanager
def open_runner_factory(pipeline: beam.Pipeline, output_directory: str) -> Iterator[RunnerFactory]:
    """Yields a factory for one corpus, whose job runs on the empty Beam `pipeline`.

    `output_directory` must be published within the block: the shards may be links into the
    temporary store, which is deleted on exit.
    """
    location = pipeline.options.view_as(GoogleCloudOptions).temp_location or tempfile.gettempdir()
    with open_temporary_store(location) as store:
        yield lambda chunks, staging_directory: contextlib.nullcontext(
            _BeamRunner(chunks, _JobGraph(pipeline, store, staging_directory, output_directory))
        )


class _JobGraph:
    """The graph that the runners of a corpus and of its monolingual text share."""

    def __init__(
        self,
        pipeline: beam.Pipeline,
        store: ObjectStore,
        staging_directory: Path,
        output_directory: str,
    ) -> None:
        self.pipeline = pipeline
        self.store = store
        self.written_shards: StepOutput | None = None  # the results of `steps.write_shard`
        self.file_parts: dict[str, StepOutput] = {}  # the results of `steps.save_part`, by file
        self._staging_directory = staging_directory
        self._output_directory = output_directory
        self._label_numbers = itertools.count(1)
        self._output_keys: list[beam.PCollection] = []
        self._impulse = pipeline | "Start" >> beam.Impulse()

    def create_label(self, description: str) -> str:
        """Returns a unique transform label, as Beam requires."""
        return f"{next(self._label_numbers)}. {description}"

    def add_output(self, key: beam.PCollection) -> StepOutput:
        """Returns a placeholder for the value whose store key is the only element of `key`."""
        self._output_keys.append(key)
        return StepOutput(len(self._output_keys) - 1)

    def get_side_input(self, output: StepOutput) -> beam.pvalue.AsSingleton:
        """Returns the side input that provides the store key of `output`."""
        return beam.pvalue.AsSingleton(self._output_keys[output.index])

    def build_step_inputs(self, tree: object) -> tuple[Any, ...]:
        """Returns the arguments and side inputs from which a step resolves `tree`."""
        outputs: list[StepOutput] = []
        replace_outputs(tree, outputs.append)
        arguments = StepArguments(self.store.save(tree), outputs)
        return self.store, arguments, *map(self.get_side_input, outputs)

    def add_call(self, function: Callable[..., object], *arguments: object) -> StepOutput:
        """Adds a step that computes `function(*arguments)` on one worker."""
        label = self.create_label(function.__name__.strip("_"))
        transform = beam.Map(steps.call_function, *self.build_step_inputs((function, arguments)))
        return self.add_output(self._impulse | label >> transform)

    def run_job(self, values: tuple[object, ...]) -> tuple[Any, ...]:
        """Runs the job, stages its files, and returns `values` resolved."""
        output = self.add_call(tuple, [self.written_shards, self.file_parts, values])
        self._output_keys[output.index] | "Finish" >> beam.Map(
            self.store.save_atomically, _RESULTS_KEY
        )
        _log.info("Running the job on %s.", type(self.pipeline.runner).__name__)
        with self.store.reraise_user_error(), listen_on_loopback():
            job = self.pipeline.run()
            job.wait_until_finish()
            if job.state != PipelineState.DONE:
                raise UserError(f"the Beam job ended in state {job.state}")
        written_shards, file_parts, results = self.store.load(self.store.load(_RESULTS_KEY))
        for _, key, shard in written_shards:
            self.store.stage_file(key, self._staging_directory / shard.file, self._output_directory)
        for name, parts in file_parts.items():
            with (self._staging_directory / name).open("wb") as file:
                file.writelines(self.store.load(key) for _, key in sorted(parts))
        return results


class _BeamRunner(CorpusRunner):
    def __init__(self, chunks: Iterator[Chunk], graph: _JobGraph) -> None:
        """Uploads `chunks` from the launcher, since aligning two files needs a sequential read."""
        super().__init__()
        self._graph = graph
        key_prefix, chunk_count = f"{uuid.uuid4().hex}-", 0
        with ThreadPoolExecutor(_CONCURRENT_UPLOADS) as executor:
            while batch := list(itertools.islice(chunks, _CONCURRENT_UPLOADS)):
                keys = [f"{key_prefix}{chunk.index}" for chunk in batch]
                list(executor.map(graph.store.save, batch, keys))
                self.read_pair_count += sum(len(chunk.input_range) for chunk in batch)
                chunk_count += len(batch)
        self._chunks = (
            graph.pipeline
            | graph.create_label("Chunk count") >> beam.Create([chunk_count])
            | graph.create_label("List indices") >> beam.FlatMap(steps.list_indices)
            | graph.create_label("Reshuffle") >> beam.Reshuffle()
            | graph.create_label("Load") >> beam.Map(steps.load_chunk, graph.store, key_prefix)
        )

    def create_runner(self, chunks: Iterator[Chunk]) -> CorpusRunner:
        return _BeamRunner(chunks, self._graph)

    def schedule_call(self, function: Callable[..., Result], *arguments: object) -> StepOutput:
        return self._graph.add_call(function, *arguments)

    def write_shards(self, writer: MaybeDeferred[ShardWriter]) -> MaybeDeferred[list[ShardInfo]]:
        graph = self._graph
        inputs = graph.store, graph.get_side_input(cast(StepOutput, writer))
        chunks = self._flush_transforms()
        partitions = chunks | "Partition" >> beam.FlatMap(steps.partition_chunk, *inputs)
        bucket_indices = partitions | "Buckets" >> beam.Keys() | "Distinct" >> beam.Distinct()
        graph.written_shards = graph.add_output(
            partitions
            | "Shuffle" >> beam.GroupByKey()
            | "Write" >> beam.Map(steps.write_shard, *inputs, beam.pvalue.AsList(bucket_indices))
            | "Gather shards" >> beam.combiners.ToList()
            | "Save shards" >> beam.Map(graph.store.save)
        )
        return graph.add_call(steps.list_shards, graph.written_shards)

    def write_file(self, name: str, serialize_chunk: Callable[[Chunk], bytes]) -> None:
        graph = self._graph
        chunks, label = self._flush_transforms(), graph.create_label(name)
        graph.file_parts[name] = graph.add_output(
            chunks
            | f"{label}/Serialize" >> beam.FlatMap(steps.save_part, graph.store, serialize_chunk)
            | f"{label}/Gather" >> beam.combiners.ToList()
            | f"{label}/Save" >> beam.Map(graph.store.save)
        )

    def resolve_values(self, *values: object) -> tuple[Any, ...]:
        return self._graph.run_job(values)

    def _sum_counts(
        self, count_chunk: Callable[[Chunk], Counter[str]], description: str
    ) -> StepOutput:
        graph = self._graph
        chunks, label = self._flush_transforms(), graph.create_label(description)
        return graph.add_output(
            chunks
            | f"{label}/Count" >> beam.FlatMap(steps.compute_counts, count_chunk)
            | f"{label}/Sum" >> beam.CombinePerKey(SumCounts())
            | f"{label}/Values" >> beam.Values()
            | f"{label}/Save" >> beam.Map(graph.store.save)
            | f"{label}/Gather" >> beam.combiners.ToList()
            | f"{label}/Merge" >> beam.Map(steps.merge_counts, graph.store)
        )

    def _flush_transforms(self) -> beam.PCollection:
        """Adds the queued transforms to the graph as one step, and returns the resulting chunks."""
        if transforms := self._queued_transforms:
            label = self._graph.create_label(", ".join(method.__name__ for method, _ in transforms))
            inputs = self._graph.build_step_inputs(transforms)
            self._chunks |= label >> beam.Map(steps.transform_chunk, *inputs)
            self._queued_transforms = []
        return self._chunks
