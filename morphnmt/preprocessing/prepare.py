"""Converts raw parallel text to a data directory."""

import functools
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.filters import Limits
from morphnmt.corpora.parallel import ParallelCorpus, ParallelFiles
from morphnmt.formats.directories import create_directory
from morphnmt.formats.layout import (
    DEV_RECORDS_FILE,
    DEV_SOURCE_FILE,
    DEV_TARGET_FILE,
    DROPPED_PAIRS_FILE,
    TARGET_WORDS_FILE,
)
from morphnmt.formats.manifests import DataManifest, write_manifest
from morphnmt.formats.records import to_record
from morphnmt.formats.settings import CleaningRecord, LimitsRecord
from morphnmt.formats.summary import PreparationSummary, write_summary
from morphnmt.formats.tfrecords import write_records
from morphnmt.pipeline.dev_set import DevSet
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.preprocessing.chunks import SIDES
from morphnmt.preprocessing.corpus_runner import MaybeDeferred, RunnerFactory
from morphnmt.preprocessing.fitting import (
    PipelinePlan,
    apply_pipeline,
    check_pairs_remain,
    fit_pipeline,
)
from morphnmt.preprocessing.selection import Holdout, PairSelector, format_dropped_pairs
from morphnmt.preprocessing.shards import Sharding, ShardWriter
from morphnmt.storage.files import write_json
from morphnmt.text.stage import count_tokens

_log = logging.getLogger(__name__)


def prepare_data_directory(
    runner_factory: RunnerFactory,
    corpora: Sequence[ParallelCorpus],
    dev: ParallelCorpus | Holdout,
    output_directory: Path,
    plan: Pipeline | PipelinePlan,
    limits: Limits,
    cleaning: Cleaning,
    sharding: Sharding,
    excluded_paths: Sequence[Path] = (),
) -> PreparationSummary:
    """Creates the data directory `output_directory` atomically, and returns its summary.

    `plan` is either a pipeline to fit on the concatenation of `corpora`, or a fitted one to reuse.
    Pairs that repeat a sentence in one of `excluded_paths` are dropped.
    """
    selector = PairSelector(dev, excluded_paths, cleaning, limits, plan.languages, plan.taggers)
    with (
        create_directory(output_directory, idempotent=True) as staging_directory,
        runner_factory(selector.read_chunks(corpora), staging_directory) as runner,
    ):
        dev_pairs = selector.select_pairs(runner)
        deferred_pipeline: MaybeDeferred[Pipeline]
        if isinstance(plan, PipelinePlan):
            deferred_pipeline, filter_result = fit_pipeline(runner, plan, limits)
        else:
            deferred_pipeline, filter_result = plan, apply_pipeline(runner, plan, limits)
        runner.write_file(
            DROPPED_PAIRS_FILE, functools.partial(format_dropped_pairs, selector.start_indices)
        )
        deferred_type_counts = {
            side: runner.schedule_call(len, runner.compute_counts(side, count_tokens))
            for side in SIDES
        }
        writer = runner.schedule_call(
            _create_shard_writer,
            deferred_pipeline,
            sharding,
            runner.read_pair_count,
            filter_result.dropped_counts,
        )
        pipeline, shards, type_counts, dropped_counts, target_word_counts = runner.resolve_values(
            deferred_pipeline,
            runner.write_shards(writer),
            deferred_type_counts,
            filter_result.dropped_counts,
            filter_result.target_word_counts,
        )
        vocab_size, requested_size = len(pipeline.subwords), plan.settings.vocab_size
        if isinstance(plan, PipelinePlan) and requested_size and vocab_size < requested_size:
            message = "Reducing vocab_size from %d to %d, the maximum for this corpus."
            _log.warning(message, requested_size, vocab_size)
        _write_dev_set(staging_directory, DevSet.encode(dev_pairs, pipeline))
        write_json(staging_directory / TARGET_WORDS_FILE, dict(target_word_counts.most_common()))
        summary = PreparationSummary(
            representation=pipeline.settings.representation,
            analyzers={side: analyzer.version for side, analyzer in pipeline.analyzers.items()},
            vocab_size=vocab_size,
            read_pair_count=runner.read_pair_count,
            kept_pair_count=sum(shard.pair_count for shard in shards),
            dropped_pair_counts=dict(sorted(dropped_counts.items())),
            dev_pair_count=len(dev_pairs),
            word_type_counts=type_counts,
            subword_token_counts={
                "source": sum(shard.source_token_count for shard in shards),
                "target": sum(shard.target_token_count for shard in shards),
            },
            example={
                side: dict(getattr(pipeline, side).trace_stages(line))
                for side, line in zip(SIDES, dev_pairs[0], strict=True)
            },
        )
        pipeline.save(staging_directory)
        write_summary(staging_directory, summary)
        manifest = DataManifest(
            pipeline.subwords.fingerprint,
            pipeline.analyzers,
            to_record(limits, LimitsRecord),
            to_record(cleaning, CleaningRecord),
            shards,
        )
        write_manifest(staging_directory, manifest)
    return summary


def _create_shard_writer(
    pipeline: Pipeline, sharding: Sharding, read_pair_count: int, dropped_counts: Counter[str]
) -> ShardWriter:
    kept_pair_count = read_pair_count - dropped_counts.total()
    check_pairs_remain(kept_pair_count, dropped_counts)
    return ShardWriter(pipeline.subwords, sharding, kept_pair_count)


def _write_dev_set(directory: Path, dev_set: DevSet) -> None:
    ParallelFiles(directory / DEV_SOURCE_FILE, directory / DEV_TARGET_FILE).write(dev_set.text)
    write_records(directory / DEV_RECORDS_FILE, dev_set.ids)
